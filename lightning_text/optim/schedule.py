"""Learning-rate schedules, as a factor on the base rate."""

import math
from typing import Literal

Schedule = Literal["constant", "linear", "cosine", "inverse_sqrt", "inverse_epoch", "plateau"]


def lr_factor(schedule: Schedule, *, step: int, steps: float, warmup: float, epoch: int, decayed: float) -> float:
    """The factor at `step` of `steps`, both from 0.

    `warmup` is a share of all steps if below 1, else a number of steps. `decayed` is the plateau schedule's factor.
    """
    ramp = math.ceil(warmup * steps if 0 < warmup < 1 else warmup)
    if step < ramp:
        return (step + 1) / ramp
    done = min((step - ramp) / max(steps - ramp, 1), 1)
    return {
        "constant": 1.0,
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "inverse_sqrt": math.sqrt(max(ramp, 1) / (step + 1)),
        "inverse_epoch": 1 / (epoch + 1),
        "plateau": decayed,
    }[schedule]
