"""A sweep file and a command line, resolved into the trials to run. Whatever is wrong is refused here."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import Layer, RunConfig
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.experiments.editions import Edition, differences
from lightning_text.experiments.own_source import source_digest
from lightning_text.experiments.sweep.checks import check_space, checked, require_searchable
from lightning_text.experiments.sweep.configs import (
    as_stored,
    defaults_of,
    options,
    set_one_by_one,
    typed_layers,
    value_at,
)
from lightning_text.experiments.sweep.methods import build_method, method_name
from lightning_text.experiments.sweep.space import CONFIG, Values, grid_points, parse_space, without
from lightning_text.experiments.sweep.spec import Spec
from lightning_text.store.files import digest
from lightning_text.store.migrations import NO_EFFECT_ON_SCORES, Defaults
from lightning_text.store.run_files import dotted
from lightning_text.tasks.metric_names import LOWER_IS_BETTER
from lightning_text.training.command import OTHER_FILES, Command, absolute_if_path

log = logging.getLogger(__name__)
_DEFAULT_TRIALS = 20
SOURCE = "the hash of your model's source"  # In the identity, if the user's own code is named
_CLASS_KEYS = ("model", "model.class_path", "optimizer", "lr_scheduler")
# These may differ between the machines, or the restarts, of one sweep.
_INCIDENTAL = (*NO_EFFECT_ON_SCORES, "test", "data.dataset", "trainer.accelerator")


class Plan:
    def __init__(
        self,
        spec: Spec,
        overrides: Sequence[str] | RunConfig = (),
        retrain: bool = True,
        edition: Edition | None = None,
    ) -> None:
        """`overrides` go over every trial's config. Shipped files and defaults are `edition`'s, or else today's."""
        self._asked = spec, overrides, retrain
        self.edition = edition or Edition()
        self.spec = spec = spec.as_of(self.edition)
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
        self._configs: dict[str | None, dict[str, Any]] = {}
        self._option_defaults: dict[str | None, Defaults] = {}
        self._schemas: list[Schema] = []
        for choice in choices or [None]:
            given: list[Layer] = [*filter(None, [choice, *spec.configs]), options(spec.set), metric, *over]
            config = RunConfig(list(map(self.edition.layer, given)))
            command = checked(config)
            self._option_defaults[choice] = today = defaults_of(command)
            if under := self.edition.under(today, command.config.model.class_path):
                command = checked(RunConfig([*under, *config.layers]))
            self._configs[choice] = command.plain()
        self.parameters = [
            parameter.around([value_at(config, parameter.key) for config in self._configs.values()])
            for parameter in self.parameters
        ]

        grid = method_name(spec.sampler) == "grid"
        defaults_first = not grid if spec.defaults_first is None else spec.defaults_first
        self.defaults = (
            [self._default(*pair) for pair in zip(self.bases, self._configs.values())] if defaults_first else []
        )
        points = [point for point in grid_points(self.parameters) if point not in self.defaults] if grid else []
        random.Random(spec.seed).shuffle(points)  # A budget smaller than the grid then samples all of it.
        self.listed = self.defaults + points  # Trial n is listed[n]; the sampler chooses the rest.
        self.trials = min(spec.trials or len(self.listed), len(self.listed)) if grid else spec.trials or _DEFAULT_TRIALS

    @property
    def tracked(self) -> bool:
        """Whether the trials log to W&B."""
        return any(config["wandb"] for config in self._configs.values())

    def as_of(self, edition: Edition) -> "Plan":
        """What the same command comes to with that edition's shipped files and defaults."""
        plan = Plan(*self._asked, edition)
        plan.identify()
        return plan

    def run_config(self, values: Values) -> RunConfig:
        return RunConfig([self._configs[values.get(CONFIG)], options(values)])

    def argv(self, values: Values) -> list[str]:
        return self.run_config(values).arguments()

    def config(self, values: Values) -> dict[str, Any]:
        """The whole config at this point. Needs `check`."""
        config = Command("fit", self.argv(values | {"monitor": self.metric})).plain()
        for key in ("dataset", "vectors"):  # So that it works from any folder
            config["data"][key] = absolute_if_path(config["data"][key], key)
        return config | {key: absolute_if_path(config[key], key) for key in OTHER_FILES if key in config}

    def check(self) -> None:
        """Check the space against the data."""
        self.identify()
        for base, schema in zip(self.bases, self._schemas):
            check_space(self.parameters, base, self.run_config, schema)

    def changes(self, settings: dict[str, Any], edition: Edition) -> dict[str, Any]:
        """Those of a study's settings, stored under that edition, that this plan does not share."""
        before = {SOURCE: self.identity.get(SOURCE)}  # A study from before sources were hashed continues.
        for choice, today in self._option_defaults.items():
            before |= _decisive(edition.unstated(today), choice)  # For the options that have been added since
        before = {key: value for key, value in (before | settings).items() if key in settings or key in self.identity}
        incidental = tuple(_prefix(choice) + key for choice in self._configs for key in _INCIDENTAL)
        return {key: before.get(key) for key in differences(before, self.identity) if not key.startswith(incidental)}

    def identify(self) -> None:
        """Load the data, which fills the caches before any worker needs them, and work out `identity`."""
        if self._schemas:
            return
        schemas = []
        self.identity: dict[str, Any] = {key: getattr(self.spec, key) for key in ("sampler", "pruner", "seed")}
        self.identity["defaults_first"] = bool(self.defaults)
        self.identity |= {f"space: {p.name}": f"{p.distribution} {p.when}" for p in self.parameters}
        for base in self.bases:
            command = Command("fit", self.argv(base))
            model, data = command.build()
            corpus, config = data.corpus, command.config
            model.schema = data.schema
            if data.schema.kind not in model.tasks:
                raise UserError(f"{model.name} cannot train on {corpus.name}. `lt-run list models` shows its tasks.")
            if self.seeds and config.test and "test" not in corpus.splits:
                raise UserError(f"{corpus.name} has no test split. Add --test false, or set --data.test_fraction.")
            schemas.append(data.schema)
            data.split("val")
            if self.identity.setdefault("data", corpus.fingerprint) != corpus.fingerprint:
                raise UserError("The configs in the space use different data. Choose one with --data.dataset.")
            names = model.build_task().metric_names
            self.metric = (config.monitor or names[0]).removeprefix("val_")
            if self.metric not in names:
                raise UserError(f"metric: {corpus.name} has no {self.metric}. Choose from: {', '.join(names)}.")
            if self.identity.setdefault("metric", self.metric) != self.metric:
                raise UserError("The configs in the space monitor different metrics. Name one in `metric`.")
            self.dataset, self.synthetic = corpus.name, corpus.synthetic
            self.identity |= _recipe(command.plain(), base.get(CONFIG))
        if sources := self._sources():
            self.identity[SOURCE] = digest(sources)
        self.identity, self._schemas = as_stored(self.identity), schemas
        self.lower_is_better = self.metric in LOWER_IS_BETTER

    def _sources(self) -> list[str]:
        """The hashes of the user's own code in each base config, and in each class that the space chooses among."""
        choices = [
            {"class_path": choice} if isinstance(choice, str) and parameter.key in _CLASS_KEYS else choice
            for parameter in self.parameters
            for choice in parameter.choices
        ]
        found = (source_digest(config | {"choices": choices}) for config in self._configs.values())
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


def _recipe(config: dict[str, Any], choice: str | None) -> dict[str, Any]:
    """What decides a trial's score."""
    config["data"]["vectors"] = config["data"]["vectors"] and Path(config["data"]["vectors"]).name
    return _decisive(dotted(config, nulls=True), choice)


def _decisive(settings: dict[str, Any], choice: str | None) -> dict[str, Any]:
    return {_prefix(choice) + key: value for key, value in settings.items() if not key.startswith(_INCIDENTAL)}


def _prefix(choice: str | None) -> str:
    return f"{choice}: " if choice else ""
