"""Fit a parsed corpus to what was asked for: another task, or a trained run's labels."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import PLACE, Corpus, join_places, part_places
from lightning_text.errors import UserError


def as_text(corpus: Corpus) -> Corpus:
    """Drop the labels. Pairs give each distinct first text once, then every second text."""
    splits = {}
    for name, table in join_places(corpus).items():
        places = [column for column in PLACE if column in table.column_names]
        texts = table.select(["text", *places])
        if "pair" in table.column_names:
            firsts = pc.index_in(pc.unique(table["text"]), table["text"])
            seconds = table.select(["pair", *places]).rename_columns(texts.column_names)
            texts = pa.concat_tables([texts.take(firsts), seconds])
        splits[name] = texts
    return part_places(replace(corpus, task="text", labels=[], label_words=None, multilabel=False, splits=splits))


def with_labels(corpus: Corpus, labels: list[str]) -> Corpus:
    """Renumber the labels to follow `labels`, by name. Only labels that occur need to be there."""
    ids = pa.array([labels.index(name) if name in labels else None for name in corpus.labels], pa.int32())
    splits = {}
    for name, table in corpus.splits.items():
        column = table["label"].combine_chunks()
        values = column.flatten() if corpus.multilabel else column
        if unknown := sorted({corpus.labels[i] for i in pc.unique(values).to_pylist()} - set(labels)):
            raise UserError(
                f"{corpus.name} has labels that the run was not trained on: {', '.join(map(repr, unknown[:10]))}. "
                f"The run knows {', '.join(map(repr, labels[:30]))}. Rename those labels or remove their rows."
            )
        values = ids.take(values)
        if corpus.multilabel:
            values = type(column).from_arrays(pc.subtract(column.offsets, column.offsets[0]), values)
        splits[name] = table.set_column(table.column_names.index("label"), "label", values)
    words = dict(zip(corpus.labels, corpus.label_words or []))
    label_words = [words.get(label, label) for label in labels] if words else None
    return replace(corpus, labels=labels, label_words=label_words, splits=splits)


def for_scoring(corpus: Corpus) -> Corpus:
    """Keep the held-out splits; data that has none is both "val" and "test"."""
    tables = join_places(corpus)
    splits = {name: table for name, table in tables.items() if name != "train" and len(table)}
    if splits:
        return part_places(replace(corpus, splits=splits, protocol=corpus.protocol or "the data's own splits"))
    protocol = "; ".join(filter(None, [corpus.protocol, "every row is scored"]))
    return part_places(replace(corpus, splits=dict.fromkeys(("val", "test"), tables["train"]), protocol=protocol))
