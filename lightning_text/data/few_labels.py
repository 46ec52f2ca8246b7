"""Splits for a project that is only starting: the labels' names as training rows, and rows from `lt-run suggest`."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data import carving, recast
from lightning_text.data.copies import row_keys
from lightning_text.data.corpus import SPLITS, SUGGESTED, TOO_FEW_ROWS, Corpus, Source, join_places, part_places
from lightning_text.errors import UserError
from lightning_text.readers.label_list import ListedLabel, read_label_list
from lightning_text.readers.label_rules import ordered
from lightning_text.readers.names import position
from lightning_text.readers.table import count, listing, quote
from lightning_text.text.roles import of_kind


def names_only(source: Source) -> Corpus:
    """A corpus with no rows yet, for when the list of labels is all that there is."""
    if source.labels is not None:
        raise UserError("This run had no labelled rows, so there is nothing to score. Name some with --data.dataset.")
    empty = pa.schema({"text": pa.large_string(), "label": pa.int32()}).empty_table()
    column = source.text_column  # It can only be that of the unlabelled text. Later input is read from it too.
    columns = {"text": column} if isinstance(column, str) and position(column) is None else {}
    return Corpus(Path(source.dataset).stem, "classification", [], {"train": empty}, private=True, columns=columns)


def complete(corpus: Corpus, source: Source) -> Corpus:
    """`carving.complete`, except that suggested rows and the labels' names are only ever trained on."""
    listed = read_label_list(source.label_list) if source.label_list else []
    if listed:
        corpus = _with_listed_labels(corpus, listed, source)
    corpus, suggested = _without_suggested(corpus)
    if not (listed or len(suggested)):
        return carving.complete(corpus, source)
    rows = len(corpus.splits.get("train", ()))
    if rows >= _fewest_to_carve(corpus) or (rows and source.folds):
        corpus = carving.complete(corpus, source)
    else:
        corpus = _uncarved(corpus)
    if len(suggested):
        note = f"Kept {count(len(suggested), 'row')} from `lt-run suggest` out of any score: they are the hard ones."
        corpus = _with_training_rows(corpus, suggested, note)
    return _with_name_rows(corpus, listed) if listed else corpus


def for_scoring(corpus: Corpus) -> Corpus:
    corpus, suggested = _without_suggested(corpus)
    if not any(map(len, corpus.splits.values())):
        raise UserError(
            f"Every row of {corpus.name} was chosen by `lt-run suggest` for being hard, so a score would be too low. "
            "Label a random sample of your text, and score that."
        )
    if len(suggested):
        corpus.notes.append(f"Left out {count(len(suggested), 'row')} that `lt-run suggest` chose for being hard.")
    return recast.for_scoring(corpus)


def unmarked(corpus: Corpus) -> Corpus:
    """With suggested rows as rows like any others."""
    return replace(corpus, splits={name: _without(table, SUGGESTED) for name, table in corpus.splits.items()})


def _without(table: pa.Table, column: str) -> pa.Table:
    return table.drop_columns(column) if column in table.column_names else table


def _without_suggested(corpus: Corpus) -> tuple[Corpus, pa.Table]:
    """The corpus without the suggested rows, their copies and the rest of their groups; and those rows."""
    splits = join_places(corpus)
    if not any(SUGGESTED in table.column_names for table in splits.values()):
        return corpus, pa.table({})
    marked = pa.concat_tables(table.filter(table[SUGGESTED]) for table in splits.values())
    keys, taken = row_keys(marked), []
    for name, table in splits.items():
        moves = table[SUGGESTED].to_numpy()
        if name == "train":  # A held-out split of the user's own keeps its rows, and any overlap gets a warning.
            moves = np.isin(row_keys(table), keys)
            if "group" in table.column_names:
                moves |= pc.is_in(table["group"], marked["group"]).to_numpy()
        table = table.drop_columns(SUGGESTED)
        splits[name] = table.filter(~moves)
        taken.append(table.filter(moves))
    return part_places(replace(corpus, splits=splits)), pa.concat_tables(taken)


def _fewest_to_carve(corpus: Corpus) -> int:
    """A tenth of fewer rows would give a score that means nothing."""
    return max(100, 3 * len(corpus.labels))


def _uncarved(corpus: Corpus) -> Corpus:
    splits = join_places(corpus)
    splits.setdefault("train", next(iter(splits.values()))[:0])
    splits = {name: splits[name] for name in SPLITS if name == "train" or len(splits.get(name, ()))}
    splits = {name: _without(table, "time") for name, table in splits.items()}
    protocol = "; ".join(filter(None, [corpus.protocol, TOO_FEW_ROWS]))
    notes = list(corpus.notes)
    if len(splits) == 1:
        least = _fewest_to_carve(corpus)
        notes.append(f"No rows are held out, so there will be no score. That needs {least:,} rows labelled at random.")
    return part_places(replace(corpus, splits=splits, protocol=protocol, notes=notes))


def _with_training_rows(corpus: Corpus, rows: pa.Table, note: str) -> Corpus:
    splits = join_places(corpus)
    train = splits["train"]
    splits["train"] = pa.concat_tables([train, rows.select(train.column_names).cast(train.schema)])
    return part_places(replace(corpus, splits=splits, notes=[*corpus.notes, note]))


def _with_listed_labels(corpus: Corpus, listed: list[ListedLabel], source: Source) -> Corpus:
    if corpus.task != "classification" or source.task not in (None, "classification", "text"):
        raise UserError("--data.labels is for classifying single texts. Remove it, or use --data.task classification.")
    if source.multilabel and not corpus.labels:
        raise UserError("Names alone cannot teach how many labels a text has. Add rows, or remove --data.multilabel.")
    names = ordered((label.name for label in listed), corpus.multilabel)
    if unknown := [label for label in corpus.labels if label not in names]:
        close = get_close_matches(unknown[0].lower(), names, 1)
        raise UserError(
            f"{corpus.name} has labels that {source.label_list} does not list: {listing(unknown)}. "
            + (f"Is {quote(unknown[0])} meant to be {quote(close[0])}? " if close else "")
            + "Correct those rows, or add the labels to the list."
        )
    if unlearnable := [label.name for label in listed if not label.texts and label.name not in corpus.labels]:
        raise UserError(
            f"{source.label_list}: nothing can be learnt about {listing(unlearnable)} from the name alone. "
            "Fill in a 'description' column, or add labelled rows."
        )
    return recast.with_labels(corpus, names)


def _with_name_rows(corpus: Corpus, listed: list[ListedLabel]) -> Corpus:
    """Train ends with a row for each name that means something, and one for each description."""
    train, rows = join_places(corpus)["train"], []
    usual: dict[str, object] = dict.fromkeys(of_kind("feature", train.column_names), "")
    if "weight" in train.column_names:
        usual["weight"] = pc.mean(train["weight"]).as_py()
    for label in listed:
        number = corpus.labels.index(label.name)
        own = label._asdict() | {"label": [number] if corpus.multilabel else number, "group": f"\0label {number}"}
        rows += [usual | own | {"text": text} for text in label.texts]
    note = f"The labels' names and descriptions are {len(rows):,} of the training rows."
    if codes := [label.name for label in listed if not label.texts]:
        note += f" These names mean nothing, and are left out: {listing(codes)}."
    words = {label.name: next(iter(label.texts), label.name) for label in listed}
    corpus = replace(corpus, name_rows=len(rows), label_words=[words[name] for name in corpus.labels])
    return _with_training_rows(corpus, pa.Table.from_pylist(rows, train.schema), note)
