"""The vectors that a frozen encoder has given, so that training computes each only once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.loaders import EvaluationLoader
from lightning_text.ops.batch import Text
from lightning_text.ops.ragged import Layout, Ragged
from lightning_text.progress_lines import Progress


class VectorMemory:
    def __init__(self, embed: Callable[[Text], Ragged]) -> None:
        self.embed = embed
        self.known: dict[str, Tensor] = {}  # [windows, d] for each text

    def __call__(self, text: Text) -> Ragged:
        strings = text.strings()
        if new := {string: row for row, string in enumerate(strings) if string not in self.known}:
            with torch.no_grad():
                vectors = self.embed(text.select(np.fromiter(new.values(), int)))
            self.known.update(zip(new, vectors.values.split(vectors.layout.sizes.tolist())))
        found = [self.known[string] for string in strings]
        return Ragged(torch.cat(found), Layout([each.shape[0] for each in found], text.device))

    def fill(self, batches: EvaluationLoader, device: torch.device) -> None:
        progress, done = Progress(), 0
        for batch in batches:
            for text in batch.to(device).texts:
                self(text)
            done += len(batch)
            progress(f"Embedded {done:,} of {len(batches.split):,} rows.")
