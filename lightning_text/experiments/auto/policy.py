"""What to try next: the first recipe of the portfolio that suits the data and fits the time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lightning_text.experiments.auto.candidates import Attempt, Candidate, Context
from lightning_text.experiments.auto.portfolio import Recipe
from lightning_text.experiments.auto.standings import Standings
from lightning_text.reports.formats import duration

_GROWTH = 1.8  # A recipe that was short of time is tried again only with this many times as much.
_SAFETY = 0.92  # The share of the time left that a candidate is planned to take
_SCORING_GAIN = 2  # Scoring has a third of the products of training, but in float32.
_ENSEMBLE_COST = 1.4  # The time to make and finish an ensemble, over that to finish each of its members
_FEWEST_ROWS, _FEWEST_TOKENS, _FEWEST_OF_A_LABEL = (200, 1000), 250_000, 5
_MOST_COPIED_ROWS = 400_000
_LABELLING_SHARE = 0.4  # Of a student's time, for its teacher to label rows


class Policy:
    def __init__(
        self, portfolio: Sequence[Recipe], context: Context, standings: Standings, budget: float, workers: int
    ) -> None:
        self.context, self.survey, self.standings = context, context.survey, standings
        self.budget, self.workers, self.left = budget, workers, budget
        self.recipes = {recipe.name: recipe for recipe in portfolio if recipe.name in self.survey.models}
        self.running: Mapping[str, tuple[Candidate, float]] = {}

    def next(self, left: float, running: Mapping[str, tuple[Candidate, float]]) -> Candidate | None:
        """`running` has, by name, the running candidates and the seconds that each may still need."""
        self.left, self.running = left, running
        if self.is_perfect():
            return None
        recipes = [recipe for recipe in self.recipes.values() if not self._ruled_out(recipe)]
        # Each has a turn within its share. Then any that was short of time may take all that is left, leaders first.
        leaders = [attempt.candidate.recipe for attempt in self.standings.ranked] + list(self.recipes)
        turns = [(recipe, recipe.share * (2 / 3 if self.workers == 1 else 1)) for recipe in recipes]
        turns += [(recipe, 1) for recipe in sorted(recipes, key=lambda recipe: leaders.index(recipe.name))]
        candidates = (
            self._candidate(recipe, share * self.budget, teacher)
            for recipe, share in turns
            for teacher in (self._teachers(recipe) if recipe.teachers else [None])
        )
        return next(filter(None, candidates), None)

    def is_first(self) -> bool:
        """Whether the next candidate is all that there would be to deliver. It then runs whatever the time left."""
        return not (self.standings.best or self.running)

    def allowance(self, recipe: Recipe) -> float:
        """The time that it may take, and still leave enough to combine and finish whichever models then lead."""
        running = (self.recipes.get(candidate.recipe) for candidate, _ in self.running.values())
        costs = [self._guessed_finishing(each) for each in (recipe, *running) if each]
        singles = [attempt for attempt in self.standings.ranked if not attempt.candidate.members]
        slowest, second, *_ = sorted([*costs, *map(self.finishing, singles[:3]), 0, 0], reverse=True)
        needed = slowest + (second if self.workers == 1 else 0)
        return self.left - max(needed, min(self.ensembling(slowest, second), 0.15 * self.budget)) - 0.005 * self.budget

    def finishing(self, attempt: Attempt) -> float:
        """The seconds to calibrate it, score it on test and export it."""
        indexing = self._collection_seconds(recipe) if (recipe := self.recipes.get(attempt.candidate.recipe)) else 0
        scoring = (self.survey.validated_rows + self.survey.held_out("test")) / (attempt.rows_per_s or math.inf)
        return 1 + attempt.export_seconds * (1 + len(self.context.folds) / 6) + scoring + indexing

    @staticmethod
    def ensembling(*finishing: float) -> float:
        return _ENSEMBLE_COST * sum(finishing)

    def after_steps(self, recipe: Recipe, teacher: Attempt | None = None) -> float:
        """The seconds that a job needs after its training steps. Each run scores validation twice."""
        like_teacher = teacher.export_seconds if teacher and self.survey.models[recipe.name].pruned else 0
        export = max(recipe.start_seconds / 2, like_teacher)
        scoring = 0 if recipe.frozen else 2 * self._scoring_seconds(recipe, self.survey.validated_rows)
        return export + scoring + self._collection_seconds(recipe)

    def why_not(self, recipe: Recipe) -> str | None:
        """Why a recipe failed or was not tried, if so."""
        if any(attempt.score is not None or attempt.too_slow for attempt in self._history(recipe)):
            return None
        if reason := self._ruled_out(recipe):
            return reason
        if self.is_perfect():
            return "The fast model already makes no mistakes on validation."
        if recipe.teachers and not self._teachers(recipe):
            return "None of its teachers had anything to teach the fast model."
        steps = max(recipe.min_passes, 1) * self._runs(recipe) * self._pass_seconds(recipe)
        seconds = self._besides_steps(recipe) + steps
        return f"There was no time for it, after the recipes before it. It needs at least {duration(seconds)} more."

    def _ruled_out(self, recipe: Recipe) -> str | None:
        survey, encoder = self.survey, self.survey.models[recipe.name].encoder_name
        if failed := [attempt.error for attempt in self._history(recipe) if attempt.error]:
            return f"It failed: {failed[-1]}"
        if encoder and any(f"{encoder} could not be loaded" in (each.error or "") for each in self.standings.attempts):
            return "Its encoder could not be loaded."
        if recipe.vocabulary not in (None, survey.vocabulary):
            return "The vocabulary of another encoder covers this text better."
        if recipe.max_rows_per_label and survey.rows["train"] > recipe.max_rows_per_label * survey.labels:
            return f"It is meant for at most {recipe.max_rows_per_label:g} rows of each label."
        rivals = (
            each for each in self.recipes.values() if recipe.name in each.instead_of and not self._ruled_out(each)
        )
        return next((f"{rival.name} takes its place on this data." for rival in rivals), None)

    def _candidate(self, recipe: Recipe, seconds: float, teacher: Attempt | None) -> Candidate | None:
        # A student waits for any teacher that it lists before this one.
        awaited = recipe.teachers[: recipe.teachers.index(teacher.candidate.recipe)] if teacher else ()
        if any(candidate.recipe in (recipe.name, *awaited) for candidate, _ in self.running.values()):
            return None
        seconds = max(min(seconds, _SAFETY * self.allowance(recipe)), 0)
        taught_by = teacher.candidate.name if teacher else None
        earlier = [each for each in self._history(recipe) if each.candidate.teacher == taught_by]
        if earlier and not self._deserves_more(earlier[-1], seconds):
            return None
        rows, copies = self._affordable(recipe, seconds, teacher)
        fewest = self._fewest_rows(recipe)
        if not self.is_first() and (rows < fewest or self._would_delay(recipe)):
            return None
        rows, whole = max(rows, fewest), self.survey.rows["train"]
        most = min(whole, self.context.options.get("data.max_train_rows") or whole)
        sample = most if self.survey.folds or rows >= most else int(float(f"{rows:.2g}"))
        candidate = self.context.candidate(recipe, seconds, sample if sample < whole else None, taught_by, copies)
        return replace(candidate, name=f"{candidate.name}_{len(earlier) + 1}") if earlier else candidate

    def _deserves_more(self, last: Attempt, seconds: float) -> bool:
        if last.too_slow and last.candidate.baseline:  # It is tried on fewer rows.
            return (last.candidate.rows or math.inf) > 2 * _FEWEST_ROWS[1] and not self.survey.folds
        sampled = last.candidate.rows not in (None, self.context.options.get("data.max_train_rows"))
        short = last.too_slow or last.cut_short or sampled
        return short and seconds >= _GROWTH * max(last.candidate.seconds, last.seconds)

    def _teachers(self, recipe: Recipe) -> list[Attempt]:
        """Those that it names, best first, unless the fast model is clearly better or there is nothing to prune.

        Once it has been taught, only the best is left.
        """
        standings = self.standings
        named = [each for each in standings.ranked if each.candidate.recipe in recipe.teachers and each.has_weights]
        if self.survey.models[recipe.name].pruned and named and standings.within_limits(named[0]):
            return []
        taught = any(attempt.score is not None for attempt in self._history(recipe))
        return [each for each in (named[:1] if taught else named) if standings.near(each, standings.fast)]

    def _affordable(self, recipe: Recipe, seconds: float, teacher: Attempt | None) -> tuple[float, float]:
        """The training rows that each of its runs has time to read once, and the altered copies of each."""
        survey, whole = self.survey, self.survey.rows["train"]
        runs, spare = self._runs(recipe), seconds - self._besides_steps(recipe, teacher)
        stops = sum(attempt.too_slow and attempt.candidate.baseline for attempt in self._history(recipe))
        rows = whole * spare / runs / self._pass_seconds(recipe) / 4**stops
        if not (teacher and recipe.copies):
            return rows, 0
        labelled = _LABELLING_SHARE * seconds * (teacher.rows_per_s or 0) / runs - survey.unlabelled_rows
        copies = min(labelled / whole - 1, recipe.copies, _MOST_COPIED_ROWS / whole)
        return min(rows, labelled), max(int(copies), 0)

    def _runs(self, recipe: Recipe) -> int:
        """The folds and the whole have this many times the rows."""
        return 1 if recipe.frozen else self.survey.folds or 1

    def _besides_steps(self, recipe: Recipe, teacher: Attempt | None = None) -> float:
        """The seconds to start each of its runs, and those that follow its steps."""
        return recipe.start_seconds / 2 * (1 + len(self.context.folds)) + self.after_steps(recipe, teacher)

    def _fewest_rows(self, recipe: Recipe) -> float:
        """That are worth training on. Long rows have more to learn from, so fewer will do. Folds are never sampled."""
        survey, (least, most) = self.survey, _FEWEST_ROWS
        whole, by_steps = survey.rows["train"], not (recipe.frozen or survey.models[recipe.name].baseline)
        fewest = max(min(_FEWEST_TOKENS / survey.tokens, most), least, _FEWEST_OF_A_LABEL * survey.labels)
        return max(whole if survey.folds and not by_steps else min(fewest, whole), recipe.min_passes * whole)

    def _would_delay(self, recipe: Recipe) -> bool:
        """Those that are running were not told to leave time for this one's finishing."""
        return any(still > self.left - self._guessed_finishing(recipe) for _, still in self.running.values())

    def _pass_seconds(self, recipe: Recipe) -> float:
        """To train on each row once. A baseline fits a weight for each label."""
        survey, model = self.survey, self.survey.models[recipe.name]
        speed = survey.speed if model.encoder else min(survey.speed, survey.speed**0.5, 3)
        work = survey.rows["train"] * survey.tokens * (1 + survey.labels / 20 if model.baseline else 1)
        return work / recipe.tokens_per_second / speed

    def _scoring_seconds(self, recipe: Recipe, rows: float) -> float:
        return self._pass_seconds(recipe) * rows / self.survey.rows["train"] / (1 if recipe.frozen else _SCORING_GAIN)

    def _collection_seconds(self, recipe: Recipe) -> float:
        """To encode all the answers of a search, twice."""
        return 2 * self._scoring_seconds(recipe, self.survey.collection_tokens / self.survey.tokens)

    def _guessed_finishing(self, recipe: Recipe) -> float:
        rows = self.survey.validated_rows + self.survey.held_out("test")
        return recipe.start_seconds + self._scoring_seconds(recipe, rows) + self._collection_seconds(recipe)

    def _history(self, recipe: Recipe) -> list[Attempt]:
        return [attempt for attempt in self.standings.attempts if attempt.candidate.recipe == recipe.name]

    def is_perfect(self) -> bool:
        fast = self.standings.fast
        return bool(fast and self.standings.within_limits(fast) and self.standings.gain(fast) >= 1)
