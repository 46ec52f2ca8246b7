"""Samples of a corpus's splits, for data that is larger than there is time for."""

from dataclasses import replace

from lightning_text.data.carving import sample
from lightning_text.data.corpus import Corpus, Source, join_places, part_places
from lightning_text.data.spilling import rows_where
from lightning_text.store.files import digest


def sampled(corpus: Corpus, source: Source) -> Corpus:
    """With no split longer than the source allows. Its validation and test rows do not depend on the size of train."""
    limits = {"train": source.max_train_rows, "val": source.max_held_out_rows, "test": source.max_held_out_rows}
    cut = {name: most for name, table in corpus.splits.items() if (most := limits[name]) and len(table) > most}
    if not cut:
        return corpus
    splits, notes = join_places(corpus), list(corpus.notes)
    for name, most in cut.items():
        whole = splits[name]
        splits[name] = rows_where(whole, sample(whole, corpus.task, most, source.split_seed))
        notes.append(f"The {name} split is a sample: {len(splits[name]):,} of its {len(whole):,} rows.")
    steps = ", ".join(f"{name} sampled to {most:,} rows" for name, most in cut.items())
    smaller = replace(corpus, splits=splits, notes=notes, partial=list(dict.fromkeys([*corpus.partial, *cut])))
    smaller.protocol += f"; {steps}"
    smaller.fingerprint = digest(corpus.fingerprint, cut, source.split_seed)
    return part_places(smaller)
