"""Standard output that either takes everything written to it, or fails with one message."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError


class _Descriptor(io.FileIO):
    """Keeps the first failure and drops what follows it, so that Python's flush at exit does not fail again."""

    failure: Exception | None = None

    def write(self, data: Any) -> int:
        if self.failure is not None:
            return len(data)
        try:
            return os.write(self.fileno(), data)
        except BrokenPipeError as error:
            self.failure = error
        except OSError as error:
            self.failure = UserError(
                f"Could not write to standard output: {error.strerror}. The output is incomplete. "
                "Free some space or send it elsewhere, then try again."
            )
        raise self.failure


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Under PYTHONUNBUFFERED, Python's own stream silently drops whatever a short write leaves over."""
    given = sys.__stdout__
    if sys.stdout is not given or (given is not None and given.isatty()):
        yield
        return
    if given is None:  # Closed by the caller, as with `>&-`. Writing to a read-only file fails in the same way.
        given = Path(os.devnull).open()  # noqa: SIM115
    given.flush()
    descriptor = _Descriptor(given.fileno(), "w", closefd=False)
    promptly = given.write_through or given.line_buffering
    stream = io.TextIOWrapper(io.BufferedWriter(descriptor), given.encoding, given.errors, line_buffering=promptly)
    try:
        with redirect_stdout(stream):
            yield
    finally:
        stream.flush()
    if descriptor.failure is not None:  # A library caught it and went on.
        raise descriptor.failure
