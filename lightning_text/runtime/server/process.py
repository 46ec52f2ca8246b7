"""The socket and the worker processes."""

import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from lightning_text.errors import UserError
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.runtime.server.app import create_app
from lightning_text.runtime.server.limits import Limits
from lightning_text.runtime.server.metrics import SHARED_FOLDER

KEY_VARIABLE = "LT_API_KEY"
log = logging.getLogger(__name__)


def serve(load: Callable[[], BasePredictor], host: str, port: int, workers: int, limits: Limits) -> None:
    """Answer requests until SIGTERM or Ctrl-C, then finish those accepted. With several workers, `load` is pickled."""
    key = _key()
    with _bound(host, port) as listener:
        predictor = _ready(load)  # With several workers too, so that a mistake is one message and not a restart loop.
        listener.listen(2048)
        address, port = listener.getsockname()[:2]
        if key is None and not ip_address(address).is_loopback:
            log.warning("Anyone who can reach this port can use the model. Set %s to require a key.", KEY_VARIABLE)
        # uvicorn raises the signal again once it has finished, and that is no failure.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        log.info("Serving %s at http://%s:%d", predictor.name, f"[{address}]" if ":" in address else address, port)
        if workers == 1:
            uvicorn.Server(_config(partial(create_app, predictor, limits, key), 1)).run([listener])
            return
        del predictor
        with tempfile.TemporaryDirectory() as folder:
            os.environ[SHARED_FOLDER] = folder
            supervisor = Multiprocess(_config(partial(_worker_app, load, limits, key), workers), [listener])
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


def _ready(load: Callable[[], BasePredictor]) -> BasePredictor:
    """A first prediction fills the caches, and finds damaged weights before a client does."""
    predictor = load()
    predictor.score(["Ready."], ["Ready."] if predictor.schema.pairs else None)
    return predictor


def _worker_app(load: Callable[[], BasePredictor], limits: Limits, key: str | None) -> FastAPI:
    try:
        return create_app(_ready(load), limits, key)
    except Exception as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)


def _config(make_app: Callable[[], FastAPI], workers: int) -> uvicorn.Config:
    # No access log: a path or a query may hold the client's text. A worker that is importing torch is slow, not hung.
    quiet: dict = {"access_log": False, "log_level": "warning", "lifespan": "off", "ws": "none"}
    return uvicorn.Config(make_app, factory=True, workers=workers, timeout_worker_healthcheck=60, **quiet)
