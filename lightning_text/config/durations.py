"""Lengths of time, as users write them."""

import math
import re
from datetime import timedelta

from lightning_text.errors import UserError

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"(\d+\.?\d*)\s*(s(?:ec(?:onds?)?)?|m(?:in(?:utes?)?)?|h(?:ours?)?)\s*")


def seconds_in(time: str | float | timedelta) -> float:
    """From words such as 90s, 10m or 1h30m. In Python, a number is seconds."""
    seconds = time.total_seconds() if isinstance(time, timedelta) else time
    if isinstance(seconds, str):
        words = seconds.strip().lower()
        parts = [] if _PART.sub("", words) else _PART.findall(words)
        seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in parts)
    if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise UserError(f"--time must be a length of time with its unit, such as 90s, 10m or 1h30m, not {time!r}.")
    return float(seconds)
