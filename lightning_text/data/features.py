"""A corpus's feature columns: what train says about each, and any split's cells as codes. No torch here."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_text.data.corpus import Corpus
from lightning_text.errors import UserError
from lightning_text.readers.names import key
from lightning_text.readers.table import listing, quote
from lightning_text.text.features import Feature, unknown_values
from lightning_text.text.roles import of_kind

log = logging.getLogger(__name__)


def fit_features(corpus: Corpus, categorical: Sequence[str | int] | None = None) -> list[Feature]:
    """`categorical` names the columns that hold categories even if they are numbers."""
    train = corpus.splits["train"]
    names = {role: corpus.columns[role] for role in of_kind("feature", train.column_names)}
    forced = set(map(key, categorical or ()))
    if corpus.task != "text" and (unknown := [c for c in categorical or () if key(c) not in map(key, names.values())]):
        raise UserError(
            f"--data.categorical_columns has {listing(unknown)}, and the features are {listing(names.values())}. "
            "List it in --data.feature_columns too, by the same name."
        )
    features = []
    for role, name in names.items():
        feature = Feature.fit(name, _counts(train[role]), key(name) in forced)
        features.append(replace(feature, decimal_mark=corpus.decimal_marks.get(role)))
    return features


def _counts(column: pa.ChunkedArray) -> dict[str, int]:
    return dict(zip(*(part.to_pylist() for part in pc.value_counts(column).flatten())))


def feature_codes(corpus: Corpus, split: str, features: Sequence[Feature]) -> np.ndarray:
    """[rows, features]"""
    table, columns = corpus.splits[split], []
    roles = of_kind("feature", table.column_names)
    if len(roles) != len(features):
        raise UserError(
            f"The model reads the feature columns {listing(feature.name for feature in features)}. "
            f"Give --data.feature_columns one column of {corpus.name} for each, in that order."
        )
    for role, feature in zip(roles, features):
        last = split == ("test" if "test" in corpus.splits else "val")  # One warning is enough.
        if last and (warning := unknown_values(feature, _counts(table[role]), corpus.name)):
            log.warning("%s", warning)
        encoded, codes = table[role].combine_chunks().dictionary_encode(), []
        for cell in encoded.dictionary.to_pylist():
            try:
                codes.append(feature.code(cell))
            except ValueError as reason:
                (place,) = corpus.places[split].slice(pc.index(table[role], cell).as_py(), 1).to_pylist()
                raise UserError(
                    f"{place['file']}, line {place['line']}: {quote(corpus.columns[role])} is a column of numbers, but "
                    f"holds {quote(cell)}, {reason}. Write it as in 1234.5, or leave it empty. If the column holds "
                    "categories, train with it in --data.categorical_columns."
                ) from None
        columns.append(np.array(codes, dtype=np.float64)[encoded.indices.to_numpy()])
    return np.stack(columns, 1)


def feature_notes(features: Sequence[Feature]) -> Iterator[str]:
    if features:
        yield f"Features: {', '.join(f'{quote(feature.name)} ({feature.describe()})' for feature in features)}."
    for feature in features:
        if not feature.knots and sum(feature.means) < 0.5:
            yield (
                f"Most rows have a rare value of {quote(feature.name)}, from which nothing can be learnt. "
                "Turn dates and amounts into plain numbers, and put free text in --data.text_column."
            )
