"""The distinct label cells of a dataset, and the label ids they stand for once all of them have been seen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from lightning_text.data.corpus import Source
from lightning_text.data.from_files import score_cells
from lightning_text.data.from_files.multilabel import CellSplitter
from lightning_text.errors import UserError
from lightning_text.readers import label_objects
from lightning_text.readers import label_rules as rules
from lightning_text.readers.columns import Roles
from lightning_text.readers.label_rules import Cell
from lightning_text.readers.names import PLURAL_LABELS, SCORE, key
from lightning_text.readers.table import MAX_LABEL_CHARS, cell_text, listing, quote
from lightning_text.store.migrations import applies
from lightning_text.text.numbers import decimal_mark, learnt_mark

REJECTED = "\0not "  # Leads a label that a row is known not to have


@dataclass
class Labelling:
    names: list[str]
    multilabel: bool
    ids: pa.Array  # By cell code: an id, a list of them, or a score; null where the cell gives no label.


class LabelCells:
    """Rows keep only a code for their cell, so that the rules run once for each distinct cell."""

    def __init__(self, source: Source, notes: list[str]) -> None:
        self.source, self.notes = source, notes
        self.codes: dict[Cell | None, int] = {}
        self.places: list[str] = []  # By code: where the cell first came.
        self.by_split: defaultdict[str, dict[int, str]] = defaultdict(dict)  # The same for each split, in row order.
        self.flags: set[str] = set()
        self.plural = False
        self.rows: Counter[int] = Counter()  # By code
        self.types: set[type] = set()  # Of the labels, as the file typed them
        self.not_accepted = 0  # Rows whose suggested label an annotator rejected or passed over
        self.may_have_none = False  # A map of scores has said that none of its labels applies.
        self._by_text: dict[str, int] = {}

    def code(self, roles: Roles, line: int, row: dict[str, Any], split: str) -> int:
        code = self._code(roles, line, row)
        self.rows[code] += 1
        if code not in self.by_split[split]:
            self.by_split[split][code] = roles.table.place(line, row)
        return code

    def _code(self, roles: Roles, line: int, row: dict[str, Any]) -> int:
        value: Any = self._ticked(roles, line, row) if roles.flags else row.get(roles.columns["label"])
        verdict = key(row.get(roles.verdict) or "accept") if roles.verdict else "accept"
        repeatable = isinstance(value, str) and verdict == "accept"
        if repeatable and value in self._by_text:
            return self._by_text[value]
        place = roles.table.place(line, row)
        # SNLI and MultiNLI mark the pairs that have no agreed label with "-".
        unset = value is None or (value == "-" and key(roles.columns["label"]) == "goldlabel")
        cell = None if unset else self._cell(value, place)
        if verdict != "accept":
            self.not_accepted += 1
            cell = REJECTED + cell if verdict == "reject" and cell and isinstance(cell, str) else None
        if cell not in self.codes:
            self.codes[cell] = len(self.codes)
            self.places.append(place)
            self.plural |= key(roles.columns.get("label", "")) in PLURAL_LABELS
        if repeatable:
            self._by_text[value] = self.codes[cell]
        return self.codes[cell]

    def _cell(self, value: Any, place: str) -> Cell | None:
        self.types |= set(map(type, value)) if isinstance(value, list) else {type(value)}
        if isinstance(value, str):
            if len(value) > 100 * MAX_LABEL_CHARS:
                raise _too_long(place)
            if applies("one number format", self.source.version) and re.fullmatch(r"\s*-?[0-9]{1,3}\.000\s*", value):
                return value.strip()  # It may be thousands.
            if applies("structured labels", self.source.version):
                value = label_objects.written_object(value)
        if not label_objects.is_object(value):
            return rules.label_cell(value)
        try:
            scores = label_objects.scored_labels(value)
        except (ValueError, RecursionError):
            raise UserError(
                f"{place}: the label holds nested data, {quote(value)}. Name the field with the labels in "
                "--data.label_column, as in meta.topic."
            ) from None
        chosen = label_objects.chosen(scores)
        if chosen == [] and len(scores) == 1:
            return REJECTED + rules.label_name(*scores)
        self.may_have_none |= chosen == [] and len(scores) > 1
        return None if chosen is None else rules.label_cell(sorted(chosen))

    def replace(self, changes: Mapping[Cell, Cell | None]) -> pa.Array:
        """Read some cells as others. Returns each old code's new one."""
        codes: dict[Cell | None, int] = {}
        new = [codes.setdefault(changes.get(cell, cell) if cell else cell, len(codes)) for cell in self.codes]

        def renumbered(places: Iterable[tuple[int, str]]) -> dict[int, str]:
            first: dict[int, str] = {}
            for code, place in places:
                first.setdefault(new[code], place)
            return first

        self.codes, self.places = codes, list(renumbered(enumerate(self.places)).values())
        self.by_split.update({split: renumbered(places.items()) for split, places in self.by_split.items()})
        rows, self.rows = self.rows, Counter()
        for code, number in rows.items():
            self.rows[new[code]] += number
        return pa.array(new, pa.int32())

    def _ticked(self, roles: Roles, line: int, row: dict[str, Any]) -> list[str]:
        if not self.flags:
            self.flags = set(map(rules.label_name, roles.flags))
        ticked = []
        for name in roles.flags:
            value = row.get(name)
            state = False if value in ("0", 0) or not cell_text(value) else rules.truth(value)
            if state is None:
                raise UserError(
                    f"{roles.table.at(line)}: the label column {quote(name)} holds {quote(value)}, not 0 or 1. "
                    "Correct it, or list the label columns with --data.label_column."
                )
            if state:
                ticked.append(name)
        return ticked

    def are_binary(self) -> bool:
        cells = [cell for cell in self.codes if cell]
        return all(isinstance(cell, str) and rules.truth(cell) is not None for cell in cells)

    @cached_property
    def mark(self) -> str:
        """The decimal mark of the labels as numbers, or "". Ask once all rows have been read."""
        cells = [cell for cell in self.codes if isinstance(cell, str)]
        if not applies("one number format", self.source.version):
            return self.source.decimal_mark or decimal_mark(cells) or ""
        if str not in self.types:
            return ""
        return self.source.decimal_mark or learnt_mark(cells) or dict(self.source.trained_marks).get("label", "")

    def are_scores(self, header: str) -> bool:
        """Asked for, or else numbers with fractions, or whole amounts."""
        source = self.source
        if source.task or source.multilabel or source.label_delimiter or source.label_list:
            return source.task == "regression"
        places = dict(zip(self.codes, self.places))
        may_be_lists = source.multilabel is None and key(header) not in SCORE
        if may_be_lists and self.plural and any("," in cell for cell in places if cell):
            return False
        numbers = score_cells.numbers_in(places, self.mark, may_be_lists)
        if not numbers or not applies("fractions are scores", source.version):
            return False
        fraction = score_cells.first_fraction(numbers, self.mark)
        looks_closer = applies("codes and amounts", source.version)
        if looks_closer and score_cells.are_codes(numbers, header):
            if fraction:
                self.notes.append(
                    f"Labels such as {quote(fraction)} look like codes, so they are classes. "
                    "For scores, use --data.task regression."
                )
            return False
        rows = {cell: self.rows[self.codes[cell]] for cell in numbers}
        if fraction:
            reason = f"{places[fraction]}: the label {quote(fraction)} has a fraction"
        elif looks_closer and source.multilabel is None and score_cells.are_amounts(rows, self.mark, header):
            reason = f"The {len(rows):,} different numbers in {quote(header)} look like amounts"
        else:
            return False
        self.notes.append(
            f"{reason}, so the labels are scores to predict. For classes, use --data.task classification, or nli for "
            "pairs."
        )
        return True

    def scores(self) -> Labelling:
        if self.flags or self.source.multilabel or self.source.label_delimiter:
            raise UserError(
                "--data.task regression predicts one number for each row. Name its one column with "
                "--data.label_column, and remove --data.multilabel and --data.label_delimiter."
            )
        return Labelling([], False, score_cells.scores(dict(zip(self.codes, self.places)), self.mark))

    def relevance(self) -> Labelling:
        """For ranking answers: 1 is correct and 0 is not."""
        states = [rules.truth(cell) if cell else None for cell in self.codes]
        for cell, state, place in zip(self.codes, states, self.places):
            if cell and state is None:
                raise UserError(
                    f"{place}: the label is {quote(cell)}, but ranking answers needs 1 (correct) or 0. "
                    "Correct it, or use --data.task nli to classify the pairs."
                )
        found = set(states) - {None}
        searched = found == {True} and self.source.task in (None, "retrieval")  # Correct pairs alone are enough.
        if self.source.labels is None and len(found) == 1 and not searched:
            raise self._one_class(str(int(bool(found.pop()))))
        return Labelling(["0", "1"], False, pa.array([s if s is None else int(s) for s in states], pa.int32()))

    def classes(self) -> Labelling:
        splitter = CellSplitter(dict(zip(self.codes, self.places)), self.source, self.notes, self.plural)
        if not self.flags and rules.are_vectors(splitter.filled, self.source.version):
            self.flags = {str(number) for number in range(len(splitter.filled[0]))}
            cells = splitter.vectors()
        else:
            cells = splitter.split()
        several = next((code for code, cell in enumerate(cells) if cell and len(cell) > 1), None)
        multilabel = self.source.multilabel
        if multilabel is None:
            multilabel = several is not None or bool(self.flags) or self.may_have_none
        if several is not None and not multilabel:
            fix = "the run takes one" if self.source.labels else "--data.multilabel is false"
            raise UserError(f"{self.places[several]}: the row has several labels, but {fix}. Keep one label a row.")
        places = dict.fromkeys(self.flags, self.places[0])
        for cell, place in zip(cells, self.places):
            for name in cell or ():
                places.setdefault(name, place)
                if len(name) > MAX_LABEL_CHARS:
                    raise _too_long(place)
        trained = {name for code in self.by_split["train"] for name in cells[code] or ()} | self.flags
        names = self._run_labels(places) if self.source.labels else self._own_labels(places, trained, multilabel)
        index = {rules.label_name(name): number for number, name in enumerate(names)}
        ids = [None if cell is None else sorted(index[name] for name in cell) for cell in cells]
        if multilabel:
            return Labelling(names, True, pa.array(ids, pa.list_(pa.int32())))
        return Labelling(names, False, pa.array([each[0] if each else None for each in ids], pa.int32()))

    def _run_labels(self, places: dict[str, str]) -> list[str]:
        names = list(self.source.labels or ())
        known = set(map(rules.label_name, names))
        if self.source.new_labels:
            return names + sorted(places.keys() - known)
        for name, place in places.items():
            if name not in known:
                raise UserError(
                    f"{place}: the run was not trained with the label {quote(name)}. Its labels are "
                    f"{listing(names)}. Correct the label, or remove its rows."
                )
        return names

    def _own_labels(self, places: dict[str, str], trained: set[str], multilabel: bool) -> list[str]:
        spellings: dict[str | float, str] = {}
        for name, place in places.items():
            if (other := spellings.setdefault(rules.lookalike(name), name)) != name:
                how = "case" if name.casefold() == other.casefold() else "how they are written"
                forms = Counter(map(rules.lookalike, places))
                more = [each for each in places if forms[rules.lookalike(each)] > 1 and each not in (name, other)]
                raise UserError(
                    f"{place}: the labels {quote(name)} and {quote(other)} ({places[other]}) differ only in {how}. "
                    "Spell them the same way, or give them different names."
                    + (f" The same goes for {listing(sorted(more, key=str.casefold))}." if more else "")
                )
        if self.source.label_list:  # The list has the other labels, and gives each one a row in train.
            return rules.ordered(places, multilabel)
        if len(places) == 1:
            raise self._one_class(*places)
        # Folds pool the splits; and data with no train split at all gets its own message later.
        for name, place in places.items() if trained and not self.source.folds else ():
            if name not in trained:
                raise UserError(
                    f"{place}: the label {quote(name)} is not in the train split, so it cannot be learnt. "
                    "Correct it, add training rows for it, or remove its rows."
                )
        return rules.ordered(places, multilabel)

    def _one_class(self, name: str) -> UserError:
        place = next(place for cell, place in zip(self.codes, self.places) if cell)
        return UserError(
            f"{place}: every row has the label {quote(name)}, and one class is not enough to train on. "
            "Add rows of another class, or choose another column with --data.label_column."
        )


def _too_long(place: str) -> UserError:
    return UserError(
        f"{place}: the label is longer than the limit of {MAX_LABEL_CHARS:,} characters. "
        "Check that --data.label_column is the right column."
    )
