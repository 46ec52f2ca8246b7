"""Hold a stream on disk, for outputs whose first row depends on the last."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from lightning_text.errors import UserError

Chunk = TypeVar("Chunk")


@contextmanager
def spooled(chunks: Iterable[Chunk]) -> Iterator[Iterator[Chunk]]:
    """Run through `chunks` now, and give them again one at a time. The file has no name, so a kill leaves nothing."""
    with ExitStack() as stack:
        try:
            # Unbuffered, so that a full disk fails here and not again on closing.
            file, count = stack.enter_context(tempfile.TemporaryFile(buffering=0)), 0
            for chunk in chunks:
                rest = memoryview(pickle.dumps(chunk))
                while rest:
                    rest = rest[file.write(rest) :]
                count += 1
        except OSError as error:
            raise no_room(error) from error
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))


def no_room(error: Exception) -> UserError:
    return UserError(f"Could not keep the rows in the temporary folder: {error}. Free some space, or set TMPDIR.")
