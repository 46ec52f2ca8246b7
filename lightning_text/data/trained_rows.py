"""Which rows a model was trained on, kept as hashes, so that scoring can tell when it meets them again."""

from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lightning_text.data.corpus import text_columns


def row_keys(table: pa.Table) -> NDArray[np.int64]:
    """A number for each row's text or pair of texts, whatever its label."""
    keys = bytearray()
    for batch in table.select(text_columns(table)).to_batches(2048):
        for texts in zip(*(column.cast(pa.large_binary()).to_pylist() for column in batch.columns)):
            keys += blake2b(b"\0".join(texts), digest_size=8).digest()
    return np.frombuffer(keys, dtype="<i8")
