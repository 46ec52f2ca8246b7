"""Handing tensors to a kernel, on as many of torch's threads as its work is worth."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

_WORK_FOR_A_THREAD = 2**18  # In values touched. Less would not repay waking it.


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # No folder can be written, as in a read-only container, so each process compiles.
        compiled.enable_caching()
    return compiled


def flat(values: Any) -> Any:
    """A contiguous tensor's memory as a flat array. Anything else stays as it is."""
    if not isinstance(values, Tensor):
        return values
    values = values.view(torch.uint16) if values.dtype == torch.bfloat16 else values
    assert values.is_contiguous(), "a kernel would write to a copy"
    return (values.detach() if values.requires_grad else values).numpy().ravel()


def launch(function: Callable[..., None], tasks: int, work: int, *arguments: Any) -> None:
    """Call `function(first, step, tasks, *arguments)`, which does every `step`-th task from `first`.

    No two tasks write the same memory, so the result does not depend on the number of threads.
    """
    arrays = [flat(argument) for argument in arguments]
    threads = max(min(torch.get_num_threads(), tasks, work // _WORK_FOR_A_THREAD), 1)
    others = [_pool(os.getpid()).submit(function, first, threads, tasks, *arrays) for first in range(1, threads)]
    function(0, threads, tasks, *arrays)
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process needs its own. numba's own threads would not survive the fork at all."""
    return ThreadPoolExecutor(os.cpu_count())


def indices(values: Any) -> np.ndarray:
    """In the one form that the kernels are compiled for."""
    array = values.numpy() if isinstance(values, Tensor) else values
    return array if array.dtype == np.int64 and array.flags.carray else np.array(array, np.int64)
