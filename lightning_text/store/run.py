"""A finished training."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from lightning_text.store.run_files import RESULT


@dataclass(frozen=True)
class Run:
    """Its folder, and the contents of its result.json. It can be given wherever a run folder's path can."""

    folder: Path
    result: dict[str, Any] = field(repr=False)

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(folder, json.loads((folder / RESULT).read_bytes()))

    def __fspath__(self) -> str:
        return str(self.folder)

    def summary(self) -> dict[str, Any]:
        """The result, with `run_dir`."""
        return self.result | {"run_dir": str(self.folder)}
