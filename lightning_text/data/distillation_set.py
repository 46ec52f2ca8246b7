"""What a student trains on in place of the training split."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lightning_text.data.corpus import Corpus


@dataclass(frozen=True, eq=False)
class DistillationSet:
    key: str  # It changes with the teacher and the texts.
    # The training rows, then any unlabelled ones, then altered copies. The teacher chose the labels of the last two.
    table: pa.Table
    logits: np.ndarray | None  # [rows, outputs] to imitate. None for regression, whose targets are in the table.
    temperature: float
    taught_by: list[str]  # The teacher, then what it started from
    seen_rows: np.ndarray  # The distinct `row_keys` of train, of the unlabelled rows and of the teacher's own training

    def within(self, corpus: Corpus) -> Corpus:
        return replace(corpus, splits=corpus.splits | {"train": self.table}, fingerprint=self.key)
