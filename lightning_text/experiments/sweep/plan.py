"""A sweep file and a command line, resolved into the trials to run. Whatever is wrong is refused here."""

import json
import logging
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.sweep.checks import check_space, checked, require_searchable
from lightning_text.experiments.sweep.configs import flagged, flags, value_at
from lightning_text.experiments.sweep.methods import build_method, method_name
from lightning_text.experiments.sweep.space import CONFIG, Values, grid_points, parse_space, without
from lightning_text.experiments.sweep.spec import Spec
from lightning_text.tasks.base import LOWER_IS_BETTER
from lightning_text.training.command import Command, absolute_if_path
from lightning_text.training.run_files import dotted

log = logging.getLogger(__name__)
_DEFAULT_TRIALS = 20
# These may differ between the machines, or the restarts, of one sweep.
_INCIDENTAL = ("wandb", "test", "data.dataset", "trainer.accelerator", "trainer.enable_progress_bar")


class Plan:
    def __init__(self, spec: Spec, overrides: Sequence[str] = (), retrain: bool = True) -> None:
        self.spec, self.seeds = spec, spec.seeds if retrain else 0
        build_method("sampler", spec.sampler, seed=0)
        self.pruner = build_method("pruner", spec.pruner)
        space, fixed = parse_space(spec.space), flagged(overrides)
        require_searchable(space)
        for key in dict.fromkeys(parameter.key for parameter in space if parameter.key in fixed):
            log.info("%s is not searched: the command line sets it.", key)
        self.parameters = without(space, fixed)
        if not self.parameters:
            raise UserError("The command line sets every key of the space, which leaves nothing to search.")
        metric = [] if spec.metric == "auto" else [f"--monitor={spec.metric}"]
        choices = [path for parameter in self.parameters if parameter.key == CONFIG for path in parameter.choices]
        self.bases: list[Values] = [{CONFIG: path} for path in choices] or [{}]
        # Read once, so that editing a config file cannot change a sweep that is under way.
        self._configs: dict[str | None, dict[str, Any]] = {}
        for choice in choices or [None]:
            files = [word for file in filter(None, [choice, *spec.configs]) for word in ("--config", file)]
            self._configs[choice] = checked([*files, *flags(spec.set), *metric, *overrides]).plain()

        grid = method_name(spec.sampler) == "grid"
        defaults_first = not grid if spec.defaults_first is None else spec.defaults_first
        self.defaults = (
            [self._default(*pair) for pair in zip(self.bases, self._configs.values())] if defaults_first else []
        )
        points = [point for point in grid_points(self.parameters) if point not in self.defaults] if grid else []
        random.Random(spec.seed).shuffle(points)  # A budget smaller than the grid then samples all of it.
        self.listed = self.defaults + points  # Trial n is listed[n]; the sampler chooses the rest.
        self.trials = min(spec.trials or len(self.listed), len(self.listed)) if grid else spec.trials or _DEFAULT_TRIALS

    def argv(self, values: Values) -> list[str]:
        return ["--config", json.dumps(self._configs[values.get(CONFIG)]), *flags(values)]

    def config(self, values: Values) -> dict[str, Any]:
        """The whole config at this point. Needs `check`."""
        config = Command("fit", [*self.argv(values), f"--monitor={self.metric}"]).plain()
        for key in ("dataset", "vectors"):  # So that it works from any folder
            config["data"][key] = absolute_if_path(config["data"][key], key)
        return config | (
            {"init_from": absolute_if_path(config["init_from"], "init_from")} if "init_from" in config else {}
        )

    def check(self) -> None:
        """Load the data, which fills the caches before any worker needs them, and check the space against it."""
        self.identity: dict[str, Any] = {key: getattr(self.spec, key) for key in ("sampler", "pruner", "seed")}
        self.identity["defaults_first"] = bool(self.defaults)
        self.identity |= {f"space: {p.name}": f"{p.distribution} {p.when}" for p in self.parameters}
        for base in self.bases:
            command = Command("fit", self.argv(base))
            model, data = command.build()
            corpus, options = data.corpus, command.config
            model.schema = data.schema
            if data.schema.kind not in model.tasks:
                raise UserError(f"{model.name} cannot train on {corpus.name}. `lt-run list models` shows its tasks.")
            if self.seeds and options.test and "test" not in corpus.splits:
                raise UserError(f"{corpus.name} has no test split. Add --test false, or set --data.test_fraction.")
            check_space(self.parameters, base, self.argv, data.schema)
            data.split("val")
            if self.identity.setdefault("data", corpus.fingerprint) != corpus.fingerprint:
                raise UserError("The configs in the space use different data. Choose one with --data.dataset.")
            names = model.build_task().metric_names
            self.metric = (options.monitor or names[0]).removeprefix("val_")
            if self.metric not in names:
                raise UserError(f"metric: {corpus.name} has no {self.metric}. Choose from: {', '.join(names)}.")
            if self.identity.setdefault("metric", self.metric) != self.metric:
                raise UserError("The configs in the space monitor different metrics. Name one in `metric`.")
            self.dataset, self.synthetic = corpus.name, corpus.synthetic
            self.identity |= _recipe(command.plain(), f"{base[CONFIG]}: " if base else "")
        self.lower_is_better = self.metric in LOWER_IS_BETTER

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


def _recipe(config: dict[str, Any], prefix: str) -> dict[str, Any]:
    """What decides a trial's score."""
    config["data"]["vectors"] = config["data"]["vectors"] and Path(config["data"]["vectors"]).name
    leaves = dotted(config, nulls=True)
    return {prefix + key: value for key, value in leaves.items() if not key.startswith(_INCIDENTAL)}
