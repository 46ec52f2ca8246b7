"""Which column plays which role."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from lightning_text.errors import UserError
from lightning_text.readers import names, nested
from lightning_text.readers.label_rules import label_name, truth
from lightning_text.readers.names import key
from lightning_text.readers.table import Request, Table, listing, quote
from lightning_text.store.migrations import applies
from lightning_text.text.roles import headers, kind_of, numbered, option

Columns = str | int | Sequence[str | int] | None
_SHARING = ("group", "time")


class ColumnError(UserError):
    """The columns that were asked for are not there to be had."""


def _words(role: str) -> str:
    return "second text" if kind_of(role) == "text" else kind_of(role)


def column_list(text: str) -> str | tuple[str, ...]:
    """One column, or several as `fit` takes them: [a,b]."""
    if text.startswith("[") and text.endswith("]"):
        return tuple(part.strip(" '\"") for part in text[1:-1].split(","))
    return text


def requested(text: Columns, features: Columns, **others: str | int | None) -> dict[str, str | int]:
    """Column options by role. The group and the time are last, since they may share a column with any other."""

    def listed(columns: Columns) -> Sequence[str | int]:
        return () if columns is None else (columns,) if isinstance(columns, str | int) else columns

    options = numbered("text", listed(text)) | numbered("feature", listed(features)) | others
    return {
        role: column for role in sorted(options, key=_SHARING.__contains__) if (column := options[role]) is not None
    }


@dataclass
class Roles:
    """The columns of one table. Each `find_` method fills a role that no option has set."""

    table: Table
    request: Request
    columns: dict[str, str] = field(default_factory=dict)  # Role to column.
    flags: list[str] = field(default_factory=list)  # One 0/1 column per label.
    verdict: str | None = None  # The column that says whether an annotator accepted the row's label

    def __post_init__(self) -> None:
        if self.table.fixed:
            for role in self.request.options.keys() - {"text", "label"}:
                raise ColumnError(
                    f"{self.table.where}: this format has no {_words(role)} column. Remove {option(role)}."
                )
            self.columns = dict(zip(("text", "pair" if "text_pair" in self.table.names else "label"), self.table.names))
            return
        options, flags = dict(self.request.options), self.request.flags
        label = options.get("label")
        if isinstance(label, str) and "," in label and not self._matching([key(label)]):
            flags = tuple(str(options.pop("label")).split(","))
        for role, column in options.items():
            try:
                name = self._resolve(role, column)
            except ColumnError:
                if role == "weight" and self.table.split in ("val", "test"):  # Their rows are scored alike.
                    continue
                raise
            # A group or a time may be any column, and a feature one of several texts. Any other double use is a slip.
            also_text = kind_of(role) == "feature" and "text 2" in options and name in headers("text", self.columns)
            if name in self.columns.values() and role not in _SHARING and not also_text:
                raise ColumnError(
                    f"{self.table.where}: {quote(name)} has two roles. Choose another {kind_of(role)} column."
                )
            self.columns[role] = name
        self.flags = list(dict.fromkeys(self._resolve("label", column) for column in flags))

    def _resolve(self, role: str, column: str | int) -> str:
        index, known = names.position(column), self.table.names
        if isinstance(column, str):
            if column in known and f"{column} (2)" not in known:
                return column
            if found := self._only(role, self._matching([key(column)])):
                return found
        if index is not None and 0 <= index < len(known):
            return known[index]
        close = get_close_matches(str(column), known, 1) if index is None else []
        raise ColumnError(
            f"{self._top()}: there is no column {quote(column)}. The columns are {listing(known)}. "
            + (f"Did you mean {quote(close[0])}? " if close else "")
            + f"Set {option(role)} to one of them, or to a position from 0 to {len(known) - 1}."
        )

    def _top(self) -> str:
        return self.table.at(self.table.top)

    def _free(self) -> list[str]:
        taken = {name for role, name in self.columns.items() if role != "group"} | {*self.flags, self.verdict}
        return [name for name in self.table.names if name not in taken]

    def _matching(self, keys: Iterable[str], among: list[str] | None = None) -> list[str]:
        wanted = set(keys)
        return [name for name in (self.table.names if among is None else among) if key(name) in wanted]

    def _only(self, role: str, found: list[str]) -> str | None:
        if len(found) > 1:
            places = ", ".join(f"{quote(name)} (position {self.table.names.index(name)})" for name in found[:12])
            raise UserError(f"{self._top()}: the {kind_of(role)} could be in {places}. Choose with {option(role)}.")
        return found[0] if found else None

    def find(self, role: str, *tiers: Iterable[str]) -> bool:
        """Give `role` to a free column: its hint, or else a name from the first tier that has one."""
        hint = self.request.hints.get(role)
        for keys in ([key(hint)] if hint else [], *tiers):
            if role not in self.columns and (found := self._only(role, self._matching(keys, self._free()))):
                self.columns[role] = found
        return role in self.columns

    def find_trained(self, kind: str) -> list[str]:
        """Give each role of this kind the column that it had in training. Returns the columns that are not here.

        Those keep their roles, and their cells are empty: a JSON row may leave out what it has no value for.
        """
        hints = {role: name for role, name in self.request.hints.items() if kind_of(role) == kind}
        absent = []
        for role, name in hints.items():
            found = None if self.table.fixed else self._only(role, self._matching([key(name)]))
            self.columns[role] = found or name
            if found is None:
                absent.append(name)
        return absent

    def need(self, role: str, extra: str = "") -> None:
        if role in self.columns:
            return
        what = "second text" if role == "pair" else role
        if self.table.fixed:
            raise ColumnError(f"{self.table.where}: this format has no {what}. Use a CSV or JSON Lines file.")
        if role == "text" and not (self.request.pairs or self.request.plain):
            extra += " If each row has a pair of texts, name the second with --data.pair_column."
        if self.table.headed:
            raise UserError(
                f"{self._top()}: found no {what} column among {listing(self.table.names)}. "
                f"Name it with --data.{role}_column.{extra}"
            )
        second = role if role != "text" else "pair" if self.request.pairs else "" if self.request.plain else "label"
        example = "--data.text_column 0" + (f" --data.{second}_column 1" if second else "")
        raise UserError(
            f"{self._top()}: found no {what} column. The first row is {listing(self.table.sample[0][1].values())}. "
            f"If that is a header, name the column with --data.{role}_column NAME; if the file has no header, "
            f"give positions from 0, as in {example}.{extra}"
        )

    def find_pair(self, required: bool) -> bool:
        """Look for two columns whose names go together; when a pair is `required`, for either on its own."""
        if required:
            self.find("text")
            self.find("pair")
        free = {key(name) for name in self._free()}
        text, pair = (key(self.columns[role]) if role in self.columns else None for role in ("text", "pair"))
        questions = [(question, answer) for question in names.QUESTION for answer in names.ANSWER]
        for first, second in (*names.PAIRS, *questions):
            if (first == text or (not text and first in free)) and (second == pair or (not pair and second in free)):
                return self.find("text", [first]) and self.find("pair", [second])
        if not (text or pair):
            self._find_twins()
        if required or pair:
            self.find("text", [first for first, _ in names.PAIRS], names.QUESTION, *names.TEXT)
            self.find("pair", [second for _, second in names.PAIRS], names.ANSWER)
        return "pair" in self.columns

    def _find_twins(self) -> None:
        """Columns such as `product_a` and `product_b` are the pair, if no other could be a text."""
        texts = [
            name
            for name in self._free()
            if names.kind(name) not in ("label", "id") and "id" not in names.words_in(name) and self._has_words(name)
        ]
        if len(texts) == 2 and names.are_twins(*texts):
            self.columns |= zip(("text", "pair"), sorted(texts, key=names.key))

    def _has_words(self, name: str) -> bool:
        cells = (cell for cell in self.table.values(name) if not names.split_named(cell))
        return any(letter.isalpha() for cell in cells for letter in cell) and not self._is_flag(name)

    def find_text(self, extra: str = "") -> None:
        if not self.find("text", *names.TEXT, [first for first, _ in names.PAIRS]) and self.table.headed:
            rest = [name for name in self._free() if not names.kind(name) and name not in self.columns.values()]
            if len(rest) == 1 and not self._is_flag(rest[0]):
                self.columns["text"] = rest[0]
        self.need("text", extra)

    def find_label(self, known: Iterable[str] = ()) -> bool:
        """A usual name, or else the columns that hold only 0 and 1. `known` are a trained run's labels."""
        if self.flags or self.find("label") or (self.table.payload and self._find_nested_label(annotated=True)):
            return True
        if self.find("label", *names.LABEL[:2], ["accept"] if self.verdict else []):
            return True
        flags = [name for name in self._free() if self.table.headed and not names.kind(name) and self._is_flag(name)]
        if self.table.payload:  # What surrounds it is a tool's own bookkeeping.
            flags = [name for name in flags if name in self.table.payload]
        if applies("structured labels", self.request.version):
            flags = [name for name in flags if key(name) not in names.BOOKKEEPING]
        flags = self._matching(map(key, known), flags) or flags
        if len(flags) < 2 and self.find("label", *names.LABEL[2:]):
            return True
        if len(flags) == 1:
            self.columns["label"] = flags[0]
        else:
            self.flags = flags
        return (
            bool(flags)
            or self.find("label", names.SCORE, names.CHOSEN)
            or self._find_nested_label(annotated=True)
            or self._find_nested_label(annotated=False)
        )

    def _find_nested_label(self, annotated: bool) -> bool:
        fields = nested.label_fields(self.table, annotated)
        if len(fields) > 1:
            raise UserError(f"{self._top()}: the label could be in {listing(fields)}. Choose with --data.label_column.")
        nested.add_columns(self.table, fields)
        self.columns.update(zip(["label"], fields))
        return bool(fields)

    def find_verdict(self) -> None:
        for name in self._matching(["answer"], self._free()):
            if set() < set(map(key, self.table.values(name))) <= set(names.VERDICTS):
                self.verdict = name

    def find_by_content(self) -> None:
        """Of two columns with no names, the label is the one whose values are both fewer and shorter."""
        values = {name: self.table.values(name) for name in self.table.names}
        if len(values) == 2 and all(values.values()):
            length = {name: sum(map(len, found)) / len(found) for name, found in values.items()}
            label, text = sorted(length, key=length.__getitem__)
            if len(values[label]) < len(values[text]):
                self.columns |= {"text": text, "label": label}

    def hidden_in(self, other: Table) -> bool:
        """Whether `other` is a held-out split of the same data with its labels taken off, as in a competition."""
        if self.table.split != "train" or other.split not in ("val", "test") or other.headed != self.table.headed:
            return False
        columns = self.flags or [self.columns["label"]]
        seen = {value for name in columns for value in self.table.values(name)}
        if other.headed:
            rest = {key(name) for name in self.table.names if name not in columns}
            unexplained = [name for name in other.names if key(name) not in rest]
            present = set(map(key, other.names))
            alike = key(self.columns["text"]) in present and present.isdisjoint(map(key, columns))
        else:
            unexplained, alike = other.names, len(other.names) < len(self.table.names)
        # A column under another name may still be the labels, which is for the user to say.
        suspects = [name for name in unexplained if names.kind(name) == "label" or set() < other.values(name) <= seen]
        return alike and not suspects

    def find_split(self, numbered: bool) -> None:
        """With `numbered`, a column called "split" may hold 0, 1 and 2 for train, val and test."""
        for name in self._matching(names.SPLIT, self._free()):
            cells = [cell for _, row in self.table.sample if (cell := label_name(row.get(name)))]
            numbers = sum(cell in names.SPLIT_NUMBERS for cell in cells) > 0.9 * len(cells)  # A row may be a total.
            if (numbers and numbered and key(name) == "split") or any(map(names.split_named, set(cells))):
                self.columns.setdefault("split", name)

    def _is_flag(self, name: str) -> bool:
        values = self.table.values(name)
        return bool(values) and all(truth(value) is not None for value in values)

    def pair_kind(self) -> str | None:
        """The task, if the names of the two texts say which it is."""
        text, pair = key(self.columns["text"]), key(self.columns["pair"])
        if text in names.QUESTION and pair in names.ANSWER:
            return "qa"
        return "nli" if (text, pair) in names.PAIRS and text != "text" else None

    def describe(self) -> str:
        parts = []
        for kind in ("text", "pair", "label", "feature", "weight", "group", "time", "split"):
            if found := [name for name in headers(kind, self.columns) if name in self.table.names]:
                shown = " and ".join(map(quote, found) if self.table.headed else found)
                what = "features" if kind == "feature" and len(found) > 1 else kind
                parts.append(f"{what} from {'columns' if len(found) > 1 else 'column'} {shown}")
        parts += [f"labels from the 0/1 columns {listing(self.flags)}"] if self.flags else []
        parts += [f"verdicts on the labels from column {quote(self.verdict)}"] if self.verdict else []
        unused = [name for name in self._free() if name not in self.columns.values()]
        return ", ".join(parts) + (f" (not used: {listing(unused)})" if unused and self.table.headed else "")
