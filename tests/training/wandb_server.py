"""A stand-in W&B server on loopback. It keeps what the real client sends, and fails on request."""

import gzip
import json
import os
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest

KEY = "0" * 40
HISTORY, SUMMARY = "wandb-history.jsonl", "wandb-summary.json"


@pytest.fixture
def server(tmp_path):
    """The server, and a client with no login or settings whose every address is the server's or is turned off."""
    import wandb

    stand_in = WandbServer()
    kept = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    addresses = ("WANDB_BASE_URL", "WANDB_APP_URL", "WANDB__STATS_COREWEAVE_METADATA_BASE_URL")
    paths = ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CREDENTIALS_FILE")
    own = dict.fromkeys(addresses, stand_in.url) | {name: str(tmp_path / name.lower()) for name in paths}
    own |= {"WANDB_ERROR_REPORTING": "false", "WANDB__DISABLE_STATS": "true", "WANDB__DISABLE_MACHINE_INFO": "true"}
    wandb.teardown()  # The client reads its settings once.
    with patch.dict(os.environ, kept | own | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}, clear=True):
        yield stand_in
        wandb.teardown()
    stand_in.shutdown()
    stand_in.server_close()


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # The path and the Authorization header of each
        self.failures = {}  # A part of a path to the status that it gets
        self.runs = {}  # By entity/project/id
        self.uploads, self.artifacts = {}, []
        self.sweep, self.trials = None, []  # For an agent: the sweep's YAML, and the commands to hand out
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path, body):
        if path == "/graphql":
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
            return {"data": getattr(self, operation, lambda _: {})(request.get("variables") or {})}
        if path == "/oidc/token":
            return {"access_token": "exchanged", "expires_in": 3600}
        if stream := re.fullmatch("/files/(.*)/file_stream", path):
            run, request = self.runs[stream[1]], json.loads(body)
            for name, chunk in request.get("files", {}).items():
                run["lines"][name][chunk["offset"] :] = chunk["content"]
            if request.get("complete"):
                run["exit_codes"].append(request["exitcode"])
        elif path.startswith("/upload/"):
            self.uploads[path] = body
        return {}

    def Viewer(self, _):
        return {"viewer": {"id": "1", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}}}

    def UpsertBucket(self, given):
        entity, project = given.get("entity") or "me", given["project"]
        run = self.runs.setdefault(
            f"{entity}/{project}/{given['name']}", {"lines": defaultdict(list), "exit_codes": []}
        )
        run.update({key: value for key, value in given.items() if value is not None})
        bucket = {key: run.get(key) for key in ("name", "displayName", "config")} | {"id": run["name"]}
        return {"upsertBucket": {"bucket": bucket | {"project": {"name": project, "entity": {"name": entity}}}}}

    def RunResumeStatus(self, given):
        run = self.runs.get(f"{given.get('entity') or 'me'}/{given['project']}/{given['name']}")
        if run is None:
            return {"model": None}
        history, summary = run["lines"][HISTORY], run["lines"][SUMMARY]
        bucket = {key: run.get(key) for key in ("name", "displayName", "config", "tags")} | {
            "id": run["name"],
            "summaryMetrics": summary[-1] if summary else "{}",
            "historyLineCount": len(history),
            "historyTail": json.dumps(history[-1:]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "wandbConfig": json.dumps({"t": {}}),
        }
        return {"model": {"bucket": bucket}}

    def ArtifactType(self, _):
        return {"project": {"artifact": None}}

    def CreateArtifact(self, given):
        """Says that the content is here already, which ends the upload."""
        self.artifacts.append(given["input"]["artifactTypeName"])
        return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}

    def CreateRunFiles(self, given):
        files = [{"name": name, "uploadUrl": f"{self.url}/upload/{given['run']}/{name}"} for name in given["files"]]
        return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}

    def SweepWithRuns(self, _):
        return {"project": {"sweep": {"config": self.sweep, "runs": {"edges": []}}}}

    def CreateAgent(self, _):
        return {"createAgent": {"agent": {"id": "1"}}}

    def Heartbeat(self, _):
        commands, self.trials = self.trials, []
        return {"agentHeartbeat": {"commands": json.dumps(commands)}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        status = next((status for part, status in self.server.failures.items() if part in self.path), 200)
        answer = self.server.answer(self.path, body) if status == 200 else {"errors": [{"message": "stand-in says no"}]}
        content = b"" if self.command == "HEAD" else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST

    def log_message(self, *_):
        pass
