"""`lt-run serve`: a run or a bundle behind HTTP."""

import argparse
from functools import partial
from pathlib import Path

from lightning_text.cli.arguments import CommandParser, boolean
from lightning_text.cli.inputs import positive
from lightning_text.runtime.cpus import usable_cpus
from lightning_text.runtime.server.limits import Limits

_LIMITS = {
    "max_body_bytes": "the largest request",
    "max_client_batch_size": "the most texts, pairs or rows in one request",
    "max_batch_tokens": "about the most tokens scored at once; a longer request lets others pass between its parts",
    "max_queue": "the most requests that wait for the model, in each worker",
    "max_upload_seconds": "the time in which a request's body must arrive",
}


def main(argv: list[str]) -> None:
    about = "Answer HTTP requests with a trained model. If LT_API_KEY is set, clients must send it as a bearer token."
    parser = CommandParser("serve", about)
    add = parser.add_argument
    add(
        "--ckpt_path",
        required=True,
        metavar="RUN|BUNDLE|INDEX",
        help="a run folder, a checkpoint, a bundle or an index",
    )
    add("--host", default="127.0.0.1", help="the address to listen on (default 127.0.0.1: only this machine)")
    add("--port", type=_port, default=8000, help="default 8000; 0 takes any free port")
    add("--workers", type=positive, default=1, metavar="N", help="processes, each with its own copy of the model")
    add("--threads", type=positive, metavar="N", help="threads for each copy; by default the workers share the cores")
    add("--batch_size", type=positive, default=256, metavar="N", help="the most rows scored at once")
    for name, meaning in _LIMITS.items():
        default = getattr(Limits, name)
        add(f"--{name}", type=positive, default=default, metavar="N", help=f"{meaning} (default {default:,})")
    add("--device", default="cpu", metavar="D", help="for a run: cpu (the default), cuda, cuda:N, or auto")
    meaning = "import a model class of another package that the run names"
    add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)
    options = parser.parse_args(argv)

    from lightning_text.inference.loading import copy_model, load
    from lightning_text.runtime.server.process import ModelFiles, serve

    threads = options.threads or (max(1, usable_cpus() // options.workers) if options.workers > 1 else None)
    settings = {"trust": options.trust, "device": options.device, "batch_size": options.batch_size, "threads": threads}
    limits = Limits(**{name: getattr(options, name) for name in _LIMITS})
    model = ModelFiles(Path(options.ckpt_path), partial(load, **settings), copy_model)
    serve(model, options.host, options.port, options.workers, limits)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
