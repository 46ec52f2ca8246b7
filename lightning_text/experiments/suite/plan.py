"""A suite and a command line, resolved into the runs to make. Whatever is wrong is refused here, before any trains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import regex

from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.editions import Edition
from lightning_text.experiments.leaderboard.runs import INCIDENTAL
from lightning_text.experiments.own_source import source_digest
from lightning_text.experiments.suite.datasets import Dataset, choose_datasets, run_layers
from lightning_text.experiments.suite.spec import Layer, Suite
from lightning_text.experiments.sweep import Spec, load_spec, spec_for
from lightning_text.experiments.sweep.checks import checked
from lightning_text.experiments.sweep.configs import defaults_of, set_one_by_one
from lightning_text.experiments.sweep.space import parse_space, without
from lightning_text.experiments.sweep.spec import ANY_MODEL
from lightning_text.models.registry import registry
from lightning_text.store.files import digest
from lightning_text.store.migrations import Defaults
from lightning_text.store.run_files import dotted

# What tells one tuning from another. Folder names hold a hash of these, so the list must never change.
_OF_A_SWEEP = (
    *("space", "config", "set", "metric", "sampler", "pruner", "trials"),
    *("minutes", "defaults_first", "seed", "seeds", "keep", "name"),
)


class Checked(NamedTuple):
    """What a config that the parser has accepted says."""

    model: str
    tasks: tuple[str, ...]
    baseline: bool
    wandb: bool
    wandb_project: str | None
    settings: dict[str, Any]  # Every option, by its dotted key
    defaults: Defaults
    source: str | None  # The hash of the user's own code, if it names any


@dataclass(eq=False)
class Entry:
    """One model on one dataset: a row of the leaderboard."""

    name: str
    dataset: Dataset
    layers: list[Layer]  # The first is the model's recipe.
    config: RunConfig  # The layers, as `edition` has them
    seeds: Sequence[int]
    checked: Checked
    sweep: Spec | None
    folder: Path  # The stem of its run folders, within the suite's. Other settings, data or code give another.
    edition: Edition
    source: str | None  # The hash of any code of the user's own, its teacher's included
    folder_without_source: Path  # What `folder` was called by releases that did not hash that code
    teacher: str | None = None  # Another entry's name

    @property
    def argv(self) -> list[str]:
        return self.config.arguments()


class Plan:
    def __init__(self, suite: Suite, typed: Layer | None = None) -> None:
        """`typed` holds the command line's `fit` options, which go over everything in the file."""
        self.suite, self.typed = suite, typed or Layer()
        self.entries: list[Entry] = []
        self.notes: list[str] = []
        self._checked: dict[str, Checked] = {}
        self.datasets = choose_datasets(suite, self.typed)
        for dataset in self.datasets:
            names = list(self._models(dataset))
            if len(dataset.folds) > 1:
                names = self._for_folds(names, dataset)
            entries = [self.entry(name, dataset, Edition()) for name in names]
            if unable := [entry.name for entry in entries if dataset.kind not in entry.checked.tasks]:
                self.notes.append(f"Skipped on {dataset.name}, as they cannot do {dataset.kind}: {', '.join(unable)}.")
            able = [entry for entry in entries if entry.name not in unable]
            self.entries += sorted(able, key=lambda entry: not entry.checked.baseline)
        self.entries = list({entry.folder: entry for entry in self.entries}.values())  # A dataset may be listed twice.
        skipped = [note for note in self.notes if note.startswith("Skipped")]
        if not self.entries:
            raise UserError(f"The suite {suite.name} runs none of these models on this data. Check --models.")
        if all(entry.checked.baseline for entry in self.entries) and skipped:
            raise UserError(f"{skipped[0]} That leaves only baselines. Try configs/suites/general.yaml.")

    @property
    def default_folder(self) -> Path:
        """No time in the name: the same command must find the same runs."""
        own = self.datasets[0].key in self.suite.datasets
        return Path("runs", _safe(self.suite.name if own else f"{self.suite.name}-{self.datasets[0].name}"))

    def _models(self, dataset: Dataset) -> Iterator[str]:
        chosen = self.suite.with_teachers(
            name for name in self.suite.models if name in (dataset.layer.models or [name])
        )
        if not chosen:  # --models has left out all of this dataset's, so there is nothing to set a baseline beside.
            return
        yield from chosen
        for name, model in registry().items():
            if model.baseline and dataset.kind in model.tasks and name not in chosen:
                yield name

    def _for_folds(self, names: list[str], dataset: Dataset) -> list[str]:
        """The models that can be cross-validated, with a note of what cannot be done."""
        suite, models = self.suite, {name: self.suite.models.get(name, Layer()) for name in names}
        if suite.trials:
            raise UserError("Tuning cannot go with --data.folds: one fold's test rows would be tuned on in another.")
        if any(suite.tuning(model, dataset.layer)[0] for model in models.values()):
            self.notes.append(f"Nothing is tuned on {dataset.name}, as tuning cannot go with folds.")
        if students := [name for name, model in models.items() if model.teacher]:
            self.notes.append(f"Skipped on {dataset.name}, as students cannot go with folds: {', '.join(students)}.")
        return [name for name in names if name not in students]

    def entry(self, name: str, dataset: Dataset, edition: Edition) -> Entry:
        """One model on one dataset, with that edition's shipped files and defaults."""
        suite = self.suite.as_of(edition)
        model = suite.models.get(name) or Layer((registry()[name].config,))
        pair = suite.pairs.get((name, dataset.key), Layer())
        common = [suite.shared, suite.datasets.get(dataset.key, dataset.layer), self.typed]
        if name in registry() and registry()[name].baseline:  # It has no optimiser and no epochs.
            common = [_without(layer, ("model.", "trainer.", "optimizer", "lr_scheduler")) for layer in common]
        layers = [Layer(model.config), *common[:2], Layer(set=model.set), pair, common[2]]
        layers = [_without(layer, ("data.dataset",)) for layer in layers]
        settings = [(_contents(layer.config, edition), _decisive(layer.set)) for layer in layers]
        given = list(map(edition.layer, run_layers(layers)))
        try:
            facts = self._check(RunConfig(given))
            given = edition.under(facts.defaults, facts.settings["model.class_path"]) + given
            facts = self._check(RunConfig(given))
            trials, space = suite.tuning(model, suite.datasets.get(dataset.key, dataset.layer))
            tuned = trials and len(dataset.folds) == 1 and not facts.baseline
            sweep = _sweep(replace(model, sweep=space), trials, facts, edition, layers[1:]) if tuned else None
        except UserError as error:
            raise UserError(f"{name} on {dataset.name}: {error}") from error
        layers.append(Layer(set=dataset.pinned))
        search = sweep and {key: getattr(sweep, key) for key in _OF_A_SWEEP}
        teacher = self.entry(model.teacher, dataset, edition) if model.teacher else None
        taught = [teacher.folder_without_source.name] if teacher else []
        identity = digest([each for each in settings if any(each)], name, dataset.identity, search, *taught)[:6]
        plain = Path(_safe(dataset.name), f"{_safe(name)}-{identity}")
        source = digest(facts.source, teacher.source) if teacher and teacher.source else facts.source
        folder = plain.with_name(f"{_safe(name)}-{digest(identity, source)[:6]}") if source else plain
        seeds = pair.seeds or model.seeds or self.suite.seeds
        config = RunConfig([*given, dataset.pinned])
        return Entry(name, dataset, layers, config, seeds, facts, sweep, folder, edition, source, plain, model.teacher)

    def _check(self, config: RunConfig) -> Checked:
        if (key := digest(config.arguments())) not in self._checked:  # Parsing is slow.
            self._checked[key] = _check(config)
        return self._checked[key]


