"""One try of a recipe, as the options of the runs that it takes; and what came of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lightning_text.experiments.auto.portfolio import Recipe
from lightning_text.experiments.auto.survey import Survey
from lightning_text.store.files import digest

WHOLE = "run"  # The part that is delivered. Under cross-validation it trains on all rows, after the folds.


@dataclass(frozen=True)
class Candidate:
    name: str  # Of its folder
    recipe: str
    config: str
    options: dict[str, Any]  # Over the config, in each of its runs
    seconds: float = 0  # The time that it was given
    baseline: bool = False
    rows: int | None = None  # The size of its sample of train
    teacher: str | None = None  # Another candidate's name
    members: dict[str, float] = field(default_factory=dict)  # An ensemble's candidates, with their weights

    @property
    def sources(self) -> list[str]:
        """The candidates that it is made from."""
        return [self.teacher] if self.teacher else list(self.members)

    def fit_options(self, sources: list[Path] | list[str], folds: int | None, fold: int | None) -> dict[str, Any]:
        """For a fold, or for the delivered run. `sources` has the runs of its teacher or members on the same rows."""
        options = dict(self.options)
        if self.teacher:
            options["teacher"] = str(sources[0])
        if self.members:
            options |= {"model.members": list(map(str, sources)), "model.weights": list(self.members.values())}
        if fold is not None:
            return options | {"data.val_folds": folds, "data.fold": fold}
        return options | ({"data.val_fraction": 0} if folds else {})

    def __str__(self) -> str:
        names = [name.rpartition("-")[0] for name in self.sources]
        sources = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        origin = f", taught by {sources}" if self.teacher else f" of {sources}" if self.members else ""
        return self.recipe + origin + (f", on {self.rows:,} rows" if self.rows else "")


@dataclass
class Attempt:
    """A candidate that has run. It has a score, or else an error, or was too slow."""

    candidate: Candidate
    seconds: float = 0
    score: float | None = None  # On validation, or the mean over the folds
    noise: float = 0  # The standard error of that score
    val: dict[str, float] = field(default_factory=dict)  # Every metric
    error: str | None = None
    too_slow: bool = False
    sized: dict[str, Any] = field(default_factory=dict)  # Options that its job chose, to keep to the time and latency
    cut_short: bool = False  # It took fewer steps than its recipe has.
    milliseconds: float | None = None  # None if it has no bundle
    size: int | None = None
    quantize: Literal["int8"] | None = None
    rows_per_s: float | None = None  # In scoring
    export_seconds: float = 0
    warnings: list[str] = field(default_factory=list)
    has_weights: bool = True

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Attempt":
        others = {name: value for name, value in plain.items() if name != "candidate"}
        return cls(Candidate(**plain["candidate"]), **others)


@dataclass(frozen=True)
class Context:
    """What all candidates share."""

    survey: Survey
    options: dict[str, Any]  # The user's, which win over a recipe's

    @property
    def folds(self) -> list[str]:
        return [f"fold-{fold}" for fold in range(self.survey.folds or 0)]

    def candidate(
        self, recipe: Recipe, seconds: float, rows: int | None = None, teacher: str | None = None, copies: float = 0
    ) -> Candidate:
        survey, model = self.survey, self.survey.models[recipe.name]
        options = dict(recipe.set) | ({"teacher_copies": copies} if recipe.copies else {})
        # A fold must be judged by its last weights, as the run on all rows will be. An encoder is slow to score.
        if model.epochs > 1 and (survey.folds or model.encoder):
            options["trainer.check_val_every_n_epoch"] = model.epochs
        name = f"{recipe.name}-{digest(recipe.config, options, rows, teacher)[:6]}"
        unwanted = ["model."]
        if model.baseline:  # It takes no training steps.
            unwanted.append("trainer.")
        if not teacher:
            unwanted.append("teacher_")
        # With few rows, a frozen encoder learns from unlabelled text without a teacher.
        plain = survey.kind == "classification" and not self.options.get("data.feature_columns")
        if not (teacher or (model.learns_from_names and plain and survey.folds)):
            unwanted.append("unlabelled")
        options |= self._given(tuple(unwanted), model.takes) | ({"data.max_train_rows": rows} if rows else {})
        return Candidate(name, recipe.name, recipe.config, options, seconds, model.baseline, rows, teacher)

    def ensemble(self, members: dict[str, float], seconds: float) -> Candidate:
        options = self._given(("model.", "trainer.", "teacher_", "unlabelled"), ["trainer.accelerator"])
        name = f"ensemble-{digest(members)[:6]}"
        return Candidate(name, "ensemble", "configs/ensemble.yaml", options, seconds, members=members)

    def _given(self, unwanted: tuple[str, ...], wanted: list[str]) -> dict[str, Any]:
        """The user's options, less those that begin with `unwanted`. Only the last job may score test."""
        sample = {"data.max_held_out_rows": self.survey.held_out_rows} if self.survey.held_out_rows else {}
        given = (self.options | self.survey.pinned | sample).items()
        return {key: value for key, value in given if key in wanted or not key.startswith(("test", *unwanted))}


@dataclass(frozen=True)
class Work:
    """What a job needs in order to try one candidate."""

    candidate: Candidate
    folder: Path
    parts: dict[str, dict[str, Any]]  # The options of any folds, then of the run that is delivered
    metric: str
    rows: list[dict[str, str]]  # To time its bundle on. With none, it is not exported.
    max_ms: float
    limit: float | None = None  # It is killed if it is still training after this long.
    after_steps: float = 0  # The seconds that it is expected to need besides, for scoring and exporting
    frozen: bool = False  # Its first run encodes the texts for all the others.
    alone: bool = False  # It is compared with none, so it may score test, and takes the time that it needs.
