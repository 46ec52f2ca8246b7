"""The three ways to choose rows to hold out: by a seeded shuffle, by a hash of their content, or by their time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.copies import Keys, group_numbers, row_keys
from lightning_text.data.corpus import text_columns
from lightning_text.errors import UserError
from lightning_text.text.roles import of_kind

_FEW_LABELS = 5  # With no more than these, a split that lacks a label gives a misleading score.
_FEW_TEXTS = 100


class Units:
    """The things that move between splits (rows, sets of copies, or whole groups), in order, each in one stratum."""

    def __init__(self, table: pa.Table, task: str, of_row: np.ndarray) -> None:
        """`of_row` has the number of each row's unit."""
        self.task, self.of_row, self.count = task, of_row, int(of_row.max(initial=-1)) + 1
        self.size = np.ones(self.count) if task == "qa" else np.bincount(self.of_row, minlength=self.count)

        units, labels = np.unique(np.stack(self._labels(table)), axis=1)
        self.labelled = units, labels
        self.frequency = np.bincount(labels)
        self.stratum = np.full(self.count, -1)
        commonest_first = np.lexsort((labels, -self.frequency[labels]))
        self.stratum[units[commonest_first]] = labels[commonest_first]  # The rarest label is written last.
        self.last_of_label = np.zeros(len(self.frequency), dtype=np.int64)
        np.maximum.at(self.last_of_label, labels, units)

    def _labels(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Parallel arrays: a unit, and a label that it has."""
        if "label" not in table.column_names:
            return self.of_row, np.zeros_like(self.of_row)
        label = table["label"].combine_chunks()
        if pa.types.is_floating(label.type):  # Bands of scores stand in for classes.
            scores, bands = label.to_numpy(), min(max(len(label) // 10, 1), 10)
            return self.of_row, np.sort(scores).searchsorted(scores) * bands // len(scores)
        if not pa.types.is_integer(label.type):
            return self.of_row[pc.list_parent_indices(label).to_numpy()], label.flatten().to_numpy()
        if self.task == "qa":  # Only "has a correct answer" counts.
            answered = self.of_row[label.to_numpy() == 1]
            return answered, np.zeros_like(answered)
        return self.of_row, label.to_numpy()

    def carve(self, split: str, share: float) -> np.ndarray:
        """Which rows to hold out as this split, given its share of them."""
        raise NotImplementedError

    def fold(self, folds: int, fold: int, flag: str = "--data.folds") -> np.ndarray:
        """Which rows are in `fold`. A unit that alone has some label is in none."""
        free = np.setdiff1d(np.arange(self.count), self.last_of_label[self.frequency == 1])
        if len(free) < folds:
            raise UserError(
                f"{flag} {folds} is too many: only {len(free)} rows or groups can be held out. Use fewer folds."
            )
        return np.isin(self.of_row, free[np.argsort(self.stratum[free], kind="stable")][fold::folds])


class Shuffled(Units):
    """Exact, stratified shares of fixed data. Any change to the rows gives other splits."""

    def __init__(self, table: pa.Table, task: str, seed: int) -> None:
        unit = group_numbers(table)
        # RandomState's stream is frozen, so a split survives a numpy upgrade.
        super().__init__(table, task, np.random.RandomState(seed % 2**32).permutation(unit.max(initial=-1) + 1)[unit])

    def carve(self, split: str, share: float) -> np.ndarray:
        """Every label keeps at least one unit behind."""
        wanted = share * self.size.sum()
        kept = [*self.last_of_label[self.frequency > 0]] or [self.count - 1]
        free = np.setdiff1d(np.arange(self.count), kept)
        if not len(free):
            return np.zeros(len(self.of_row), dtype=bool)
        fits = self.size <= max(wanted, self.size[free].min())  # A group larger than the whole split stays behind.
        free = free[fits[free]]
        # Units are laid evenly along [0, 1] within each stratum, so any prefix by position is stratified.
        position = np.zeros(self.count)
        order = np.flatnonzero(fits)[np.argsort(self.stratum[fits], kind="stable")]
        for members in np.split(order, np.flatnonzero(np.diff(self.stratum[order])) + 1):
            size = self.size[members]
            position[members] = (size.cumsum() - size / 2) / size.sum()
        if self.task == "qa":  # A held-out split needs a question that can be scored.
            position[free[self.stratum[free] == 0][:1]] = -1
        free = free[np.argsort(position[free], kind="stable")]
        return np.isin(self.of_row, free[: np.abs(self.size[free].cumsum() - wanted).argmin() + 1])


class Hashed(Units):
    """A hash puts each unit between 0 and 1, whatever the other rows are. Test is the low end, and val the high.

    So a row keeps its split when a file grows or is reordered, and its copies share it.
    """

    def __init__(self, table: pa.Table, task: str, seed: int, fractions: dict[str, float]) -> None:
        places, of_row = np.unique(_spread(_unit_keys(table, task), seed), return_inverse=True)
        super().__init__(table, task, of_row)
        self.places, self.fractions = places / 2.0**64, fractions

    def carve(self, split: str, share: float) -> np.ndarray:
        """Small data bends the rule: no split is empty, train keeps every label, and a very large unit stays in it."""
        distance = self.places if split == "test" else 1 - self.places
        fits = self.size <= max(share * self.size.sum(), self.size.min())
        held = fits & (distance < self.fractions[split])
        units, labels = self.labelled
        few_labels = len(self.frequency) <= _FEW_LABELS  # For QA the one label is "has a correct answer".
        behind = 2 if few_labels and split == "test" and self.fractions["val"] else 1  # For train, and for val
        for label in np.flatnonzero(np.bincount(labels, ~held[units]) < behind):
            members = units[labels == label]
            held[members[np.lexsort((distance[members], ~held[members]))[-behind:]]] = False
        if held.all():
            held[distance.argmax()] = False

        def hold_one_of(members: np.ndarray) -> None:
            if not held[members].any():
                last_in_train = units[np.bincount(labels, ~held[units])[labels] - ~held[units] < 1]
                free = np.setdiff1d(members, last_in_train) if np.count_nonzero(~held) > 1 else members[:0]
                held[free[np.lexsort((distance[free], ~fits[free]))[:1]]] = True

        if few_labels:
            for label in np.flatnonzero((self.frequency * share >= 0.75) | (self.task == "qa")):
                hold_one_of(units[labels == label])
        hold_one_of(np.arange(self.count))
        return held[self.of_row]


class Timed(Units):
    """The latest rows are held out. Rows of one time stay together, and a group goes by its latest row."""

    def __init__(self, table: pa.Table, task: str) -> None:
        group, times = group_numbers(table), table["time"].to_numpy()
        latest = np.full(group.max(initial=-1) + 1, -np.inf)
        np.maximum.at(latest, group, times)
        super().__init__(table, task, np.unique(latest, return_inverse=True)[1][group])

    def carve(self, split: str, share: float) -> np.ndarray:
        later = np.bincount(self.of_row)[::-1].cumsum()[:-1]  # The earliest time always stays in train.
        taken = np.abs(later - share * len(self.of_row)).argmin() + 1 if len(later) else 0
        return self.of_row >= self.count - taken


def content_keys(table: pa.Table) -> Keys:
    """Equal for rows that must not be on both sides of a split. A pair is a copy of itself reversed."""
    keys = np.sum([row_keys(table, [column]) for column in text_columns(table)], 0)
    features = of_kind("feature", table.column_names)
    if features and len(np.unique(keys)) < min(_FEW_TEXTS, len(table) / 2):  # The texts are only a category.
        return keys + row_keys(table, features, str.encode)
    return keys


def _unit_keys(table: pa.Table, task: str) -> Keys:
    if "group" not in table.column_names:
        return content_keys(table)
    if task == "qa":  # By the question's text, since one question may have two ids, and ids change with the export.
        group, keys = group_numbers(table), row_keys(table, ["text"])
        lowest = np.full(group.max() + 1, keys.max())
        np.minimum.at(lowest, group, keys)
        return lowest[group]
    return row_keys(pa.table({"text": pc.coalesce(table["group"], table["text"])}), form=str.encode)


def _spread(keys: Keys, seed: int) -> np.ndarray:
    """Other hashes for each seed, by the finaliser of SplitMix64."""
    mixed = keys.view(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint64(factor)
    return mixed ^ (mixed >> 31)
