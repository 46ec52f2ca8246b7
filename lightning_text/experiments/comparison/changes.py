"""The rows on which models answer differently."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lightning_text.experiments.comparison.rows import Rows
from lightning_text.reports.formats import Table
from lightning_text.reports.spreadsheets import cell
from lightning_text.text.records import Record
from lightning_text.text.roles import headers, of_kind

BETTER, WORSE, OTHER = "better", "worse", "different"
_SAME_NUMBER = 0.01  # Predictions that lie within this many standard deviations of the targets are the same.


class _Answer(NamedTuple):
    value: Any
    shown: Any
    error: float


class _Example(NamedTuple):
    row: int
    target: Any
    answers: list[_Answer]  # One for each model


def changed_rows(rows: Rows, records: Mapping[str, list[Record]]) -> Table:
    """Each model's answer, and how it compares with that of the first model. Rows that got worse come first."""
    table, names, task = rows.table, list(records), rows.corpus.task
    examples = _questions(rows, records) if task == "qa" else _rows(rows, records)
    tolerance = _SAME_NUMBER * float(np.std(rows.targets)) if task == "regression" else None

    def change(old: _Answer, new: _Answer) -> str:
        if old.value == new.value if tolerance is None else abs(old.value - new.value) <= tolerance:
            return ""
        return BETTER if new.error < old.error else WORSE if new.error > old.error else OTHER

    inputs = {name: name for name in ("text", "pair")[: 1 if task == "qa" else 2] if name in table.column_names}
    inputs |= dict(zip(of_kind("feature", table.column_names), headers("feature", rows.corpus.columns)))
    cells, found = [table[name].to_pylist() for name in inputs], []
    for row, target, (old, *others) in examples:
        if any(changes := [change(old, new) for new in others]):
            answers = [each for new, word in zip(others, changes) for each in (new.shown, word)]
            line = [*rows.places[row].values(), *(column[row] for column in cells), target, old.shown, *answers]
            found.append((max(new.error for new in others) - old.error, line))
    answer_columns = [f"{word} {name}" for name in names[1:] for word in ("answer of", "change in")]
    header = [*rows.places[0], *inputs.values(), "target", f"answer of {names[0]}", *answer_columns]
    return Table(header, [line for _, line in sorted(found, key=lambda each: -each[0])])


def _rows(rows: Rows, records: Mapping[str, list[Record]]) -> Iterator[_Example]:
    for row, (target, *found) in enumerate(zip(rows.targets, *records.values())):
        yield _Example(row, target, [_answer(record, target) for record in found])


def _answer(record: Record, target: Any) -> _Answer:
    if "score" in record:
        return _Answer(record["score"], record["score"], abs(record["score"] - target))
    given, declined = record["labels"] if "labels" in record else record["label"], bool(record.get("abstain"))
    error = len(set(given) ^ set(target)) if isinstance(given, list) else given != target
    return _Answer((given, declined), f"{cell(given)} (declined)" if declined else given, error)


def _questions(rows: Rows, records: Mapping[str, list[Record]]) -> Iterator[_Example]:
    """A model's answer to a question is the candidate that it puts first."""
    candidates, texts = defaultdict(list), rows.table["pair"].to_pylist()
    for row, record in enumerate(next(iter(records.values()))):
        candidates[record["group"]].append(row)
    for own in candidates.values():
        firsts = [own[int(np.argmax([found[row]["score"] for row in own]))] for found in records.values()]
        answers = [_Answer(texts[row], texts[row], 1 - rows.targets[row]) for row in firsts]
        yield _Example(own[0], [texts[row] for row in own if rows.targets[row]], answers)
