"""Parse a stored config without importing code that the user has not asked for.

A config can name a class in many ways, so the check is made where jsonargparse imports one. Its public
`import_path_allowlist` cannot do this. That setting lasts for the whole process, which would then refuse the user's own
classes too. And it lets a refused name pass as text where an option takes either, as --trainer.profiler does, so the
next parse would import it.
"""

import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import Logger

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.errors import UserError
from lightning_text.training.parser import parse

_SAFE_PACKAGES = ("lightning_text.", "pytorch_lightning.", "lightning_fabric.", "torch.optim.")
_SAFE_BASES = (pl.LightningModule, pl.Callback, Logger, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)


class _Untrusted(BaseException):
    """Not an Exception, which the parser would take as a reason to try the value as another type."""


def parse_stored(config: dict[str, Any], source: Path, trust: bool) -> Settings:
    """Parse a run's config on its own. Once that has passed, it imports nothing new when parsed under others."""
    arguments = RunConfig([config]).arguments()
    if trust:
        return parse(arguments)
    try:
        # The parser asks this before each import, and again about where the imported thing is really defined.
        with patch("jsonargparse._common.denying_import_path_entry", _check):
            return parse(arguments)
    except _Untrusted as name:
        raise UserError(
            f"{source} names the class {name}, and importing it would run its code. If you trust it, add --trust true."
        ) from None


def _check(path: str) -> None:
    module, _, name = path.rpartition(".")
    imported = vars(sys.modules[module]).get(name) if sys.modules.get(module) else None
    ours = path.startswith(_SAFE_PACKAGES) and "__main__" not in path
    if not (ours or (isinstance(imported, type) and issubclass(imported, _SAFE_BASES))):
        raise _Untrusted(path)
