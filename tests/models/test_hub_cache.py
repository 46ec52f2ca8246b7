"""A cached encoder needs no network. The real client talks to a stand-in for the Hub on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.models.test_bert import write_encoder

COMMIT = "a" * 40
LOAD = """
import os, sys
from pathlib import Path
from lightning_text.data.vectors import load_vectors
from lightning_text.pretrained.hub_encoder import fetch_files, fetch_weights

def load(step):
    Path(sys.argv[1]).write_text(step)
    assert fetch_files("some/encoder") and fetch_weights("some/encoder")

if not Path(os.environ["HF_HUB_CACHE"]).exists():
    sys.exit(load("empty"))
load("cached")
assert load_vectors("hf:some/encoder").words
for name in ("model.safetensors", "tokenizer.json", "tokenizer_config.json"):
    next(Path(os.environ["HF_HUB_CACHE"]).glob(f"*/snapshots/*/{name}")).unlink()
    load(f"without {name}")
"""


@pytest.mark.slow
def test_the_hub_is_asked_only_for_what_the_cache_lacks(tmp_path):
    encoder, step, asked = Path(write_encoder(tmp_path / "encoder")), tmp_path / "step", set()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.add(step.read_text())
            file = encoder / self.path.rpartition("/")[2]
            found = "/resolve/" in self.path and file.is_file()
            body = file.read_bytes() if found else b""
            self.send_response(200 if found else 404)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest(), "Content-Length": len(body)}
            for name, value in (headers | ({} if found else {"X-Error-Code": "EntryNotFound"})).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        env |= {"HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_DISABLE_XET": "1"}
        try:
            for _ in ("fill the cache", "use it"):  # The client makes some requests only once in a process.
                subprocess.run([sys.executable, "-c", LOAD, step], env=env, cwd=ROOT, check=True)
        finally:
            hub.shutdown()
    assert asked == {"empty", "without model.safetensors", "without tokenizer.json", "without tokenizer_config.json"}
