"""Carve validation and test splits, or cross-validation folds, out of a corpus."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import SPLITS, Corpus, Source, join_places, part_places
from lightning_text.data.spilling import rows_where
from lightning_text.errors import UserError


def check_options(source: Source) -> None:
    if not 0 <= source.val_fraction < 1:
        raise UserError(f"--data.val_fraction must be at least 0 and below 1, not {source.val_fraction}.")
    if not 0 <= source.test_fraction < 1:
        raise UserError(f"--data.test_fraction must be at least 0 and below 1, not {source.test_fraction}.")
    if source.split_seed < 0:
        raise UserError(f"--data.split_seed must be 0 or more, not {source.split_seed}.")
    if source.val_folds is not None and (source.folds is not None or not source.val_fraction):
        raise UserError("--data.val_folds cannot go with --data.folds or with --data.val_fraction 0. Leave one out.")
    flag, folds = ("--data.folds", source.folds) if source.val_folds is None else ("--data.val_folds", source.val_folds)
    if folds is None:
        if source.fold:
            raise UserError("--data.fold picks one of --data.folds, which is not set. Add, say, --data.folds 10.")
    elif folds < 2:
        raise UserError(f"{flag} must be at least 2, not {folds}.")
    elif not 0 <= source.fold < folds:
        raise UserError(f"--data.fold must be from 0 to {folds - 1}, not {source.fold}.")
    elif source.phrases:
        raise UserError(f"--data.phrases cannot be used with {flag}: phrases of held-out sentences would be in train.")


class _Units:
    """The things that move between splits (rows, or whole groups), shuffled, each in one stratum."""

    def __init__(self, table: pa.Table, task: str, seed: int) -> None:
        self.task = task
        unit = np.arange(len(table))
        if "group" in table.column_names:
            codes = table["group"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
            unit = np.unique(np.where(codes < 0, -1 - unit, codes), return_inverse=True)[1]
        self.count = int(unit.max(initial=-1)) + 1
        # RandomState's stream is frozen, so a split survives a numpy upgrade.
        self.of_row = np.random.RandomState(seed % 2**32).permutation(self.count)[unit]
        self.size = np.ones(self.count) if task == "qa" else np.bincount(self.of_row, minlength=self.count)

        units, labels = np.unique(np.stack(self._labels(table)), axis=1)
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

    def carve(self, rows_wanted: float) -> np.ndarray:
        """Which rows to hold out. Every label keeps at least one unit behind."""
        wanted = rows_wanted / len(self.of_row) * self.size.sum()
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

    def fold(self, folds: int, fold: int, flag: str = "--data.folds") -> np.ndarray:
        """Which rows are in `fold`. A unit that alone has some label is in none."""
        free = np.setdiff1d(np.arange(self.count), self.last_of_label[self.frequency == 1])
        if len(free) < folds:
            raise UserError(
                f"{flag} {folds} is too many: only {len(free)} rows or groups can be held out. Use fewer folds."
            )
        return np.isin(self.of_row, free[np.argsort(self.stratum[free], kind="stable")][fold::folds])


def sample(table: pa.Table, task: str, rows: int, seed: int) -> np.ndarray:
    """Which rows are in a sample of about this many. It has every label, and keeps groups whole."""
    return ~_Units(table, task, seed).carve(len(table) - rows)


def _hold_out(table: pa.Table, corpus: Corpus, split: str, rows: float, seed: int) -> tuple[pa.Table, pa.Table]:
    held = _Units(table, corpus.task, seed).carve(rows)
    if not held.any():
        unit = "questions" if corpus.task == "qa" else "groups" if "group" in table.column_names else "rows"
        raise UserError(
            f"{corpus.name} has too few {unit} to carve a {split} split while every label stays in train. "
            f"Add more {unit}, or supply your own {split} split."
        )
    return rows_where(table, ~held), rows_where(table, held)


def complete(corpus: Corpus, source: Source) -> Corpus:
    """Add the splits that `corpus` lacks, and say how in its protocol."""
    splits = {name: table for name, table in join_places(corpus).items() if len(table)}
    steps, notes = [], list(corpus.notes)
    if source.folds and splits:
        pooled = pa.concat_tables(splits.values(), promote_options="default")
        held = _Units(pooled, corpus.task, source.split_seed).fold(source.folds, source.fold)
        steps.append(f"{'splits pooled, then ' if len(splits) > 1 else ''}test is one of {source.folds} folds")
        notes.append(f"Test is fold {source.fold} of folds 0 to {source.folds - 1}.")
        splits = {"train": rows_where(pooled, ~held), "test": rows_where(pooled, held)}
    if "train" not in splits:
        raise UserError(f"{corpus.name} has no training rows, only: {', '.join(splits) or 'none'}. Add a train split.")
    if not source.val_fraction and "val" in splits:
        notes.append(f"--data.val_fraction is 0, so the {len(splits['val']):,} validation rows are trained on too.")
        splits["train"] = pa.concat_tables([splits["train"], splits.pop("val")], promote_options="default")

    fractions = {"test": source.test_fraction, "val": 0 if source.val_folds else source.val_fraction}
    missing = {name: fraction for name, fraction in fractions.items() if fraction and name not in splits}
    if sum(missing.values()) >= 1:
        raise UserError("--data.val_fraction and --data.test_fraction leave nothing to train on. Lower them.")
    rows = len(splits["train"])
    for name, fraction in missing.items():
        splits["train"], splits[name] = _hold_out(splits["train"], corpus, name, fraction * rows, source.split_seed)
        steps.append(f"{name} is {fraction * 100:g}% carved from train")
    if source.val_folds:
        pooled = pa.concat_tables([splits[name] for name in SPLITS[:2] if name in splits], promote_options="default")
        held = _Units(pooled, corpus.task, source.split_seed).fold(source.val_folds, source.fold, "--data.val_folds")
        splits |= {"train": rows_where(pooled, ~held), "val": rows_where(pooled, held)}
        steps.append(f"val is fold {source.fold} of {source.val_folds}")
    if steps:
        steps[-1] += f" (split seed {source.split_seed})"
    steps += ["no val split"] * ("val" not in splits)
    if "weight" in splits["train"].column_names and not pc.max(splits["train"]["weight"]).as_py():
        raise UserError(f"Every training row of {corpus.name} has the weight 0. Check --data.weight_column.")
    if corpus.task == "regression" and np.ptp(splits["train"]["label"].to_numpy().astype(np.float32)) == 0:
        raise UserError(f"Every training row of {corpus.name} has the same score. Check --data.label_column.")
    protocol = "; ".join(filter(None, [corpus.protocol, *steps])) or "the data's own splits"
    splits = {name: splits[name] for name in SPLITS if name in splits}
    return part_places(replace(corpus, splits=splits, protocol=protocol, notes=notes))
