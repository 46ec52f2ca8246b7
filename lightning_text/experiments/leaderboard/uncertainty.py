"""Intervals and paired tests over both seeds and test examples. docs/comparing.md explains the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from lightning_text.experiments.leaderboard.scores import Correlations, Scores

ALPHA = 0.05
RESAMPLES = 2000
_CHUNK = 100
_DIGITS = 12  # Means that agree this far are equal: their sums may have been rounded differently.
_Z = float(ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Estimate:
    """One model's mean score, and what makes it uncertain."""

    mean: float
    resampled: np.ndarray  # The mean over seeds, on each resample of the examples
    examples: int  # Copies count once.
    seeds: int
    seed_variance: float  # Of one seed's true score: the spread of the seeds, less what the finite test set explains
    freedom: float  # The degrees of freedom of that variance
    exact: bool  # Training has no randomness.
    lowest: float = 0.0  # What the metric can fall to: -1 for a correlation

    @property
    def seed_term(self) -> float:
        return self.seed_variance / self.seeds


class Difference(NamedTuple):
    """One model's mean score less another's."""

    value: float
    low: float  # The 95% interval
    high: float
    p_value: float


class Standing(NamedTuple):
    """One model among those that were scored on the same examples."""

    low: float
    high: float
    p_value: float
    rank: int
    estimate: Estimate


def standings(models: Sequence[Sequence[Scores]], means: Sequence[float]) -> list[Standing]:
    means = [round(mean, _DIGITS) for mean in means]
    estimates = estimate(models, means)
    return [
        Standing(*interval(model), p_value, 1 + sum(mean > model.mean for mean in means), model)
        for model, p_value in zip(estimates, against_best(estimates))
    ]


def verdict(rank: int, p_value: float) -> str:
    """`best`, `tied` where the test cannot tell it from the best, or `behind`."""
    return "best" if rank == 1 else "tied" if p_value >= ALPHA else "behind"


def estimate(
    models: Sequence[Sequence[Scores]], means: Sequence[float] = (), resamples: int = RESAMPLES
) -> list[Estimate]:
    """Score each seed of each model on the same resamples of the examples, which is what pairs the comparisons."""
    runs = [run for model in models for run in model]
    # Copies of a text are drawn together. Not every run says which they are, so go by any that does.
    known = (np.unique(run.originals, return_inverse=True)[1] for run in runs if run.originals is not None)
    unit = min(known, key=np.max, default=np.arange(len(runs[0])))
    size = int(unit.max()) + 1
    random, chunks = np.random.default_rng(0), []
    for start in range(0, resamples, _CHUNK):
        count = min(_CHUNK, resamples - start)
        cells = random.integers(size, size=(size, count)) * count + np.arange(count)
        weights = np.bincount(cells.ravel(), minlength=size * count).reshape(size, count).astype(float)[unit]
        chunks.append([run.under(weights) for run in runs])
    by_model = np.split(np.concatenate(chunks, 1), np.cumsum([len(model) for model in models])[:-1])
    estimates = []
    for index, (model, resampled) in enumerate(zip(models, by_model)):
        values, seeds = np.array([run.value for run in model]), len(model)
        variance = 0.0
        if seeds > 1:
            by_chance = (resampled - resampled.mean(1, keepdims=True)).var(0, ddof=1).mean()
            variance = max(float(values.var(ddof=1) - by_chance), 0)
        exact = seeds > 1 and bool((resampled == resampled[0]).all())
        mean = means[index] if means else float(values.mean())
        lowest = -1.0 if isinstance(model[0], Correlations) else 0.0
        estimates.append(Estimate(mean, resampled.mean(0), size, seeds, variance, seeds - 1, exact, lowest))
    return estimates


def interval(model: Estimate) -> tuple[float, float]:
    """The 95% interval of the mean.

    Resampling three seeds would understate their spread, so they enter by Student's t. The result takes Wilson's
    shape, which keeps it within the metric's range, and gives a perfect score some width.
    """
    squared = _Z**2 * model.resampled.var(ddof=1)
    if model.seeds > 1:
        squared += stdtrit(model.freedom, 1 - ALPHA / 2) ** 2 * model.seed_term
    span = 1 - model.lowest
    p, squared = min(max((model.mean - model.lowest) / span, 0), 1), squared / span**2
    pull = squared / (p * (1 - p)) if 0 < p < 1 else _Z**2 / model.examples  # z^2 over the effective sample size
    centre, half = p + pull / 2, np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    low, high = max(float((centre - half) / (1 + pull)), 0), min(float((centre + half) / (1 + pull)), 1)
    return model.lowest + span * low, model.lowest + span * high


def lead(first: Estimate, second: Estimate) -> dict[str, float]:
    """The first model's lead over the second, with its 95% interval.

    Resampling cannot show a difference on rows where both agree, which n rows leave room for up to 3 / n.
    """
    value, room = first.mean - second.mean, min(3 / first.examples, 1)
    low, high = np.quantile(first.resampled - second.resampled, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return {"value": value, "low": max(min(low, value - room), -1), "high": min(max(high, value + room), 1)}


def against_best(models: Sequence[Estimate]) -> list[float]:
    """Each model's p-value against the one with the highest mean.

    Any model might have come out on top, so Holm's correction covers all pairs, not just those with the winner.
    """
    models = _with_typical_seed_variance(models)
    pairs = list(combinations(range(len(models)), 2))
    adjusted = dict(zip(pairs, holm([_difference(models[a], models[b]).p_value for a, b in pairs])))
    best = max(range(len(models)), key=lambda index: models[index].mean)
    return [adjusted.get((min(index, best), max(index, best)), 1.0) for index in range(len(models))]


def against_first(models: Sequence[Estimate]) -> list[Difference]:
    """For each model after the first, which was chosen in advance. Holm's correction covers only the p-values."""
    first, *others = _with_typical_seed_variance(models)
    found = [_difference(model, first) for model in others]
    return [each._replace(p_value=p) for each, p in zip(found, holm([each.p_value for each in found]))]


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _with_typical_seed_variance(models: Sequence[Estimate]) -> list[Estimate]:
    """Among many models, some will have seeds that agree by luck. None is taken to be steadier than the median."""
    measured = [model for model in models if model.seeds > 1 and not model.exact]
    if not measured:
        return list(models)
    typical = float(np.median([model.seed_variance for model in measured]))
    borrowed = float(np.median([model.freedom for model in measured]))
    return [
        model
        if model.exact
        else replace(model, seed_variance=max(model.seed_variance, typical), freedom=model.freedom or borrowed)
        for model in models
    ]


def _difference(a: Estimate, b: Estimate) -> Difference:
    """Welch's test, with the variance over examples taken from the paired resamples."""
    value, half_example = a.mean - b.mean, 0.5 / a.examples
    gap = max(abs(value) - half_example, 0)  # As counts are not continuous
    variance = float((a.resampled - b.resampled).var(ddof=1)) + a.seed_term + b.seed_term
    if not variance:
        return Difference(value, value - half_example, value + half_example, float(gap == 0))
    doubt = sum(model.seed_term**2 / model.freedom for model in (a, b) if model.freedom) + variance**2 / a.examples
    freedom, error = variance**2 / doubt, np.sqrt(variance)
    half = float(stdtrit(freedom, 1 - ALPHA / 2) * error) + half_example
    return Difference(value, value - half, value + half, float(2 * stdtr(freedom, -gap / error)))
