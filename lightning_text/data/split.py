"""A tokenised split, from which batches are sliced with no Python per token."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from lightning_text.data.schema import Schema
from lightning_text.ops.batch import Batch, Text
from lightning_text.text.indexer import Indexer, Tokens
from lightning_text.text.lexicon import Indices, Lexicon


def label_array(table: pa.Table, classes: int) -> np.ndarray | None:
    """[N] class ids, [N, K] booleans for multi-label data, or None without labels."""
    if "label" not in table.column_names:
        return None
    column = table["label"].combine_chunks()
    if pa.types.is_integer(column.type):
        return column.to_numpy().astype(np.int64)
    hot = np.zeros((len(column), classes), dtype=bool)
    hot[pc.list_parent_indices(column).to_numpy(), column.flatten().to_numpy()] = True
    return hot


class Split:
    def __init__(
        self,
        lexicon: Lexicon,
        tokens: dict[str, Tokens],
        string: Callable[[str, int], str],
        labels: np.ndarray | None = None,
        groups: Indices | None = None,
    ) -> None:
        self.lexicon = lexicon
        self.string = string  # From a column name and a row number
        self.labels = labels
        self.groups = groups
        self.truncated = np.unique(np.concatenate([column.truncated for column in tokens.values()]))  # Row numbers
        self.columns = {
            name: Text(lexicon, column.forms, column.sizes, column.sentence_sizes, column.sentence_counts, list)
            for name, column in tokens.items()
        }

    @classmethod
    def from_table(cls, table: pa.Table, lexicon: Lexicon, tokens: dict[str, Tokens], schema: Schema) -> "Split":
        groups = None
        if schema.task == "qa":
            groups = table["group"].combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)
        labels = label_array(table, len(schema.labels))
        return cls(lexicon, tokens, _Cells(table), labels, groups)

    @classmethod
    def from_strings(cls, schema: Schema, texts: Sequence[str], pairs: Sequence[str] | None = None) -> "Split":
        """Unlabelled texts, read exactly as the training data was."""
        strings = {"text": texts} if pairs is None else {"text": texts, "pair": pairs}
        indexer = Indexer(schema.tokenizer)
        tokens = {name: indexer(column) for name, column in strings.items()}
        return cls(schema.vocabulary.lexicon(indexer.spellings), tokens, lambda name, row: strings[name][row])

    def __len__(self) -> int:
        return len(self.columns["text"])

    @cached_property
    def sizes(self) -> Indices:
        """Tokens per row, over both sides of a pair."""
        return np.sum([column.sizes for column in self.columns.values()], axis=0)

    def batch(self, rows: Indices, pair_rows: Indices | None = None) -> Batch:
        """The given rows; `pair_rows` takes the second texts from other rows."""
        return Batch(
            self._text("text", rows),
            self._text("pair", rows if pair_rows is None else pair_rows) if "pair" in self.columns else None,
            rows,
            None if self.labels is None else torch.from_numpy(self.labels[rows]),
            None if self.groups is None else self.groups[rows],
        )

    def batches(self, size: int = 1024) -> Iterator[Batch]:
        """All rows in order, for models that gather statistics before training."""
        for start in range(0, len(self), size):
            yield self.batch(np.arange(start, min(start + size, len(self))))

    def _text(self, name: str, rows: Indices) -> Text:
        text = self.columns[name].select(rows)
        return replace(text, strings=lambda: [self.string(name, row) for row in rows.tolist()])


class _Cells:
    """A class rather than a closure, so that a DataModule can be pickled for spawned processes."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __call__(self, column: str, row: int) -> str:
        return self.table[column][row].as_py()
