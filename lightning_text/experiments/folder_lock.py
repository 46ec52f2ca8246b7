"""One command at a time in the folder of a suite or a search."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lightning_text.errors import UserError
from lightning_text.store.run_files import LOCK


@contextmanager
def holding(root: Path, what: str) -> Iterator[None]:
    lock = FileLock(root / LOCK)
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another {what} is running in {root}. Wait for it, or choose another --run_dir.") from None
    except OSError as error:
        raise UserError(f"{root} cannot be a {what}'s folder: {error.strerror}. Choose another --run_dir.") from error
    try:
        yield
    finally:
        lock.release()
