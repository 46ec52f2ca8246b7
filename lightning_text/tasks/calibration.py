"""What `lt-run calibrate` adds to a classifier. It is saved with the weights, and only if there is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.ops.ragged import at_least_float32
from lightning_text.tasks.base import Task
from lightning_text.text.abstention import Abstention

_CALIBRATION, _ABSTENTION = "calibration.", "abstention."


@dataclass(frozen=True)
class Calibration:
    temperature: float
    bias: float | list[float] = 0.0  # One for all labels, or one for each
    thresholds: float | list[float] | None = None  # For multi-label data: one for all labels, or one for each
    abstention: Abstention | None = None

    def to_tensors(self) -> dict[str, Tensor]:
        values = {"temperature": self.temperature, "bias": self.bias, "thresholds": self.thresholds}
        if self.abstention:
            values |= {_ABSTENTION + name: value for name, value in self.abstention.to_plain().items()}
        return {name: torch.from_numpy(np.array(value)) for name, value in values.items() if value is not None}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Calibration":
        rule = _take(tensors, _ABSTENTION)
        arrays: Any = {name: tensor.cpu().numpy() if tensor.dim() else tensor.item() for name, tensor in rule.items()}
        own: Any = {name: tensor.tolist() for name, tensor in tensors.items()}
        return cls(**own, abstention=Abstention(**arrays) if rule else None)


class CalibratedTask(Task):
    """A task that gives probabilities, and so may have a calibration."""

    calibration: Calibration | None = None

    def calibrated(self, logits: Tensor) -> Tensor:
        if not self.calibration:
            return logits
        bias = self.calibration.bias
        return logits / self.calibration.temperature + (logits.new_tensor(bias) if isinstance(bias, list) else bias)

    def final_logits(self, logits: Tensor) -> Tensor:
        """What the softmax or sigmoid is taken of."""
        return self.calibrated(at_least_float32(logits))

    def forget_calibration(self) -> None:
        self.calibration = None

    @property
    def abstention(self) -> Abstention | None:
        return self.calibration.abstention if self.calibration else None

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name, tensor in self.calibration.to_tensors().items() if self.calibration else ():
            destination[prefix + _CALIBRATION + name] = tensor

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        tensors = _take(state_dict, prefix + _CALIBRATION)
        self.calibration = Calibration.from_tensors(tensors) if tensors else None
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _take(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
