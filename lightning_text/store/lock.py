"""One command at a time in a folder. The operating system holds the lock, so it ends with its process."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lightning_text.errors import UserError
from lightning_text.store.run_files import LOCK

_WAIT_SECONDS = 0.2  # `is_locked` holds the lock for an instant, which must not turn a command away.


@contextmanager
def locked(folder: Path, command: str) -> Iterator[None]:
    """Make the folder if it is new, and hold it. `command` says what works there: a training, a suite or a search."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and is never overwritten. Choose another --run_dir.")
    new, lock = not folder.exists(), FileLock(folder / LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=_WAIT_SECONDS)
    except Timeout:
        raise UserError(
            f"{folder} is in use by a {command} that is still running. "
            "Wait for it or stop it, or choose another --run_dir."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}. Choose another --run_dir.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()
            if new:
                folder.rmdir()  # Succeeds only if the command wrote nothing.
        lock.release()


def is_locked(folder: Path) -> bool:
    """Whether a command is working in the folder now. It writes nothing, so it suits a read-only folder too."""
    try:
        with (folder / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
