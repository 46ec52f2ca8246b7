"""Features of a pair of texts that need no outside tools."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.ops.batch import Batch, Text
from lightning_text.text.word_counts import Grams, Statistics, keys_of, stop_words

Feature = Literal["lengths", "word_counts", "rouge", "negation", "unshared_lengths"]
COLUMNS: dict[Feature, tuple[str, ...]] = {
    "lengths": ("first length", "second length"),
    "word_counts": ("shared content words", "their IDF"),
    "rouge": ("ROUGE-1", "ROUGE-2", "ROUGE-SU4"),
    "negation": ("negation",),
    "unshared_lengths": ("first unshared length", "second unshared length"),
}
_NEGATIONS = keys_of(["no", "not", "nobody", "n't"])


class PairFeatures(nn.Module):
    """[B, len(names)], scaled by the mean and deviation that `standardise` measured."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, features: Sequence[Feature], gathered: dict[str, Any]) -> None:
        super().__init__()
        self.features = features
        self.names = [name for feature in features for name in COLUMNS[feature]]
        if "word_counts" in features:
            self.words, self.stop_words = Statistics(gathered["words"]), gathered["stop_words"].cpu().numpy()
        self.register_buffer("mean", torch.zeros(len(self.names)))
        self.register_buffer("deviation", torch.ones(len(self.names)))

    @staticmethod
    def gather(features: Sequence[Feature], columns: Iterable[Text]) -> dict[str, Any]:
        """What these features must know about the training texts."""
        if "word_counts" not in features:
            return {}
        return {"words": Statistics.gather_distinct(columns), "stop_words": torch.from_numpy(stop_words())}

    def standardise(self, batches: Iterable[Batch]) -> None:
        values = np.concatenate([self.raw(batch) for batch in batches])
        deviation = values.std(0)
        self.mean.copy_(torch.from_numpy(values.mean(0)))
        self.deviation.copy_(torch.from_numpy(np.where(deviation > 1e-9, deviation, 1)))

    def forward(self, batch: Batch) -> Tensor:
        return (torch.from_numpy(self.raw(batch)).to(self.mean) - self.mean) / self.deviation

    def raw(self, batch: Batch) -> np.ndarray:
        first, second = map(Grams.of, batch.sides)
        columns: list[np.ndarray] = []
        for feature in self.features:
            match feature:
                case "lengths":
                    columns += [first.total(), second.total()]
                case "word_counts":
                    found = first.found_in(second, self.stop_words)
                    columns += [first.total(found), first.total(found * self.words.idf(first.keys))]
                case "rouge":
                    bigrams, skips = ([Grams.of(text, gaps) for text in batch.sides] for gaps in ([1], range(6)))
                    columns += [_rouge(first, second), _rouge(*bigrams), _rouge(*skips)]
                case "negation":
                    negations = [side.total(np.isin(side.keys, _NEGATIONS)) for side in (first, second)]
                    columns.append(np.any(negations, axis=0))
                case "unshared_lengths":
                    columns += [first.total(first.counts_in(second) == 0), second.total(second.counts_in(first) == 0)]
        return np.array(columns, dtype=np.float64).reshape(len(columns), len(batch)).T


def _rouge(first: Grams, second: Grams) -> np.ndarray:
    """The F-measure, since neither text is the reference."""
    return 2 * first.shared_with(second) / np.maximum(first.total() + second.total(), 1)
