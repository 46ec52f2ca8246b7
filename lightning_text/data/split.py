"""A tokenised split, from which batches are sliced with no Python per token."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from lightning_text.data.retrieval import Collection
from lightning_text.data.schema import Schema
from lightning_text.ops.batch import Batch, Text
from lightning_text.text.features import Feature, TextWithFeatures, codes_of, expand
from lightning_text.text.indexer import Indexer, Tokens
from lightning_text.text.lexicon import Indices, Lexicon
from lightning_text.text.roles import of_kind
from lightning_text.text.task_kinds import KINDS


def label_array(table: pa.Table, classes: int) -> np.ndarray | None:
    """[N] class ids, [N, K] booleans for multi-label data, [N] scores, or None without labels."""
    if "label" not in table.column_names:
        return None
    column = table["label"].combine_chunks()
    if pa.types.is_integer(column.type):
        return column.to_numpy().astype(np.int64)
    if pa.types.is_floating(column.type):
        return column.to_numpy().astype(np.float32)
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
        self.weights: np.ndarray | None = None  # [N], with a mean of 1
        self.teacher_logits: np.ndarray | None = None  # [N, outputs], a teacher's logits
        self.temperature = 1.0
        self.collection: Collection | None = None  # For retrieval, what is searched
        self.answers: Indices | None = None  # [N], each row's answer in that collection
        self.own_rows: int | None = None  # In a distillation set, how many of the first rows are the data's own
        self.features: Sequence[Feature] = ()
        self.codes = np.zeros((0, 0))  # [N, features]
        self.truncated = np.unique(np.concatenate([column.truncated for column in tokens.values()]))  # Row numbers
        self.columns = {
            name: Text(lexicon, column.forms, column.sizes, column.sentence_sizes, column.sentence_counts, list)
            for name, column in tokens.items()
        }

    @classmethod
    def from_table(cls, table: pa.Table, lexicon: Lexicon, tokens: dict[str, Tokens], schema: Schema) -> "Split":
        groups = None
        if KINDS[schema.kind].ranks:
            groups = table["group"].combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)
        labels = label_array(table, len(schema.labels))
        split = cls(lexicon, tokens, _Cells(table), labels, groups)
        if "weight" in table.column_names and (weights := table["weight"].to_numpy()).any():
            split.weights = (weights / weights.mean()).astype(np.float32)
        return split

    @classmethod
    def from_strings(cls, schema: Schema, texts: Sequence[str], pairs: Sequence[str] | None = None) -> "Split":
        """Unlabelled texts, read exactly as the training data was."""
        strings = {"text": texts} if pairs is None else {"text": texts, "pair": pairs}
        indexer = Indexer(schema.tokenizer)
        tokens = {name: indexer(column) for name, column in strings.items()}
        split = cls(schema.vocabulary.lexicon(indexer.spellings), tokens, lambda name, row: strings[name][row])
        if schema.features:
            split.features, split.codes = schema.features, codes_of(texts, schema.features)
        return split

    def __len__(self) -> int:
        return len(self.columns["text"])

    @cached_property
    def sizes(self) -> Indices:
        """Tokens per row, over both sides of a pair."""
        return np.sum([column.sizes for column in self.columns.values()], axis=0)

    def batch(self, rows: Indices, pair_rows: Indices | None = None) -> Batch:
        """The given rows; `pair_rows` takes the second texts, and their features, from other rows."""
        seconds = rows if pair_rows is None else pair_rows
        return Batch(
            self._text("text", rows),
            self._text("pair", seconds) if "pair" in self.columns else None,
            rows,
            None if self.labels is None else torch.from_numpy(self.labels[rows]),
            None if self.groups is None else self.groups[rows],
            features=torch.from_numpy(expand(self.codes[seconds], self.features)) if self.features else None,
            weights=None if self.weights is None else torch.from_numpy(self.weights[rows]),
            teacher_logits=self._taught(rows, seconds),
            temperature=self.temperature,
        )

    def batches(self, size: int = 1024) -> Iterator[Batch]:
        """All rows in order, for models that gather statistics before training."""
        for start in range(0, len(self), size):
            yield self.batch(np.arange(start, min(start + size, len(self))))

    def _taught(self, rows: Indices, seconds: Indices) -> torch.Tensor | None:
        if self.teacher_logits is None:
            return None
        logits = self.teacher_logits[seconds].astype(np.float32)
        if self.groups is not None:  # The teacher never saw an answer beside another question, where it is wrong.
            logits[self.groups[rows] != self.groups[seconds], 1] = -1e4
        return torch.from_numpy(logits)

    def _text(self, name: str, rows: Indices) -> Text:
        text = self.columns[name].select(rows)
        return replace(text, strings=lambda: [self.string(name, row) for row in rows.tolist()])


class _Cells:
    """A class rather than a closure, so that a DataModule can be pickled for spawned processes."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.features = table, of_kind("feature", table.column_names)

    def __call__(self, column: str, row: int) -> str:
        cells = (self.table[role][row].as_py() for role in self.features if column == "text")
        return TextWithFeatures.of(self.table[column][row].as_py(), cells)
