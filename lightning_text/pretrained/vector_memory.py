"""The vectors that a frozen encoder has given, so that training computes each only once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.loaders import EvaluationLoader
from lightning_text.ops.batch import Text
from lightning_text.progress_lines import Progress


class VectorMemory:
    def __init__(self, embed: Callable[[Text], Tensor]) -> None:
        self.embed = embed
        self.known: dict[str, Tensor] = {}

    def __call__(self, text: Text) -> Tensor:
        strings = text.strings()
        if new := {string: row for row, string in enumerate(strings) if string not in self.known}:
            with torch.no_grad():
                self.known.update(zip(new, self.embed(text.select(np.fromiter(new.values(), int)))))
        return torch.stack([self.known[string] for string in strings])

    def fill(self, batches: EvaluationLoader, device: torch.device) -> None:
        progress, done = Progress(), 0
        for batch in batches:
            for text in batch.to(device).texts:
                self(text)
            done += len(batch)
            progress(f"Embedded {done:,} of {len(batches.split):,} rows.")
