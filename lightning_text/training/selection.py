"""Which validation is the best so far, and how long a run has gone without getting better."""

import math
from dataclasses import dataclass, field
from typing import Any

# A model that makes no mistakes lowers its loss for ever. Only a fall of this much, at a tied score, resets patience.
MIN_LOSS_FALL = 0.01


@dataclass
class Selection:
    """The state of early stopping. A gain is a better score, or the same score with a clearly lower loss."""

    best: dict[str, Any] = field(default_factory=dict)  # A row of metrics.csv
    waited: int = 0  # Validations since the last gain
    best_loss: float | None = None
    renewed_loss: float | None = None  # At the last gain

    def offer(self, row: dict[str, Any], metric: str, loss: float | None, lower_is_better: bool = False) -> bool:
        """Whether this validation is the new best: by `metric`, and in a tie by the lower loss."""
        key, sign = f"val_{metric}", -1 if lower_is_better else 1
        self.waited += 1
        first_defined = self.best and math.isnan(self.best[key]) and not math.isnan(row[key])
        if not self.best or first_defined or sign * row[key] > sign * self.best[key]:
            self.best, self.waited, self.best_loss, self.renewed_loss = row, 0, loss, loss
            return True
        if row[key] != self.best[key] or loss is None or self.best_loss is None or loss >= self.best_loss:
            return False
        self.best, self.best_loss = row, loss
        if self.renewed_loss is None or loss <= self.renewed_loss - MIN_LOSS_FALL:
            self.waited, self.renewed_loss = 0, loss
        return True
