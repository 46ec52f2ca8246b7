"""Label cells that are not labels: suggestions that an annotator rejected, and placeholders for withheld labels."""

import pyarrow as pa

from lightning_text.data.from_files.label_cells import REJECTED, LabelCells
from lightning_text.readers.label_rules import Cell
from lightning_text.readers.table import count, quote
from lightning_text.store.migrations import applies
from lightning_text.text.numbers import is_missing

_PLACEHOLDERS = ("-1", "-100", "unknown", "unlabeled", "unlabelled", "hidden")


def without_non_labels(splits: dict[str, pa.Table], cells: LabelCells) -> dict[str, pa.Table]:
    """Mark those rows as having no label, and leave out a held-out split that has no others."""
    changes, kept = _rejections(cells), dict(splits)
    for split in splits if applies("withheld labels", cells.source.version) else ():
        if withheld := _withheld(split, splits, cells):
            changes |= {cell: None for cell in withheld if cell}
            cells.notes.append(
                f"The {split} labels are withheld: all are {quote(withheld[0] or '')}. Its "
                f"{count(len(kept.pop(split)), 'row')} are left out, and `lt-run predict --input` can label them."
            )
    if not changes:
        return kept
    codes = cells.replace(changes)
    return {
        split: t.set_column(t.column_names.index("label"), "label", codes.take(t["label"])) for split, t in kept.items()
    }


def _rejections(cells: LabelCells) -> dict[Cell, Cell | None]:
    """Where only one label was ever suggested, its rejections are the other class. Otherwise they say too little."""
    rejected = [cell for cell in cells.codes if isinstance(cell, str) and cell.startswith(REJECTED)]
    names = {name.removeprefix(REJECTED) for cell in cells.codes if cell for name in _names(cell)}
    if rejected and len(names) == 1:
        (name,) = names
        other = f"not_{name}"
        if other in (cells.source.labels or [other]):
            cells.notes.append(f"The rows where {quote(name)} was rejected have the label {quote(other)}.")
            return {rejected[0]: other}
    if cells.not_accepted:
        cells.notes.append(f"The labels of {count(cells.not_accepted, 'row')} were not accepted, so they are not used.")
    return dict.fromkeys(rejected)


def _names(cell: Cell) -> tuple[str, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def _withheld(split: str, splits: dict[str, pa.Table], cells: LabelCells) -> list[Cell | None]:
    """The only cell of a held-out split, in a list, if it is a placeholder that train has seldom or never."""
    if split == "train" or "train" not in splits or len(cells.by_split[split]) > 1:
        return []
    (code,) = cells.by_split[split]
    cell = list(cells.codes)[code]
    text = ",".join(_names(cell or ""))
    if not (is_missing(text) or text.lower() in _PLACEHOLDERS) or text in (cells.source.labels or ()):
        return []
    in_train = (splits["train"]["label"].to_numpy() == code).mean()
    # A few rows could all belong to a rare class of that name.
    return [cell] if not in_train or (in_train < 0.05 and len(splits[split]) >= 20) else []
