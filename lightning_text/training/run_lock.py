"""One training at a time in a run folder. The operating system holds the lock, so it ends with its process."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pytorch_lightning.utilities import rank_zero_only

from lightning_text.errors import UserError
from lightning_text.store.run_files import LOCK


def is_first_rank() -> bool:
    """As far as can be told before there is a Trainer."""
    return getattr(rank_zero_only, "rank", 0) == 0 and os.environ.get("NODE_RANK", "0") == "0"


class RunLock(ExitStack):
    folder: Path | None = None

    def take(self, folder: Path) -> None:
        if self.folder:
            return
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, and is never overwritten. Choose another --run_dir.")
        new = not folder.exists()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.enter_context(FileLock(folder / LOCK, timeout=0))
        except Timeout:
            raise UserError(
                f"{folder} is in use by a training that is still running. "
                "Wait for it or stop it, or choose another --run_dir."
            ) from None
        except OSError as error:
            raise UserError(f"Cannot write in {folder}: {error.strerror}. Choose another place for the run.") from error
        self.folder = folder
        self.callback(_tidy, folder, new)


def _tidy(folder: Path, new: bool) -> None:
    with suppress(OSError):
        (folder / LOCK).unlink()
        if new:
            folder.rmdir()  # Only if a mistake left it empty
