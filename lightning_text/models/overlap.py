"""IDF word overlap, the baseline that answer-selection models must beat."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.models.baseline import Baseline
from lightning_text.models.views import Highlight, View
from lightning_text.ops.batch import Batch
from lightning_text.ops.tracing import fed
from lightning_text.text.feeds.counts import SharedIdf
from lightning_text.text.schema import TaskName
from lightning_text.text.word_counts import Statistics, stop_words


class Overlap(Baseline):
    """IDF word overlap: an answer scores the summed IDF of the distinct question words that it contains."""

    name = "overlap"
    tasks = ("qa",)
    home_task: ClassVar[TaskName] = "qa"
    limit = "Its score can only rank answers."

    def __init__(self, keep_stop_words: bool = True) -> None:
        """Set which words count.

        Args:
            keep_stop_words: Count English stop words and punctuation too, at their low IDF.
        """
        super().__init__()

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        ignored = np.zeros(0, dtype=np.int64) if self.options.keep_stop_words else stop_words()
        words = Statistics.gather_distinct(data.split("train").columns.values())
        return {"words": words, "ignored": torch.from_numpy(ignored)}

    def build_layers(self) -> None:
        self.shared_idf = SharedIdf(self.assets["words"], self.assets["ignored"].numpy())

    def forward(self, batch: Batch) -> Tensor:
        return batch.text.layout.tensor(fed(self.shared_idf, *batch.sides), self.placeholder.dtype)

    def views(self, batch: Batch) -> list[View]:
        question, weights = self.shared_idf.by_word(*batch.sides)
        (tokens,) = batch.text.tokens()
        weights = np.bincount(question.firsts, weights, len(tokens))
        return [Highlight("IDF of words found in the answer", tokens, torch.from_numpy(weights).float())]
