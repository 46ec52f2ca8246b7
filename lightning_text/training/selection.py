"""Which validation is the best so far, and how long a run has gone without getting better."""

from dataclasses import dataclass, field
from typing import Any

from lightning_text.tasks.base import LOWER_IS_BETTER

# A model that makes no mistakes lowers its loss for ever. Only a fall of this much, at a tied score, renews patience.
REAL_FALL = 0.01


@dataclass
class Selection:
    best: dict[str, Any] = field(default_factory=dict)  # A row of metrics.csv
    waited: int = 0  # Validations since the last real gain
    best_loss: float | None = None
    renewed_loss: float | None = None  # At the last real gain

    def offer(self, row: dict[str, Any], metric: str, loss: float | None) -> bool:
        """Whether this validation is the new best: by `metric`, and in a tie by the lower loss."""
        key, sign = f"val_{metric}", -1 if metric in LOWER_IS_BETTER else 1
        self.waited += 1
        if not self.best or sign * row[key] > sign * self.best[key]:
            self.best, self.waited, self.best_loss, self.renewed_loss = row, 0, loss, loss
            return True
        to_beat = self.best.get("val_log_loss") if self.best_loss is None else self.best_loss
        if row[key] != self.best[key] or loss is None or to_beat is None or loss >= to_beat:
            return False
        self.best, self.best_loss = row, loss
        if self.renewed_loss is None or loss <= self.renewed_loss - REAL_FALL:
            self.waited, self.renewed_loss = 0, loss
        return True
