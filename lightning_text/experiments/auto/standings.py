"""Which attempts lead on validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lightning_text.experiments.auto.candidates import Attempt
from lightning_text.tasks.metric_names import LOWER_IS_BETTER

TIMING_NOISE = 2.0  # A bundle that is timed beside other jobs can seem this many times slower than it is.


@dataclass(frozen=True)
class Standings:
    attempts: Sequence[Attempt]
    metric: str
    max_ms: float
    max_mb: float

    def gain(self, attempt: Attempt | None) -> float:
        """The score, turned so that higher is better."""
        if attempt is None or attempt.score is None:
            return -math.inf
        return -attempt.score if self.metric in LOWER_IS_BETTER else attempt.score

    def order(self, attempt: Attempt) -> tuple[float, float]:
        return -self.gain(attempt), latency(attempt)

    def near(self, attempt: Attempt, leader: Attempt | None) -> bool:
        """Whether it is ahead of the leader, or behind by no more than the noise of validation."""
        return leader is None or self.gain(attempt) >= self.gain(leader) - leader.noise

    def within_limits(self, *attempts: Attempt) -> bool:
        """Whether they would be quick and small enough, as one bundle."""
        size = sum(attempt.size or 0 for attempt in attempts)
        return sum(map(latency, attempts)) <= self.max_ms and size <= 1e6 * self.max_mb

    def named(self, name: str) -> Attempt:
        return next(attempt for attempt in self.ranked if attempt.candidate.name == name)

    @property
    def ranked(self) -> list[Attempt]:
        """Those with a score, best first."""
        scored = (attempt for attempt in self.attempts if attempt.score is not None)
        return sorted(scored, key=self.order)

    @property
    def front(self) -> list[Attempt]:
        """The Pareto front: those that nothing beats on both score and latency, best first."""
        front: list[Attempt] = []
        for attempt in self.ranked:
            if not front or latency(attempt) < latency(front[-1]):
                front.append(attempt)
        return front

    @property
    def best(self) -> Attempt | None:
        return self._preferred(self.ranked)

    @property
    def fast(self) -> Attempt | None:
        """The best within the limits, or failing that the quickest."""
        exported = [attempt for attempt in self.ranked if attempt.milliseconds is not None]
        return self._preferred([*filter(self.within_limits, exported)]) or min(exported, key=latency, default=None)

    @property
    def leaders(self) -> dict[str, Attempt]:
        return {role: attempt for role, attempt in (("best", self.best), ("fast", self.fast)) if attempt}

    @property
    def kept(self) -> set[str]:
        """The candidates whose weights outlast the search: those that may yet be chosen, teach or join an ensemble."""
        baselines = [attempt for attempt in self.ranked if attempt.candidate.baseline]
        wanted = [attempt.candidate for attempt in (*self.front, *self.leaders.values(), *baselines[:1])]
        return {name for candidate in wanted for name in (candidate.name, *candidate.sources)}

    def _preferred(self, ranked: list[Attempt]) -> Attempt | None:
        """A lead within the noise is often luck. An ensemble, or else a baseline, then holds up better on new text."""
        near = [attempt for attempt in ranked if self.near(attempt, ranked[0])]
        return min(near, key=lambda each: (not each.candidate.members, not each.candidate.baseline), default=None)


def latency(attempt: Attempt) -> float:
    return math.inf if attempt.milliseconds is None else attempt.milliseconds
