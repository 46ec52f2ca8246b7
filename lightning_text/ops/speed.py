"""How fast this machine is."""

import timeit

import torch


def encoder_gflops(accelerator: str, bf16: bool) -> float:
    """The rate of a matrix product of the size that a small encoder has."""
    device = "cuda" if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available() else "cpu"
    dtype = torch.bfloat16 if bf16 else torch.float32
    left, right = (torch.ones(shape, dtype=dtype, device=device) for shape in ((512, 384), (384, 1536)))
    seconds = min(timeit.repeat(lambda: (left @ right)[0, 0].item(), number=1, repeat=20))
    return 2e-9 * left.numel() * right.shape[1] / seconds
