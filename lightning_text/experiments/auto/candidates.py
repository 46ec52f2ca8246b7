"""A recipe at one size, as the options of the runs that it takes; and what came of it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.experiments.auto.recipes import RECIPES, Recipe
from lightning_text.experiments.auto.survey import Survey
from lightning_text.store.files import digest

WHOLE = "run"  # The part that is delivered. Under cross-validation it trains on all rows, after the folds.
_MANY_COPIES, _FEWEST_FOLD_COPIES = 5, 3


@dataclass(frozen=True)
class Candidate:
    recipe_name: str
    epochs: int
    rows: int | None = None  # The size of its sample of train
    teacher: str | None = None  # Another candidate's name
    copies: float = 0
    tuned: dict[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.recipe_name]

    @property
    def name(self) -> str:
        return f"{self.recipe_name}-{digest(asdict(self))[:6]}"

    def __str__(self) -> str:
        how = [
            f"taught by {self.teacher.rpartition('-')[0]}" if self.teacher else "",
            "tuned" if self.tuned else "",
            f"on {self.rows:,} rows" if self.rows else "",
        ]
        return ", ".join(filter(None, [self.recipe_name, *how]))


@dataclass
class Attempt:
    """A candidate that has run. It has a score, or else an error."""

    candidate: Candidate
    seconds: float
    pace: float | None = None  # The time that it took, or would have taken, over the first guess
    score: float | None = None  # On validation, or the mean over the folds
    val: dict[str, float] = field(default_factory=dict)  # Every metric
    error: str | None = None
    too_slow: bool = False  # It was stopped to keep the budget.
    milliseconds: float | None = None  # None if it has no bundle
    size: int | None = None
    rows_per_s: float | None = None  # In scoring
    warnings: list[str] = field(default_factory=list)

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

    def fold_copies(self, candidate: Candidate) -> float:
        """The folds divide the copies among them, which leaves most of a student's time for the delivered run."""
        if "teacher_copies" in self.options:
            return candidate.copies
        return min(candidate.copies, max(candidate.copies // len(self.folds), _FEWEST_FOLD_COPIES))

    def reads_unlabelled(self, recipe: Recipe) -> bool:
        """With few rows, a frozen encoder learns from unlabelled text without a teacher."""
        survey = self.survey
        plain = survey.kind == "classification" and not self.options.get("data.feature_columns")
        return recipe.role == "frozen" and plain and bool(survey.folds and survey.unlabelled_rows)

    def own_options(self, recipe: Recipe) -> dict[str, Any]:
        """The user's options that this recipe can take. `test` is for the last job, and distillation for students."""
        unwanted: tuple[str, ...] = ("model.", "test", "teacher_")
        if not self.reads_unlabelled(recipe):
            unwanted += ("unlabelled",)
        if recipe.role == "baseline":  # It takes no training steps.
            unwanted += ("trainer.",)
        given = self.options | self.survey.pinned
        takes = self.survey.takes[recipe.name]
        return {key: value for key, value in given.items() if key in takes or not key.startswith(unwanted)}

    def fit_options(self, candidate: Candidate, part: str, teacher: Path | str | None) -> dict[str, Any]:
        """What goes over the recipe's config file in one of a candidate's runs. `teacher` is that of the same part."""
        recipe, survey = candidate.recipe, self.survey
        options = {**recipe.set, **(recipe.as_student if candidate.copies >= _MANY_COPIES else {}), **candidate.tuned}
        if recipe.role != "baseline":
            options["trainer.max_epochs"] = candidate.epochs
            # A fold must be judged by its last weights, as the run on all rows will be. An encoder is slow to score.
            if candidate.epochs > 1 and (survey.folds or recipe.runs_encoder):
                options["trainer.check_val_every_n_epoch"] = candidate.epochs
        if teacher:
            given = (self.options | survey.pinned).items()
            copies = self.fold_copies(candidate) if part in self.folds else candidate.copies
            options |= {"teacher": teacher, "teacher_copies": copies}
            options |= {key: value for key, value in given if key.startswith(("teacher_", "unlabelled"))}
        options |= self.own_options(recipe)
        sizes = {"data.max_train_rows": candidate.rows, "data.max_held_out_rows": survey.held_out_rows}
        options |= {key: rows for key, rows in sizes.items() if rows}
        if part in self.folds:
            return options | {"data.val_folds": survey.folds, "data.fold": self.folds.index(part)}
        return options | ({"data.val_fraction": 0} if survey.folds else {})


@dataclass(frozen=True)
class Work:
    """What a job needs in order to try one candidate."""

    candidate: Candidate
    folder: Path
    parts: dict[str, RunConfig]  # Any folds, then the run that is delivered
    rows: list[dict[str, str]]  # To time its bundle on
    metric: str
    guess: float  # In seconds, before any correction
    limit: float | None  # It is killed after this long.
    patience: float | None  # It gives up as soon as it expects to take longer than this.
    front: list[tuple[float, float]]  # The gain and latency of each attempt that it must beat on one or the other
    beyond_steps: float = 1.0  # Its whole time over that of its training steps
