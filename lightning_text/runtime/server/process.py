"""The socket and the worker processes."""

import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from lightning_text.errors import UserError
from lightning_text.runtime.index import Index
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.runtime.server.app import create_app
from lightning_text.runtime.server.limits import Limits
from lightning_text.runtime.server.metrics import SHARED_FOLDER

KEY_VARIABLE = "LT_API_KEY"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelFiles:
    """Where a model is and how to open it. It is pickled for each worker."""

    path: Path
    load: Callable[[Path], BasePredictor]
    copy: Callable[[Path, Path], Path]  # Copies the model into a folder, and gives its path there

    def open(self) -> BasePredictor:
        """A first prediction fills the caches, and finds damaged weights before a client does."""
        predictor = self.load(self.path)
        predictor.score(["Ready."], ["Ready."] if predictor.schema.pairs else None)
        if isinstance(predictor, Index):
            predictor.search("Ready.")
        return predictor


def serve(model: ModelFiles, host: str, port: int, workers: int, limits: Limits) -> None:
    """Answer requests until SIGTERM or Ctrl-C, then finish those accepted."""
    key = _key()
    with _bound(host, port) as listener, ExitStack() as stack:
        # uvicorn raises the signal again once it has finished, and that is no failure.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: sys.exit(0)))
        if workers == 1:
            predictor = model.open()
        else:
            folder = stack.enter_context(_workers_folder())
            model, predictor = _copied(model, folder)
        listener.listen(2048)
        address, port = listener.getsockname()[:2]
        if key is None and not ip_address(address).is_loopback:
            log.warning("Anyone who can reach this port can use the model. Set %s to require a key.", KEY_VARIABLE)
        log.info("Serving %s at http://%s:%d", predictor.name, f"[{address}]" if ":" in address else address, port)
        if workers == 1:
            uvicorn.Server(_config(partial(create_app, predictor, limits, key), 1)).run([listener])
            return
        del predictor
        os.environ[SHARED_FOLDER] = str(folder)
        supervisor = Multiprocess(_config(partial(_worker_app, model, limits, key), workers), [listener])
        supervisor.run()
        if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
            raise UserError("A worker could not load the model, so the server has stopped.")


def _key() -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not (key.strip() and key.strip().isascii()):
        raise UserError(f"{KEY_VARIABLE} is empty or not ASCII. Give it a key, or unset it to serve without one.")
    return key and key.strip()


def _bound(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first, for a name such as localhost. asyncio turns off Nagle's delay only if the protocol is named.
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "not a host name")
        raise UserError(f"Cannot listen on {host}, port {port}: {reason}. Choose another --host or --port.") from error
    return listener


@contextmanager
def _workers_folder() -> Iterator[Path]:
    """For the workers' metrics and the copy of the model."""
    with tempfile.TemporaryDirectory(prefix="lt-serve-") as folder, ExitStack() as stack:
        if sys.platform == "linux":
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_SH)  # systemd clears old temporary folders unless they are locked.
        yield Path(folder)


def _copied(model: ModelFiles, folder: Path) -> tuple[ModelFiles, BasePredictor]:
    """A copy that every worker loads, however late it starts. It is tried here, so that a mistake is one message."""
    try:
        (folder / "model").mkdir()
        copy = replace(model, path=model.copy(model.path, folder / "model"))
    except OSError as error:
        raise UserError(
            f"Could not copy {model.path} to {folder.parent} for the workers: {error.strerror}. "
            "Check that it can be read, free some space, or set TMPDIR elsewhere."
        ) from error
    try:
        return copy, copy.open()
    except UserError:
        model.open()  # Its error names the user's own files.
        raise


def _worker_app(model: ModelFiles, limits: Limits, key: str | None) -> FastAPI:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        return create_app(model.open(), limits, key)
    except Exception as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)


def _stop_with_parent() -> None:
    """A parent that is killed outright can neither stop its workers nor remove their folder."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)


def _config(make_app: Callable[[], FastAPI], workers: int) -> uvicorn.Config:
    # No access log: a path or a query may hold the client's text. A worker that is importing torch is slow, not hung.
    quiet: dict = {"access_log": False, "log_level": "warning", "lifespan": "off", "ws": "none"}
    return uvicorn.Config(make_app, factory=True, workers=workers, timeout_worker_healthcheck=60, **quiet)
