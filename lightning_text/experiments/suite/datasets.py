"""A suite's datasets: which of them run, and what kind of task each is."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from lightning_text.config import run_config as config
from lightning_text.data.catalogue import ENTRIES, NAMES
from lightning_text.data.modules import TextDataModule
from lightning_text.data.samples import SAMPLES
from lightning_text.errors import UserError
from lightning_text.experiments.suite.spec import Layer, Suite
from lightning_text.experiments.sweep.configs import options as option_layer
from lightning_text.store.migrations import VERSION
from lightning_text.text.schema import task_kind
from lightning_text.text.tokenizer import NEWEST_VERSION
from lightning_text.training.building import absolute_if_path
from lightning_text.training.start import resolve

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    key: str  # Its name in the suite
    name: str  # Its name in results
    kind: str  # What a model's `tasks` must have
    pinned: Mapping[str, str]  # Options that no model's config may change, so that all get the same rows
    identity: str  # A catalogue name, or a fingerprint of the user's data
    folds: Sequence[int | None]
    layer: Layer
    layers: Sequence[Layer]  # All that may set a data option

    @property
    def title(self) -> str:
        """Its name on the leaderboard: for the user's own data, the name that the suite file gives it."""
        renamed = self.layer.set.get("data.dataset", self.key) != self.key
        return self.key if renamed and self.identity not in NAMES else self.name

    def read_as(self, version: int) -> "Dataset":
        """With the rows, labels and splits that it has where `--data.tokenizer_version` defaults to this."""
        if version == NEWEST_VERSION or self.identity in NAMES:
            return self
        return _dataset(self.key, self.layer, [Layer(set={VERSION: version}), *self.layers], tell=False)


def run_layers(layers: Sequence[Layer]) -> list[config.Layer]:
    """A suite's layers as those of a `RunConfig`."""
    parts: list[config.Layer] = []
    for layer in layers:
        parts += [*layer.config, option_layer(layer.set)]
    return parts


def choose_datasets(suite: Suite, typed: Layer) -> list[Dataset]:
    """All the suite's; or the one that `--data.dataset` names, which keeps its settings if it is one of them."""
    wanted = typed.set.get("data.dataset") or suite.shared.set.get("data.dataset")
    layers = dict(suite.datasets) if wanted is None else {wanted: suite.datasets.get(wanted, Layer())}
    if not layers:
        raise UserError(f"The suite {suite.name} names no data. Give it yours: --data.dataset my.csv")
    typed = replace(typed, set={key: value for key, value in typed.set.items() if key != "data.dataset"})
    return [_dataset(key, layer, [suite.shared, layer, typed]) for key, layer in layers.items()]


def _dataset(key: str, layer: Layer, layers: list[Layer], tell: bool = True) -> Dataset:
    given = {name: value for each in layers for name, value in each.set.items() if name.startswith("data.")}
    source = str(absolute_if_path(str(layer.set.get("data.dataset", key)), "data.dataset"))
    only_data = [Layer(each.config, {k: v for k, v in each.set.items() if k in given}) for each in layers]
    options = resolve(config.RunConfig([*run_layers(only_data), {"data.dataset": source}])).group("data")
    pinned = {"data.dataset": source}
    if source in NAMES:  # Known without a download, which is left to the runs
        facts = ENTRIES.get(source) or SAMPLES[source]
        name, identity, labels, several = source, source, len(facts.labels), facts.multilabel
        task, pairs = options["task"] or ("retrieval" if options["collection"] else facts.task), facts.scores_pairs
    else:
        corpus = TextDataModule(**options).corpus
        name, identity, labels, several = corpus.name, corpus.fingerprint, len(corpus.labels), corpus.multilabel
        task = pinned["data.task"] = corpus.task
        pairs = corpus.pairs
        if "test" not in corpus.splits:
            raise UserError(f"{name} has no test split to compare models on. Set --data.test_fraction above 0.")
        for note in corpus.notes if tell else ():
            log.info("%s: %s", name, note)
    kind = task_kind(task, labels, several, pairs)
    every_fold = options["folds"] and "data.fold" not in given
    folds: Sequence[int | None] = range(options["folds"]) if every_fold else [None]
    return Dataset(key, name, kind, pinned, identity, folds, layer, layers)
