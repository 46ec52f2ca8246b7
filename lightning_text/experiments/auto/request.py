"""What the user asked `auto` for: a time, limits for the fast model, recipes, and options of `lt-run fit`."""

from dataclasses import dataclass
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.auto.portfolio import Recipe

_CHOSEN_HERE = {
    **dict.fromkeys(
        ("model", "model.class_path"),
        "it chooses the model. Add your own with --portfolio",
    ),
    **dict.fromkeys(("teacher", "init_from"), "it trains its own teachers and models"),
    **dict.fromkeys(("data.folds", "data.val_folds", "data.fold"), "it cross-validates by itself when rows are few"),
    **dict.fromkeys(("trainer.max_time", "trainer.fast_dev_run"), "it keeps to --time"),
    "ckpt_path": "the same command continues it",
    "run_dir": "its folder is given by --run_dir",
}


@dataclass(frozen=True)
class Request:
    seconds: float
    max_ms: float
    max_mb: float
    portfolio: list[Recipe]
    options: dict[str, Any]  # By their dotted keys

    def __post_init__(self) -> None:
        for name, limit in (("max_ms", self.max_ms), ("max_mb", self.max_mb)):
            if not (isinstance(limit, int | float) and limit > 0):
                raise UserError(f"--{name} must be a number above 0, not {limit!r}.")
        for key in self.options.keys() & _CHOSEN_HERE.keys():
            raise UserError(f"--{key} does not apply to `lt-run auto`: {_CHOSEN_HERE[key]}.")
        if not (self.options.get("data.dataset") or self.options.get("data.labels")):
            raise UserError("Name the data, as in: lt-run auto --data.dataset tickets.csv --time 10m")
