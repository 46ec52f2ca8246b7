"""Where a loaded model runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lightning_text.errors import UserError

_backends = torch.backends
_REDUCIBLE = {
    "cpu": (_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),  # type: ignore[attr-defined]
    "cuda": (_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),  # type: ignore[attr-defined]
}


def find_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except Exception as error:  # Each backend fails in its own way.
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
        raise UserError(f"The device '{name}' cannot be used: {reason}. Choose cpu, cuda, cuda:N or auto.") from error
    return probe.device


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No autocast, TF32 or bf16 products, whose rounding would let a row's result depend on its batch."""
    settings = ((backend, backend.fp32_precision) for backend in _REDUCIBLE.get(device.type, ()))
    reduced = [(backend, precision) for backend, precision in settings if precision not in ("none", "ieee")]
    for backend, _ in reduced:
        backend.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, precision in reduced:
            backend.fp32_precision = precision
