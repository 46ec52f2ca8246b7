"""A table's other columns as numbers that a model can read beside the text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lightning_text.text.numbers import is_code, is_missing, is_number, read_number, why_not_a_number

MOST_CATEGORIES = 500
_FEW_VALUES, _PIECES = 32, 16
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class TextWithFeatures(str):
    """A row's text that carries the row's feature cells, so that they follow it through queues, chunks and batches."""

    cells: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, cells: Iterable[str]) -> str:
        if not (kept := tuple(cells)):
            return text
        carrier = cls(text)
        carrier.cells = kept
        return carrier


@dataclass(frozen=True)
class Feature:
    """One column, as the training split showed it.

    A category is one-hot. A number is a ramp from 0 to 1 between each two `knots` (Gorishniy et al. 2022), which no
    outlier can push further, and then a flag for a missing one. All is centred: what is unknown is an average row.
    """

    name: str
    categories: list[str]  # Case-folded. "" is one if some training rows have no value.
    knots: list[float]  # Empty for a column of categories
    means: list[float]
    # "." or ",", or "" if training showed neither. None in models stored without one, whose input files each decide.
    decimal_mark: str | None = field(default=None, compare=False)

    @classmethod
    def fit(cls, name: str, counts: Mapping[str, int], categorical: bool = False) -> "Feature":
        """`counts` says how many training rows have each cell."""
        if categorical or not _are_numbers(counts):
            folded: Counter[str] = Counter()
            for cell, rows in counts.items():
                folded[_folded(cell)] += rows
            common = sorted((cell for cell in folded if folded[cell] > 1), key=lambda cell: (-folded[cell], cell))
            kept, total = common[:MOST_CATEGORIES], sum(folded.values())
            return cls(name, kept, [], [folded[cell] / total for cell in kept])
        numbers = sorted((number, rows) for cell, rows in counts.items() if (number := read_number(cell)) is not None)
        values, weights = np.array(numbers or [(0, 1)], dtype=np.float64).T
        knots = np.unique(values)
        if len(knots) > _FEW_VALUES:  # With a knot at each of a few values, numbers that are codes work as categories.
            knots = np.unique(
                np.quantile(values, np.linspace(0, 1, _PIECES + 1), weights=weights, method="inverted_cdf")
            )
        raw = cls(name, [], knots.tolist(), [0.0] * len(knots))
        return replace(raw, means=np.average(raw.expand(values), 0, weights).tolist())

    @property
    def width(self) -> int:
        return len(self.means)

    def describe(self) -> str:
        if self.knots:
            return f"numbers from {self.knots[0]:g} to {self.knots[-1]:g}"
        return f"{self.width:,} {'category' if self.width == 1 else 'categories'}"

    def code(self, cell: str) -> float:
        """The number, or the category's index; NaN for neither. A word in place of a number is a ValueError."""
        lenient = self.decimal_mark is not None  # Stored models keep their answers.
        if not self.knots:
            if (folded := _folded(cell)) in self._index:
                return self._index[folded]
            return self._by_value.get(_value(folded), math.nan) if lenient else math.nan
        if lenient and self.knots == [0, 1]:
            cell = _TRUTHS.get(cell.casefold(), cell)
        if (number := read_number(cell)) is None and not is_missing(cell):
            raise ValueError(why_not_a_number(cell))
        return math.nan if number is None else number

    def expand(self, codes: np.ndarray) -> np.ndarray:
        """[N] codes to [N, width]."""
        column, unknown = codes[:, None], np.isnan(codes)[:, None]
        if not self.knots:
            return np.where(unknown, 0, (column == np.arange(self.width)) - np.array(self.means))
        ramps = np.clip((column - self.knots[:-1]) / np.diff(self.knots), 0, 1)
        return np.hstack([np.where(unknown, 0, ramps - self.means[:-1]), unknown])

    @cached_property
    def _index(self) -> dict[str, int]:
        return {category: index for index, category in enumerate(self.categories)}

    @cached_property
    def _by_value(self) -> dict[str, int]:
        """Without the values that two categories share, such as that of 01 and 1."""
        values = list(map(_value, self.categories))
        uses = Counter(values)
        return {value: index for index, value in enumerate(values) if uses[value] == 1}


def unknown_values(feature: Feature, counts: Mapping[str, int], where: str) -> str | None:
    """A warning, if most cells of a column are categories that the model lacks. `counts` has the rows of each cell."""
    filled = {cell: rows for cell, rows in counts.items() if cell and not feature.knots}
    unknown = [cell for cell in filled if math.isnan(feature.code(cell))]
    rows, total = sum(filled[cell] for cell in unknown), sum(filled.values())
    if total < 5 or 2 * rows <= total or not feature.categories:
        return None
    return (
        f"{where}: {rows:,} of the {total:,} values of {feature.name!r} are unknown to the model, and add nothing. "
        f"They are like {unknown[0][:50]!r}, where training had {feature.categories[0][:50]!r}. "
        "Check the column and how it is written."
    )


def cells_of(text: str, features: Sequence[Feature]) -> tuple[str, ...]:
    """A plain string has every feature missing."""
    return getattr(text, "cells", None) or ("",) * len(features)


def codes_of(texts: Sequence[str], features: Sequence[Feature]) -> np.ndarray:
    """[N, features]"""
    rows = [[feature.code(cell) for feature, cell in zip(features, cells_of(text, features))] for text in texts]
    return np.array(rows, dtype=np.float64).reshape(len(texts), len(features))


def expand(codes: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """[N, features] to [N, the sum of their widths]."""
    return np.hstack([feature.expand(column) for feature, column in zip(features, codes.T)], dtype=np.float32)


def _folded(cell: str) -> str:
    """Equal for one category typed in two ways."""
    return unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")


def _value(folded: str) -> str:
    """Equal for what a spreadsheet or a database makes of a category: 01010 and 1010, or true and 1."""
    if number := re.fullmatch(r"0*([0-9]+)(?:\.([0-9]*?)0*)?", folded):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    return _TRUTHS.get(folded, folded)


def _are_numbers(cells: Iterable[str]) -> bool:
    """A few words among many numbers are slips, to be reported."""
    filled = [cell for cell in cells if not is_missing(cell)]
    numbers = [cell for cell in filled if is_number(cell)]
    if not numbers or any(map(is_code, numbers)):
        return False
    return len(numbers) == len(filled) or (len(numbers) > 10 and len(numbers) > 2 * (len(filled) - len(numbers)))
