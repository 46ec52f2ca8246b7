"""How long a candidate will take: a guess from the sizes of things, corrected by what has run so far."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from lightning_text.data.recipe_rule import passes_per_epoch
from lightning_text.experiments.auto.candidates import Attempt, Candidate, Context
from lightning_text.experiments.auto.recipes import Recipe

_EPOCHS_PER_PASS = 3  # A student takes this many epochs to see all the rows that its teacher labelled.
_TEXT_RATE = 150_000  # Tokens a second, in tokenising and augmenting
_FEWEST_ROWS, _FEWEST_TOKENS, _FEWEST_OF_A_LABEL = (200, 1000), 250_000, 5
_BF16_GAIN = 1.6
_PASSES_IN_A_STEP = 3  # A backward pass has twice the products of a forward one.


class Costs:
    def __init__(self, context: Context, attempts: Sequence[Attempt]) -> None:
        self.context, self.survey, self.attempts = context, context.survey, attempts

    def seconds(self, candidate: Candidate) -> float:
        """The guess, corrected by the pace so far. A quick student does not make its teacher's labelling quicker."""
        pace = self.pace(candidate.recipe)
        return self._training_seconds(candidate) * pace + self._teacher_seconds(candidate) * max(pace, 1)

    def guess(self, candidate: Candidate) -> float:
        """For all of its runs, and its export."""
        return self._training_seconds(candidate) + self._teacher_seconds(candidate)

    def pace(self, recipe: Recipe) -> float:
        """Real time over guessed time: the recipe's own latest, or else what is usual for recipes like it.

        Until one of those has run, a machine that was slow for the others is taken to be slow for them too.
        """
        timed = [(each.candidate.recipe, each.pace) for each in self.attempts if each.pace]
        if own := [pace for other, pace in timed if other is recipe]:
            return own[-1]
        trained = [(other, pace) for other, pace in timed if other.role != "baseline"]
        alike = [pace for other, pace in trained if other.runs_encoder == recipe.runs_encoder]
        return median(alike) if alike else max(median([pace for _, pace in trained] or [1.0]), 1.0)

    def beyond_steps(self, candidate: Candidate) -> float:
        """How much longer than its training steps a fine-tuning takes, to score validation and export."""
        if candidate.recipe.role != "fine-tuned":
            return 1.0
        return self.guess(candidate) / (self.guess(candidate) - self.guess(replace(candidate, epochs=0)))

    def finishing(self, candidate: Candidate) -> float:
        """To calibrate it, score it on test and export it."""
        survey, recipe = self.survey, candidate.recipe
        rows = (survey.rows["train"] if survey.folds else survey.held_out("val")) + survey.held_out("test")
        opening = recipe.start_seconds * (0.6 + (survey.folds or 0) / 4)
        indexing = recipe.start_seconds * bool(survey.collection_tokens) + 1.5 * self._collection_seconds(recipe)
        return 1 + opening + 1.15 * rows / self._scoring_rate(candidate) + indexing

    def rows(self, candidate: Candidate) -> int:
        return candidate.rows or self.survey.rows["train"]

    def fewest_rows(self, recipe: Recipe) -> float:
        """The smallest sample that is worth training on. Long rows have more to learn from, so fewer will do."""
        least, most = _FEWEST_ROWS
        return max(min(_FEWEST_TOKENS / self._tokens(recipe), most), least, _FEWEST_OF_A_LABEL * self.survey.labels)

    def option(self, recipe: Recipe, key: str, default: Any) -> Any:
        return type(default)((recipe.settings | self.context.own_options(recipe)).get(key) or default)

    def _tokens(self, recipe: Recipe) -> float:
        """That it reads of a row."""
        most = self.option(recipe, "data.max_length", 1000)
        if recipe.reads_pieces and self.option(recipe, "model.long_texts", "whole") == "whole":
            most = self.option(recipe, "model.max_text_pieces", 50_000)
        return fmean(sum(min(length, most) for length in row) for row in self.survey.lengths)

    def _collection_seconds(self, recipe: Recipe) -> float:
        """To encode all the answers of a search once."""
        return self.survey.collection_tokens / recipe.scoring / self._speed(recipe)

    def _scoring_rate(self, candidate: Candidate) -> float:
        """Rows a second."""
        recipe = candidate.recipe
        measured = [each.rows_per_s for each in self.attempts if each.candidate.recipe is recipe and each.rows_per_s]
        return measured[-1] if measured else recipe.scoring * self._speed(recipe) / self._tokens(recipe)

    def _speed(self, recipe: Recipe) -> float:
        return self.survey.speed if recipe.runs_encoder else min(self.survey.speed, self.survey.speed**0.5, 3)

    def _runs(self, candidate: Candidate) -> list[tuple[float, float, float]]:
        """For each of its runs: the training rows, those that distillation adds, and the validation rows."""
        survey, rows = self.survey, self.rows(candidate)
        runs: list[tuple[float, float, float]] = [(rows, candidate.copies, survey.held_out("val"))]
        if folds := survey.folds:
            runs += [(rows - rows / folds, self.context.fold_copies(candidate), rows / folds)] * folds
        unlabelled = survey.unlabelled_rows if candidate.teacher else 0
        return [(own, own * copies + unlabelled, val) for own, copies, val in runs]

    def _training_seconds(self, candidate: Candidate) -> float:
        starting = candidate.recipe.start_seconds * (1 + (self.survey.folds or 0) / 2)
        if self.context.reads_unlabelled(candidate.recipe):  # It is embedded once for all the runs.
            starting += self.survey.unlabelled_rows / self._scoring_rate(candidate)
        return starting + sum(self._run_seconds(candidate, *run) for run in self._runs(candidate))

    def _teacher_seconds(self, candidate: Candidate) -> float:
        return sum(self._labelling_seconds(candidate, own + added) for own, added, _ in self._runs(candidate))

    def _run_seconds(self, candidate: Candidate, rows: float, added: float, val_rows: float) -> float:
        recipe, survey = candidate.recipe, self.survey
        each_epoch = batched = rows + added / _EPOCHS_PER_PASS
        if survey.kind == "qa" and self.option(recipe, "model.ranking_loss", "") == "pairwise":
            each_epoch *= min(survey.correct_share * (1 + self.option(recipe, "model.negatives", 50)), 1)
            batched *= survey.correct_share
        if survey.kind == "retrieval":  # Each pair brings a wrong answer.
            each_epoch *= 2
        trained = candidate.epochs * self._passes(recipe, batched, rows + added) * each_epoch
        once = survey.folds or recipe.runs_encoder or recipe.role == "baseline"
        scored = val_rows * (2 if once else candidate.epochs + 1)
        if recipe.role == "frozen":
            scored = val_rows if survey.kind == "retrieval" else rows + val_rows
        if recipe.role == "baseline":  # It fits a weight for each label.
            trained *= 1 + survey.labels / 20
        reading = (rows + val_rows + survey.held_out("test") + added) / _TEXT_RATE
        seconds = self._tokens(recipe) * (trained / recipe.training + scored / recipe.scoring + reading)
        encodings = 2 if recipe.role == "fine-tuned" and candidate.epochs else 1  # Before training, and after it
        return seconds / self._speed(recipe) + encodings * self._collection_seconds(recipe)

    def _passes(self, recipe: Recipe, batched_rows: float, all_rows: float) -> int:
        """Over the training split in one epoch, as the loader will take them."""
        batches = max(1, math.ceil(batched_rows / self.option(recipe, "data.batch_size", 64)))
        if (least := self.option(recipe, "data.min_batches", "1")) != "auto":
            return math.ceil(int(least) / batches)
        tokens, epochs = all_rows * self._tokens(recipe), self.option(recipe, "data.planned_epochs", 8)
        return passes_per_epoch(batches=batches, tokens=tokens, labels=self.survey.labels, epochs=epochs)

    def _labelling_seconds(self, candidate: Candidate, rows: float) -> float:
        """For the teacher to label these rows. None are needed if another student had the same, which are cached."""
        wanted = (candidate.teacher, candidate.rows, candidate.copies)
        begun = [each.candidate for each in self.attempts if each.score is not None]
        if not candidate.teacher or wanted in [(each.teacher, each.rows, each.copies) for each in begun]:
            return 0
        teacher = next(each.candidate for each in self.attempts if each.candidate.name == candidate.teacher)
        each_row = 1 / self._teaching_rate(teacher) + self._tokens(teacher.recipe) / _TEXT_RATE
        return teacher.recipe.start_seconds / 2 + rows * each_row

    def _teaching_rate(self, teacher: Candidate) -> float:
        """Rows a second. A few hundred validation rows can take twice their share, so its training speed counts too."""
        recipe = teacher.recipe
        rate = self._scoring_rate(teacher) * (_BF16_GAIN if recipe.runs_encoder and self.survey.bf16 else 1)
        if recipe.role != "fine-tuned":
            return rate
        trained = recipe.training * self._speed(recipe) / self._tokens(recipe) / self.pace(recipe)
        return max(rate, _PASSES_IN_A_STEP * trained)
