"""Whether a label cell such as "a,b" is one label or several."""

import re
from dataclasses import dataclass

from lightning_text.data.corpus import Source
from lightning_text.errors import UserError
from lightning_text.readers import label_rules as rules
from lightning_text.readers.label_rules import Cell
from lightning_text.readers.table import listing, quote
from lightning_text.store.migrations import applies
from lightning_text.text.numbers import is_number


@dataclass
class CellSplitter:
    places: dict[Cell | None, str]  # Every distinct cell, and where it first came.
    source: Source
    notes: list[str]
    plural: bool  # The column is called "labels", "tags" or the like.

    @property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.places if cell]

    def vectors(self) -> list[set[str] | None]:
        self.notes.append("Each label cell is read as a 0/1 vector; the labels are its positions.")
        return [{str(n) for n, bit in enumerate(cell) if rules.truth(bit)} if cell else None for cell in self.places]

    def split(self) -> list[set[str] | None]:
        """The labels in each cell, or None where it gives none."""
        whole = {rules.label_name(name) for name in self.source.labels or ()}
        strings = [cell for cell in self.filled if isinstance(cell, str) and cell not in whole]
        if all(isinstance(cell, str) for cell in self.filled) and self._are_decimals(strings):
            return [{rules.label_name(re.sub(",0+$", "", str(cell)))} if cell else None for cell in self.places]
        delimiter = self._delimiter(strings)

        def names(cell: Cell) -> tuple[str, ...]:
            return cell if isinstance(cell, tuple) else rules.split_cell(cell, None if cell in whole else delimiter)

        return [None if cell is None else set(names(cell)) for cell in self.places]

    def _are_decimals(self, cells: list[str]) -> bool:
        """Whether "1,0" is 1.0 with a decimal comma, rather than the labels 1 and 0."""
        commas = [cell for cell in cells if "," in cell]
        if self.source.multilabel or self.source.label_delimiter or not commas:
            return False
        if not all(re.fullmatch(r"-?[0-9]+,0+", cell) for cell in commas):
            return False
        if self.source.multilabel is None and len(commas) < len(cells) and "0,0" not in commas:
            raise UserError(
                f"{self.places[commas[0]]}: {quote(commas[0])} could be one number or two labels. "
                "Set --data.multilabel false or true."
            )
        return True

    def _joined_by_hash(self, cells: list[str]) -> bool:
        """Names have a # in them too, as C# and #news do, so it needs more evidence than other delimiters."""
        joined = [cell for cell in cells if "#" in cell]
        if not joined or not applies("structured labels", self.source.version):
            return False
        if any(rules.are_combinations(cells, other) for other in rules.delimiters_in(cells)):
            return False
        parts = {rules.label_name(part) for cell in joined for part in cell.split("#")}
        return "" not in parts and (rules.are_combinations(cells, "#") or parts <= set(self.source.labels or ()))

    def _delimiter(self, cells: list[str]) -> str | None:
        if self.source.multilabel is False:
            return None
        if self.source.label_delimiter:
            return self.source.label_delimiter.replace("\\t", " ")
        found = ["#"] if self._joined_by_hash(cells) else rules.delimiters_in(cells)
        if not found:
            return None
        example = next(cell for cell in cells if found[-1] in cell)
        place = self.places[example]
        if not (self.source.multilabel or self.plural):
            found = [delimiter for delimiter in found if rules.are_combinations(cells, delimiter)]
        if len(found) > 1:
            raise UserError(
                f"{place}: labels such as {quote(example)} could be separated by any of {listing(found)}. "
                "Choose with --data.label_delimiter, or set --data.multilabel false."
            )
        if found:
            self.notes.append(f"Label cells are split at {quote(found[0])}. --data.multilabel false keeps them whole.")
            if all(map(is_number, cells)):
                self.notes.append(f"If {quote(example)} is one number to predict, use --data.task regression.")
        else:
            self.notes.append(f"{place}: {quote(example)} is read as one label. --data.multilabel true splits it.")
        return found[0] if found else None
