"""The jobs of a search, as the command that hands them out knows them: without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.experiments.auto.candidates import Attempt, Candidate


@dataclass(frozen=True)
class Work:
    candidate: Candidate
    folder: Path
    parts: dict[str, RunConfig]  # Any folds, then the run that is delivered
    rows: list[dict[str, str]]  # To time its bundle on
    metric: str
    guess: float  # In seconds, before any correction
    limit: float | None  # It is killed after this long.
    patience: float | None  # It gives up as soon as it expects to take longer than this.
    front: list[tuple[float, float]]  # The gain and latency of each attempt that it must beat on one or the other
    beyond_steps: float = 1.0  # Its whole time over that of its training steps


def attempt(work: Work) -> Attempt:
    from lightning_text.experiments.auto.work import try_candidate

    return try_candidate(work)


def finish(*args: Any) -> None:
    from lightning_text.experiments.auto import finishing

    finishing.finish(*args)