def _sweep(model: Layer, trials: int, facts: Checked, edition: Edition, over: Sequence[Layer]) -> Spec | None:
    """None if the layers `over` the recipe leave nothing to search."""
    own = spec_for(facts.model) if facts.model in registry() and not model.sweep else None
    spec = (own or load_spec(model.sweep or ANY_MODEL)).as_of(edition)
    if not without(parse_space(spec.space), set_one_by_one(run_layers(over))):
        return None
    return replace(spec, config=model.config, trials=trials, minutes=None, keep=0, source=None)


def _check(run: RunConfig) -> Checked:
    command = checked(run)
    model, config = command.config_init.model, command.config
    if not config.test:
        raise UserError("its config turns `test` off, and a suite scores every run on test. Remove that line.")
    plain = command.plain()
    known = dotted(plain), defaults_of(command), source_digest(plain)
    return Checked(model.name, model.tasks, model.baseline, config.wandb, config.wandb_project, *known)


def _without(layer: Layer, prefixes: tuple[str, ...]) -> Layer:
    return replace(layer, set={key: value for key, value in layer.set.items() if not key.startswith(prefixes)})


def _decisive(settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.startswith(INCIDENTAL)}


def _contents(paths: Sequence[str], edition: Edition) -> list[dict[str, Any]]:
    contents = [edition.read(path) or {} for path in paths]
    for path, content in zip(paths, contents):
        if not isinstance(content, dict):
            raise UserError(f"{path} cannot be read as a config: it must map options to values.")
    return [_decisive(dotted(content, nulls=True)) for content in contents]


def _safe(name: str) -> str:
    return regex.sub(r"[^\w-]+", "_", name)[:60]
