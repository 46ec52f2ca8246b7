"""A finished training."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    """Its folder, and the contents of its result.json. It can be given wherever a run folder's path can."""

    folder: Path
    result: dict[str, Any] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def summary(self) -> dict[str, Any]:
        """The result, with `run_dir`."""
        return self.result | {"run_dir": str(self.folder)}
