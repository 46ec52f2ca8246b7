"""A sweep file and a command line, resolved into the trials to run. Whatever is wrong is refused here."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.experiments.identity import SOURCE, Record, as_json, deciding
from lightning_text.experiments.own_source import source_digest
from lightning_text.experiments.sweep.checks import (
    check_space,
    checked_as_begun,
    require_searchable,
)
from lightning_text.experiments.sweep.configs import left_to_default, options, set_one_by_one, typed_layers, value_at
from lightning_text.experiments.sweep.methods import build_method, method_name
from lightning_text.experiments.sweep.space import CONFIG, Values, grid_points, parse_space, without
from lightning_text.experiments.sweep.spec import Spec
from lightning_text.store.files import digest
from lightning_text.text.task_kinds import trains_on
from lightning_text.training.building import build, with_absolute_paths
from lightning_text.training.start import resolve

log = logging.getLogger(__name__)
_DEFAULT_TRIALS = 20
_CLASS_KEYS = ("model", "model.class_path", "optimizer", "lr_scheduler")


class Plan:
    def __init__(
        self,
        spec: Spec,
        overrides: Sequence[str] | RunConfig = (),
        retrain: bool = True,
        begun: Record | None = None,
    ) -> None:
        """`overrides` go over every trial's config. `begun` is the record of a study that this plan may continue."""
        self._arguments = spec, overrides, retrain
        begun = begun or Record()
        self._files = begun.files
        self.spec = spec = spec.as_begun(begun.files)
        self.seeds = spec.seeds if retrain else 0
        over = list(overrides.layers if isinstance(overrides, RunConfig) else typed_layers(overrides))
        build_method("sampler", spec.sampler, seed=0)
        self.pruner = build_method("pruner", spec.pruner)
        space, fixed = parse_space(spec.space), set_one_by_one(over)
        require_searchable(space)
        for key in dict.fromkeys(parameter.key for parameter in space if parameter.key in fixed):
            log.info("%s is not searched: the command line sets it.", key)
        self.parameters = without(space, fixed)
        if not self.parameters:
            raise UserError("The command line sets every key of the space, which leaves nothing to search.")
        metric = {} if spec.metric == "auto" else {"monitor": spec.metric}
        choices = [path for parameter in self.parameters if parameter.key == CONFIG for path in parameter.choices]
        self.bases: list[Values] = [{CONFIG: path} for path in choices] or [{}]
        # Read once, so that editing a config file cannot change a sweep that is under way.
        self._settings: dict[str | None, Settings] = {}
        self._options: dict[str, Any] = {}
        self._defaulted: list[str] = []
        self._schemas: list[Schema] = []
        for choice in choices or [None]:
            config = RunConfig([*filter(None, [choice, *spec.configs]), options(spec.set), metric, *over])
            prefix = f"{choice}: " if choice else ""
            self._settings[choice] = checked_as_begun(config, begun, prefix).settings
            decisive = _deciding_on_any_machine(self._settings[choice])
            self._options |= {prefix + key: value for key, value in decisive.items()}
            defaulted = left_to_default(decisive, begun.with_stored_files(config).layers)
            self._defaulted += [prefix + key for key in defaulted]
        configs = [settings.nested() for settings in self._settings.values()]
        self.parameters = [
            parameter.around([value_at(config, parameter.key) for config in configs]) for parameter in self.parameters
        ]

        grid = method_name(spec.sampler) == "grid"
        defaults_first = not grid if spec.defaults_first is None else spec.defaults_first
        self.defaults = [self._default(*pair) for pair in zip(self.bases, configs)] if defaults_first else []
        points = [point for point in grid_points(self.parameters) if point not in self.defaults] if grid else []
        random.Random(spec.seed).shuffle(points)  # A budget smaller than the grid then samples all of it.
        self.listed = self.defaults + points  # Trial n is listed[n]; the sampler chooses the rest.
        self.trials = min(spec.trials or len(self.listed), len(self.listed)) if grid else spec.trials or _DEFAULT_TRIALS

    @property
    def tracked(self) -> bool:
        """Whether the trials log to W&B."""
        return any(settings["wandb"] for settings in self._settings.values())

    def as_begun(self, record: Record) -> "Plan":
        """What the same command comes to with the shipped files and default values that a study began with."""
        plan = Plan(*self._arguments, record)
        plan.identify()
        return plan

    def run_config(self, values: Values) -> RunConfig:
        return RunConfig([self._settings[values.get(CONFIG)], options(values)])

    def settings(self, values: Values) -> Settings:
        """Those of the trial at this point of the space. Needs `identify`."""
        return with_absolute_paths(resolve(self.run_config(values | {"monitor": self.metric})))

    def check(self) -> None:
        """Check the space against the data."""
        self.identify()
        for base, schema in zip(self.bases, self._schemas):
            check_space(self.parameters, base, self.run_config, schema)

    def identify(self) -> None:
        """Load the data, which fills the caches before any worker needs them, and work out `record`."""
        if self._schemas:
            return
        schemas = []
        facts: dict[str, Any] = {key: getattr(self.spec, key) for key in ("sampler", "pruner", "seed")}
        facts["defaults_first"] = bool(self.defaults)
        facts |= {f"space: {p.name}": f"{p.distribution} {p.when}" for p in self.parameters}
        for base in self.bases:
            settings = resolve(self.run_config(base))
            model, data, *_ = build(settings)
            corpus = data.corpus
            model.schema = data.schema
            if not trains_on(model.tasks, data.schema.kind):
                raise UserError(f"{model.name} cannot train on {corpus.name}. `lt-run list models` shows its tasks.")
            if self.seeds and settings["test"] and "test" not in corpus.splits:
                raise UserError(f"{corpus.name} has no test split. Add --test false, or set --data.test_fraction.")
            schemas.append(data.schema)
            data.split("val")
            if facts.setdefault("data", corpus.fingerprint) != corpus.fingerprint:
                raise UserError("The configs in the space use different data. Choose one with --data.dataset.")
            task = model.build_task()
            task.add_metrics(settings["metrics"])
            self.metric = task.choose_monitor(settings["monitor"])
            if facts.setdefault("metric", self.metric) != self.metric:
                raise UserError("The configs in the space monitor different metrics. Name one in `metric`.")
            self.dataset, self.synthetic = corpus.name, corpus.synthetic
        if sources := self._sources():
            facts[SOURCE] = digest(sources)
        self.record = Record(as_json(facts) | self._options, self._defaulted, self._files)
        self._schemas = schemas
        self.lower_is_better = task.lower_is_better(self.metric)

    def _sources(self) -> list[str]:
        """The hashes of the user's own code in each base config, and in each class that the space chooses among."""
        choices = [
            {"class_path": choice} if isinstance(choice, str) and parameter.key in _CLASS_KEYS else choice
            for parameter in self.parameters
            for choice in parameter.choices
        ]
        found = (source_digest(each.nested() | {"choices": choices}) for each in self._settings.values())
        return list(filter(None, found))

    def _default(self, base: Values, config: dict[str, Any]) -> Values:
        """The base config's own values, so far as they lie in the space. It is run unchanged either way."""
        values: Values = {}
        outside = set()
        for parameter in self.parameters:
            if parameter.applies(values) and parameter.key not in outside:
                value = base.get(parameter.key, value_at(config, parameter.key))
                if parameter.holds(value):
                    values[parameter.key] = value
                else:
                    outside.add(parameter.key)
        return values


def _deciding_on_any_machine(settings: Settings) -> dict[str, Any]:
    """Machines that share a study may differ in their devices, and in where they keep the word vectors."""
    decisive = deciding(with_absolute_paths(settings))
    del decisive["trainer.accelerator"]
    return decisive | {"data.vectors": settings["data.vectors"] and Path(settings["data.vectors"]).name}
