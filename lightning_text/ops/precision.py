"""Arithmetic that does not depend on the hardware's shortcuts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

_backends = torch.backends
_REDUCIBLE = {
    "cpu": (_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),  # type: ignore[attr-defined]
    "cuda": (_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),  # type: ignore[attr-defined]
}


@contextmanager
def full_precision(device: torch.device, keep_autocast: bool = False) -> Iterator[None]:
    """No autocast, TF32 or bf16 products, whose rounding would let a row's result depend on its batch."""
    settings = ((backend, backend.fp32_precision) for backend in _REDUCIBLE.get(device.type, ()))
    reduced = [(backend, precision) for backend, precision in settings if precision not in ("none", "ieee")]
    for backend, _ in reduced:
        backend.fp32_precision = "ieee"
    try:
        with nullcontext() if keep_autocast else torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, precision in reduced:
            backend.fp32_precision = precision


@contextmanager
def deterministic(mode: bool | str | None) -> Iterator[None]:
    """Only kernels that repeat their results, if `mode` is true or "warn". Torch's settings are put back afterwards."""
    cudnn = _backends.cudnn
    enabled, warn = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    before = cudnn.deterministic, cudnn.benchmark
    if mode:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # cuDNN's recurrences need it before the first product.
        torch.use_deterministic_algorithms(True, warn_only=mode == "warn")
        cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        if mode is not None:
            torch.use_deterministic_algorithms(enabled, warn_only=warn)
        cudnn.deterministic, cudnn.benchmark = before
