"""Where a loaded model runs, and in what precision."""

import torch

from lightning_text.errors import UserError
from lightning_text.ops.precision import full_precision as full_precision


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
