"""Which attempts lead on validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lightning_text.experiments.auto.candidates import Attempt
from lightning_text.tasks.metric_names import LOWER_IS_BETTER

TIMING_NOISE = 2.0  # A bundle that is timed beside other jobs can seem this many times slower than it is.


def gain(metric: str, score: float) -> float:
    """The score, turned so that higher is better."""
    return -score if metric in LOWER_IS_BETTER else score


@dataclass(frozen=True)
class Standings:
    attempts: Sequence[Attempt]
    metric: str
    max_ms: float

    def gain(self, attempt: Attempt | None) -> float:
        return -math.inf if attempt is None or attempt.score is None else gain(self.metric, attempt.score)

    def in_time(self, attempt: Attempt) -> bool:
        return latency(attempt) <= self.max_ms

    @property
    def ranked(self) -> list[Attempt]:
        """Those with a score, best first. Of equals, the quicker comes first."""
        scored = (attempt for attempt in self.attempts if attempt.score is not None)
        return sorted(scored, key=lambda attempt: (-self.gain(attempt), latency(attempt)))

    @property
    def front(self) -> list[Attempt]:
        """The Pareto front: those that nothing beats on both score and latency, best first."""
        front: list[Attempt] = []
        for attempt in self.ranked:
            if not front or latency(attempt) < latency(front[-1]):
                front.append(attempt)
        return front

    @property
    def kept(self) -> list[Attempt]:
        """Those whose weights are kept, best first: the Pareto front, and the best baseline as a possible teacher."""
        baseline = next((each for each in self.ranked if each.candidate.recipe.role == "baseline"), None)
        wanted = [*self.front, baseline]
        return [attempt for attempt in self.ranked if any(attempt is each for each in wanted)]

    @property
    def best(self) -> Attempt | None:
        return next(iter(self.ranked), None)

    @property
    def fast(self) -> Attempt | None:
        """The best within the limit, or failing that the quickest."""
        exported = [attempt for attempt in self.front if attempt.milliseconds is not None]
        return next(filter(self.in_time, exported), exported[-1] if exported else None)


def latency(attempt: Attempt) -> float:
    return math.inf if attempt.milliseconds is None else attempt.milliseconds
