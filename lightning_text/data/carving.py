"""Carve validation and test splits, cross-validation folds, or a smaller sample out of a corpus."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.catalogue import NAMES
from lightning_text.data.corpus import SPLITS, Corpus, Source, join_places, part_places
from lightning_text.data.spilling import rows_where
from lightning_text.data.units import Hashed, Shuffled, Timed, Units, content_keys
from lightning_text.errors import UserError
from lightning_text.readers.table import count
from lightning_text.store.files import digest
from lightning_text.store.migrations import applies


def check_options(source: Source) -> None:
    if not 0 <= source.val_fraction < 1:
        raise UserError(f"--data.val_fraction must be at least 0 and below 1, not {source.val_fraction}.")
    if not 0 <= source.test_fraction < 1:
        raise UserError(f"--data.test_fraction must be at least 0 and below 1, not {source.test_fraction}.")
    if source.split_seed < 0:
        raise UserError(f"--data.split_seed must be 0 or more, not {source.split_seed}.")
    if source.time_format is not None and source.time_column is None:
        raise UserError("--data.time_format needs --data.time_column.")
    if source.time_column is not None and (source.folds or source.val_folds):
        raise UserError("--data.time_column cannot go with folds, which would train on the future. Leave one out.")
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


def sample(table: pa.Table, task: str, rows: int, seed: int) -> np.ndarray:
    """Which rows are in a sample of about this many. It has every label, and keeps groups whole."""
    return ~Shuffled(table, task, seed).carve("test", (len(table) - rows) / len(table))


def _by_content(source: Source) -> bool:
    """Built-in data never changes, and its shuffled splits are those of every published result."""
    return source.dataset not in NAMES and applies("splits by content", source.version)


def _units(table: pa.Table, task: str, source: Source) -> Units:
    if "time" in table.column_names:
        return Timed(table, task)
    if not _by_content(source):
        return Shuffled(table, task, source.split_seed)
    return Hashed(table, task, source.split_seed, {"test": source.test_fraction, "val": source.val_fraction})


def _hold_out(
    table: pa.Table, corpus: Corpus, split: str, rows: float, source: Source, notes: list[str]
) -> tuple[pa.Table, pa.Table]:
    units = _units(table, corpus.task, source)
    held = units.carve(split, rows / len(table))
    if not held.any() and isinstance(units, Hashed):  # Toy data, such as one text for each label, repeated
        held = Shuffled(table, corpus.task, source.split_seed).carve(split, rows / len(table))
        notes.append(f"Train needs every different text, so {split} repeats them and says nothing about new text.")
    if held.any():
        return rows_where(table, ~held), rows_where(table, held)
    if "time" in table.column_names:
        raise UserError(
            f"{corpus.name} has too few different times to carve a {split} split. Check --data.time_column."
        )
    unit = "questions" if corpus.task == "qa" else "groups" if "group" in table.column_names else "rows"
    raise UserError(
        f"{corpus.name} has too few {unit} to carve a {split} split while every label stays in train. "
        f"Add more {unit}, or supply your own {split} split."
    )


def _without_copies(splits: dict[str, pa.Table], carved: list[str], notes: list[str]) -> dict[str, pa.Table]:
    """Where groups or times decide the splits, copies can land apart. They are then scored in no carved split."""
    names, splits = [name for name in SPLITS if name in splits], dict(splits)
    pooled = content_keys(pa.concat_tables([splits[name] for name in names], promote_options="default"))
    starts = np.cumsum([0, *(len(splits[name]) for name in names)])
    for name, start, end in zip(names, starts, starts[1:]):
        if name in carved and (copied := np.isin(pooled[start:end], pooled[:start])).any():
            if copied.all():
                raise UserError(
                    f"Every row of the {name} split is a copy of an earlier one. Add rows with other texts."
                )
            splits[name] = rows_where(splits[name], ~copied)
            notes.append(
                f"Left {count(int(copied.sum()), 'row')} out of {name}, as an earlier split has the same text."
            )
    return splits


def complete(corpus: Corpus, source: Source) -> Corpus:
    """Add the splits that `corpus` lacks, and say how in its protocol."""
    splits = {name: table for name, table in join_places(corpus).items() if len(table)}
    steps, notes, timed = [], list(corpus.notes), source.time_column is not None
    if source.folds and splits:
        pooled = pa.concat_tables(splits.values(), promote_options="default")
        held = _units(pooled, corpus.task, source).fold(source.folds, source.fold)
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
        splits["train"], splits[name] = _hold_out(splits["train"], corpus, name, fraction * rows, source, notes)
        steps.append(f"{name} is {'the latest ' * timed}{fraction * 100:g}% carved from train")
    if source.val_folds:
        pooled = pa.concat_tables([splits[name] for name in SPLITS[:2] if name in splits], promote_options="default")
        held = _units(pooled, corpus.task, source).fold(source.val_folds, source.fold, "--data.val_folds")
        splits |= {"train": rows_where(pooled, ~held), "val": rows_where(pooled, held)}
        steps.append(f"val is fold {source.fold} of {source.val_folds}")
    if steps and not timed:
        steps[-1] += f" ({'by content, ' * _by_content(source)}split seed {source.split_seed})"
    grouped = "group" in splits["train"].column_names and _by_content(source)
    if steps and (timed or grouped) and corpus.task != "qa":
        carved = [*missing, *(["test"] if source.folds else []), *(["val"] if source.val_folds else [])]
        splits = _without_copies(splits, carved, notes)
    if timed:
        if not steps:
            notes.append("No split had to be carved, so --data.time_column has no effect.")
        splits = {name: table.drop_columns("time") for name, table in splits.items()}
    if "val" not in splits:
        steps.append("no val split")
    if "weight" in splits["train"].column_names and not pc.max(splits["train"]["weight"]).as_py():
        raise UserError(f"Every training row of {corpus.name} has the weight 0. Check --data.weight_column.")
    if corpus.task == "regression" and np.ptp(splits["train"]["label"].to_numpy().astype(np.float32)) == 0:
        raise UserError(f"Every training row of {corpus.name} has the same score. Check --data.label_column.")
    protocol = "; ".join(filter(None, [corpus.protocol, *steps])) or "the data's own splits"
    splits = {name: splits[name] for name in SPLITS if name in splits}
    return part_places(replace(corpus, splits=splits, protocol=protocol, notes=notes))


def sampled(corpus: Corpus, source: Source) -> Corpus:
    """With no split longer than the source allows. Its validation and test rows do not depend on the size of train."""
    limits = {"train": source.max_train_rows, "val": source.max_held_out_rows, "test": source.max_held_out_rows}
    cut = {name: most for name, table in corpus.splits.items() if (most := limits[name]) and len(table) > most}
    if not cut:
        return corpus
    splits, notes = join_places(corpus), list(corpus.notes)
    for name, most in cut.items():
        whole = splits[name]
        kept = sample(whole, corpus.task, most, source.split_seed)
        if name == "train":
            kept[len(kept) - corpus.name_rows :] = True
        splits[name] = rows_where(whole, kept)
        notes.append(f"The {name} split is a sample: {len(splits[name]):,} of its {len(whole):,} rows.")
    steps = ", ".join(f"{name} sampled to {most:,} rows" for name, most in cut.items())
    smaller = replace(corpus, splits=splits, notes=notes, partial=list(dict.fromkeys([*corpus.partial, *cut])))
    smaller.protocol += f"; {steps}"
    smaller.fingerprint = digest(corpus.fingerprint, cut, source.split_seed)
    return part_places(smaller)
