"""Large tables in nameless files of the cache, so that preparing a corpus takes little memory at any size."""

import mmap
import tempfile

import numpy as np
import pyarrow as pa

from lightning_text.store.files import cache_dir, make_in_cache, writing_cache

LARGE = 2**26  # Bytes
_ROWS_AT_ONCE = 8192


class Batches:
    """A table in the making. It moves to disk once it is large."""

    def __init__(self) -> None:
        self._held: list[pa.RecordBatch] = []
        self._writer: pa.ipc.RecordBatchFileWriter | None = None

    def append(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        if self._writer is None and sum(each.nbytes for each in self._held) <= LARGE:
            return
        with writing_cache():
            if self._writer is None:
                make_in_cache(cache_dir())  # The system's temporary folder may itself be in memory.
                self._file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115
                self._writer = pa.ipc.new_file(self._file, batch.schema)
            while self._held:
                self._writer.write_batch(self._held.pop(0))

    def table(self) -> pa.Table:
        if self._writer is None:
            return pa.Table.from_batches(self._held)
        with writing_cache(), self._file:
            self._writer.close()
            self._file.flush()
            mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_file(pa.py_buffer(mapped)).read_all()


def rows_where(table: pa.Table, wanted: np.ndarray) -> pa.Table:
    """`table.filter`, without holding a large result in memory."""
    if table.nbytes <= LARGE:
        return table.filter(wanted)
    kept, start = Batches(), 0
    for batch in table.to_batches(_ROWS_AT_ONCE):
        kept.append(batch.filter(wanted[start : start + len(batch)]))
        start += len(batch)
    return kept.table()
