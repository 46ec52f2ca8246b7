"""The rows on which models are compared: those that every one of them can read, and that none was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_text.data.catalogue import NAMES
from lightning_text.data.copies import Keys, first_copies, group_numbers, row_keys
from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.prepared import other_corpus, own_corpus, source_of
from lightning_text.data.schema import Schema
from lightning_text.data.trained_rows import trained_on
from lightning_text.errors import UserError
from lightning_text.experiments.comparison.models import Compared
from lightning_text.readers.label_rules import label_name, lookalike
from lightning_text.readers.table import count, listing, quote
from lightning_text.text.task_kinds import KINDS
from lightning_text.training.building import absolute_if_path, for_other_data

_NO_KEYS: Keys = np.zeros(0, np.int64)
Place = dict[str, Any]  # The `row`, and for a user's file its `line` and `file`


class Spellings(dict[str | float, str]):
    """Labels that differ only in case or the like are one label, under the spelling that was met first."""

    def __call__(self, label: str) -> str:
        return self.setdefault(lookalike(label_name(label)), label)


@dataclass
class Rows:
    corpus: Corpus  # As the first model reads it, with no row left out
    tables: dict[Compared, pa.Table]  # The same rows, each from the columns that this model reads
    places: list[Place]
    targets: list[Any]  # Each row's label, list of labels or number
    spelt: Spellings
    left_out: int
    notes: list[str]
    unchecked: list[Compared]  # Models that may have been trained on some of these rows

    @property
    def table(self) -> pa.Table:
        return next(iter(self.tables.values()))

    def records(self) -> list[dict[str, Any]]:
        """What predictions.jsonl says of each row, apart from the answer."""
        records = [place | {"target": target} for place, target in zip(self.places, self.targets)]
        if self.corpus.task == "qa":
            return [record | {"group": group} for record, group in zip(records, group_numbers(self.table).tolist())]
        return [record | {"copy_of": first} for record, first in zip(records, first_copies(self.table).tolist())]


def read_rows(
    models: Sequence[Compared], dataset: str, options: Mapping[str, Any], training_data: Sequence[str] = ()
) -> Rows:
    """The test split of `dataset`, or all of it if it has no splits. All rows of `training_data` are left out too."""
    spelt = Spellings()
    labels = [label for model in models for label in map(spelt, model.schema.labels)]
    corpora, marks, notes, unchecked = {}, {}, [], []
    for model in models:
        schema, source = model.schema, _source(model, dataset, options)
        corpus = corpora[model] = other_corpus(replace(schema, labels=list(dict.fromkeys(labels))), source)
        if "test" not in corpus.splits:
            raise UserError(f"{corpus.name} has no test split. Name its file of validation rows, to score on those.")
        known = _known_rows(schema, source)
        if not known and not training_data:
            unchecked.append(model)
        known += [_all_rows(schema, each) for each in training_data]
        marks[model] = trained_on(corpus.splits["test"], corpus.task, np.concatenate([_NO_KEYS, *known]))

    places = {model: _places(corpus) for model, corpus in corpora.items()}
    numbers = {model: {_key(place): n for n, place in enumerate(found)} for model, found in places.items()}
    common = [key for key in numbers[models[0]] if all(key in each for each in numbers.values())]
    positions = {model: np.array([numbers[model][key] for key in common], dtype=int) for model in models}
    seen = {model: marks[model][positions[model]] for model in models}
    kept, corpus = ~np.any(list(seen.values()), axis=0), corpora[models[0]]
    if not kept.any():
        raise UserError(
            f"No row of {corpus.name} is new to all of these models, so there is nothing to compare them on. "
            "Give --data.dataset labelled rows that none of them was trained on."
        )
    if unread := len({key for each in numbers.values() for key in each}) - len(common):
        notes.append(f"Left out {count(unread, 'row')} that not every model reads, as they use different columns.")
    if left_out := int((~kept).sum()):
        counts = ", ".join(f"{model.name}: {int(seen[model].sum()):,}" for model in models)
        by_model = f" ({counts})" if len(models) > 1 else ""
        whole = " A question is left out whole." if corpus.task == "qa" else ""
        notes.append(
            f"Left out {left_out:,} of the {len(kept):,} rows, which a model was trained or validated on, or are "
            f"copies of such rows{by_model}.{whole}"
        )
    elif not unchecked:
        notes.append("No model was trained on any of these rows.")
    tables = {model: corpora[model].splits["test"].take(positions[model][kept]) for model in models}
    targets = {model: _targets(corpora[model], tables[model], spelt) for model in models}
    for model in models[1:]:
        if targets[model] != targets[models[0]]:
            columns = listing(corpora[each].columns.get("label", "label") for each in (models[0], model))
            raise UserError(
                f"{models[0].name} and {model.name} find different labels in {corpus.name}, reading {columns}. "
                "Name the true ones with --data.label_column."
            )
    if KINDS[models[0].schema.kind].has_classes:
        found = {label for model in models for label in (*corpora[model].labels, *model.schema.labels)}
        if pairs := [f"{quote(label)} as {quote(spelt(label))}" for label in sorted(found) if spelt(label) != label]:
            notes.append(f"Labels that differ only in how they are written count as one: {', '.join(pairs[:10])}.")
    own_places = [places[models[0]][position] for position in positions[models[0]][kept]]
    return Rows(corpus, tables, own_places, targets[models[0]], spelt, left_out, notes, unchecked)


def own_test_rows(model: Compared) -> Rows:
    """Exactly the rows that the run was tested on."""
    schema, spelt = model.schema, Spellings()
    source = replace(_source(model, model.data_options.get("dataset") or schema.dataset, {}), new_labels=False)
    if not (corpus := own_corpus(schema, source)):
        raise UserError(f"{source.dataset} is no longer what {model.path} was trained on.")
    table = corpus.splits["test"]
    return Rows(corpus, {model: table}, _places(corpus), _targets(corpus, table, spelt), spelt, 0, [], [])


def _source(model: Compared, dataset: str, options: Mapping[str, Any]) -> Source:
    given = for_other_data(model.data_options, dataset) | dict(options)
    given |= {"dataset": absolute_if_path(dataset, "data.dataset"), "fallback_task": model.schema.task}
    if not model.schema.features:
        given.pop("feature_columns", None)  # They are for another of the models.
    return replace(source_of(given), version=model.schema.reads_files_as, new_labels=True)


def _known_rows(schema: Schema, source: Source) -> list[Keys]:
    """Those in its record. Where this is its own data, also the validation rows, which chose its checkpoint."""
    known = [] if schema.trained_keys is None else [schema.trained_keys]
    may_be_own = source.dataset not in NAMES or source.dataset == schema.dataset
    if may_be_own and (own := own_corpus(schema, replace(source, new_labels=False))):
        known += [row_keys(table) for name, table in own.splits.items() if name != "test"]
    return known


def _all_rows(schema: Schema, dataset: str) -> Keys:
    """Of every split, read from the columns that this model reads."""
    corpus = other_corpus(schema, Source(dataset, version=schema.reads_files_as, new_labels=True, with_train=True))
    return np.concatenate([row_keys(table) for table in corpus.splits.values()])


def _places(corpus: Corpus) -> list[Place]:
    places = corpus.places.get("test")
    return [{"row": row} for row in range(len(corpus.splits["test"]))] if places is None else places.to_pylist()


def _key(place: Place) -> tuple[str | None, int]:
    return place.get("file"), place["row"]


def _targets(corpus: Corpus, table: pa.Table, spelt: Spellings) -> list[Any]:
    cells = table["label"].to_pylist()
    if corpus.task in ("qa", "regression"):
        return cells
    names = list(map(spelt, corpus.labels))
    return [sorted({names[each] for each in cell}) if corpus.multilabel else names[cell] for cell in cells]
