"""The file of `--data.labels`: each label's name, and perhaps a description."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from lightning_text.errors import UserError
from lightning_text.readers import names
from lightning_text.readers.folders import tables_at
from lightning_text.readers.label_rules import label_name, lookalike
from lightning_text.readers.table import Request, Table, cell_text, listing, quote

_NAME_HEADERS = (*names.LABEL[:3], ("name", "names"))
_DESCRIPTION_HEADERS = (("description", "descriptions", "definition", "meaning"),)
_CODE = regex.compile(r"(label|class|category|topic|cluster|intent|type|group)( ?\d+| [a-z])|[\d ]*|[a-z]|true|false")
_NUMBERED = regex.compile(r"([a-z]{1,3}) ?\d[\d ]*")  # One such name, as in mp3, is a word. A series is not.


class ListedLabel(NamedTuple):
    name: str
    description: str
    file: str
    row: int
    line: int
    words: str = ""

    @property
    def texts(self) -> list[str]:
        """What says something about the label's meaning."""
        return list(dict.fromkeys(filter(None, [self.words, self.description])))


def names_in_words(labels: Sequence[str]) -> list[str]:
    """`card_lost` and `CardLost` as plain words; or "" for a name that means nothing, such as 0 or LABEL_3."""
    spaced = [
        regex.sub(r"[_./\s-]+|(?<=\p{Ll}{2})(?=\p{Lu})", " ", name.removeprefix("__label__")).strip() for name in labels
    ]
    plain = [regex.sub(r"[\p{P}+]", "", words.casefold()) for words in spaced]
    stems = [found[1] if (found := _NUMBERED.fullmatch(name)) else None for name in plain]
    series = {stem for stem, uses in Counter(stems).items() if stem and uses > 1}
    return ["" if _CODE.fullmatch(name) or stem in series else words for words, name, stem in zip(spaced, plain, stems)]


def read_label_list(path: str) -> list[ListedLabel]:
    found: dict[str | float, ListedLabel] = {}
    for table in tables_at(path, Request(plain=True, hints={"text": "label"}), []):
        column, described = _columns(table)
        for number, line, row in table.numbered():
            name, description = label_name(row.get(column)), cell_text(row.get(described))
            if not name and description:
                raise UserError(f"{table.at(line)}: this description has no label. Add its name.")
            if earlier := found.get(lookalike(name)):
                raise UserError(f"{table.at(line)}: {quote(name)} repeats line {earlier.line}. List each label once.")
            if name:
                found[lookalike(name)] = ListedLabel(name, description, table.where, number, line)
    if len(found) < 2:
        raise UserError(f"--data.labels {path} must list at least two labels, one a row, under the header 'label'.")
    words = names_in_words([label.name for label in found.values()])
    return [label._replace(words=own) for label, own in zip(found.values(), words)]


def _columns(table: Table) -> tuple[str, str]:
    """Those of the names and of the descriptions. Plain lines are names."""

    def find(tiers: tuple[tuple[str, ...], ...]) -> str:
        return next((name for tier in tiers for name in table.names if names.key(name) in tier), "")

    if column := find(_NAME_HEADERS):
        return column, find(_DESCRIPTION_HEADERS)
    if not table.sample or (len(table.names) == 1 and (table.fixed or not table.headed)):
        return "".join(table.names), ""
    raise UserError(
        f"{table.where}: found no 'label' column among {listing(table.names)}. "
        "Start the file of --data.labels with the header: label,description"
    )
