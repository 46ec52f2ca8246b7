"""The rows that distillation adds to the training split, before the teacher has labelled them."""

import logging
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.copies import bare
from lightning_text.data.corpus import Corpus, text_columns
from lightning_text.errors import UserError
from lightning_text.readers.inputs import read_inputs
from lightning_text.readers.table import count
from lightning_text.text.features import Feature
from lightning_text.text.roles import of_kind
from lightning_text.text.task_kinds import KINDS
from lightning_text.training.distillation.altering import Alterer, Row

log = logging.getLogger(__name__)


def rows_of(table: pa.Table) -> list[Row]:
    return list(zip(*(table[column].to_pylist() for column in text_columns(table))))


def held_out_check(corpus: Corpus) -> Callable[[Row], bool]:
    """Whether a row is one of validation or test, or has a text that only they have. Copies count as the same."""

    def plain(row: Row) -> tuple[bytes, ...]:
        return tuple(map(bare, row))

    held = {plain(row) for name, table in corpus.splits.items() if name != "train" for row in rows_of(table)}
    texts = {text for row in held for text in row}
    texts.difference_update(text for row in rows_of(corpus.splits["train"]) for text in plain(row))
    return lambda row: (found := plain(row)) in held or not texts.isdisjoint(found)


def unlabelled_rows(
    path: str, corpus: Corpus, features: Sequence[Feature], held_out: Callable[[Row], bool]
) -> pa.Table:
    train, rows, left_out = corpus.splits["train"], [], 0
    roles = of_kind("feature", train.column_names)
    weight = pc.mean(train["weight"]).as_py() if "weight" in train.column_names else None
    for row in read_inputs(path, pairs=corpus.pairs, hints=corpus.columns, on_note=log.info, features=features):
        if held_out((row.text,) if row.pair is None else (row.text, row.pair)):
            left_out += 1
        elif row.text.strip():
            cells = dict(zip(roles, getattr(row.text, "cells", ())))
            group = f"\0unlabelled {row.group or row.text}" if KINDS[corpus.task].ranks else None
            rows.append({"text": str(row.text), "pair": row.pair, "group": group, "weight": weight, **cells})
    if left_out:
        log.warning("Left out %s of --unlabelled that validation or test has too.", count(left_out, "row"))
    if not rows:
        raise UserError(f"--unlabelled {path} has no text that a student may see. Name another file, or leave it out.")
    return pa.Table.from_pylist(rows, train.schema)


def altered_rows(
    table: pa.Table, wanted: int, by_question: bool, near: Mapping[str, Sequence[str]], held_out: Callable[[Row], bool]
) -> pa.Table:
    """A copy keeps its row's features and weight. One that came out as it was, or as another copy, is dropped."""
    rows, members = rows_of(table), dict[object, list[int]]()
    for row, group in enumerate(table["group"].to_pylist() if by_question else range(len(table))):
        members.setdefault(group, []).append(row)
    seen, kept = set(rows), []
    for number, source, texts in Alterer(rows, near).copies(list(members.values()), wanted):
        if (by_question or texts not in seen) and not held_out(texts):  # A question needs all of its answers.
            seen.add(texts)
            kept.append((source, f"\0copy {number}", *texts))
    if not kept:
        return table[:0]
    sources, groups, *columns = zip(*kept)
    copies = table.take(list(sources))
    for name, values in zip(text_columns(table), columns):
        copies = with_column(copies, name, values)
    return with_column(copies, "group", groups) if by_question else copies


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    place = table.column_names.index(name)
    return table.set_column(place, table.field(place), pa.array(values, table.field(place).type))
