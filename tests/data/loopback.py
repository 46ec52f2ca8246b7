"""Fixtures that keep download tests on this machine."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import requests


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """An empty cache, and no network but the loopback server's. Gives the list of refused URLs."""
    monkeypatch.setenv("LT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    send, refused = requests.Session.send, []

    def guarded(self, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            refused.append(request.url)
            raise requests.ConnectionError
        return send(self, request, **options)

    monkeypatch.setattr(requests.Session, "send", guarded)
    return refused


@pytest.fixture
def server():
    """Serves `files` (path to bytes) at `url`. Paths in `cut` stop halfway."""
    state = SimpleNamespace(files={}, cut=set(), asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            state.asked.append(name)
            body = state.files.get(name, b"")
            self.send_response(200 if name in state.files else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if name in state.cut else body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        state.url = f"http://127.0.0.1:{httpd.server_port}/"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        httpd.shutdown()


@pytest.fixture
def data_dir(monkeypatch, tmp_path):
    """Writes a file under a fresh LT_DATA_DIR."""
    monkeypatch.setenv("LT_DATA_DIR", str(tmp_path / "data"))

    def write(name, content):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def local_datasets(monkeypatch):
    """Keeps the `datasets` library, which has its own HTTP client, to local folders."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return datasets
