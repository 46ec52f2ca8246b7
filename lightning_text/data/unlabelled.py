"""Unlabelled text, for a model that learns from it without a teacher."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_text.data.copies import row_keys
from lightning_text.data.corpus import Corpus
from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.readers.inputs import read_inputs

log = logging.getLogger(__name__)


def read_unlabelled(path: str, data: TextDataModule) -> list[str]:
    """The distinct texts, in the file's order. With no labelled file, the options for a file describe this one."""
    hints = data.corpus.columns
    options: dict[str, Any] = (
        {} if "label" in hints else {"text_column": data.options.text_column, "encoding": data.options.encoding}
    )
    rows = read_inputs(path, pairs=False, hints=hints, on_note=log.info, **options)
    if texts := list(dict.fromkeys(row.text for row in rows if row.text.strip())):
        return texts
    raise UserError(f"--unlabelled {path} has no text. Name another file, or leave it out.")


def held_out_texts(texts: Sequence[str], corpus: Corpus) -> np.ndarray:
    """Which are copies of a row of validation or test."""
    held_out = [row_keys(table) for name, table in corpus.splits.items() if name != "train"]
    return np.isin(row_keys(pa.table({"text": texts})), np.concatenate(held_out) if held_out else [])
