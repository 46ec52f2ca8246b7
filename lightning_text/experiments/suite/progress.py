"""How long a suite has left."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

from lightning_text.reports.formats import duration


class Forecast:
    """A run should take as long as that model's other runs on its dataset, or else as long as other models' did."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.seconds: dict[tuple[Hashable, str], list[float]] = defaultdict(list)

    def add(self, dataset: Hashable, model: str, seconds: float) -> None:
        self.seconds[dataset, model].append(seconds)

    def seconds_left(self, waiting: Sequence[tuple[Hashable, str]]) -> float | None:
        means = {key: fmean(seconds) for key, seconds in self.seconds.items()}
        if not means:
            return None

        def expected(dataset: Hashable, model: str) -> float:
            on_dataset = [mean for (other, _), mean in means.items() if other == dataset]
            return means.get((dataset, model)) or fmean(on_dataset or means.values())

        times = [expected(*key) for key in waiting]
        return max([sum(times) / self.workers, *times])

    def phrase(self, waiting: Sequence[tuple[Hashable, str]]) -> str:
        left = self.seconds_left(waiting)
        if not left:
            return ""
        guess = "" if self.seconds.keys() >= set(waiting) else ", a guess until each model has run on each dataset"
        return f" About {duration(left)} left{guess}."
