"""What to try next. It goes by the data's measurements and by validation, and knows no dataset by name."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lightning_text.experiments.auto.candidates import Attempt, Candidate, Context
from lightning_text.experiments.auto.costs import Costs
from lightning_text.experiments.auto.recipes import MINILM, RECIPES, Recipe, Role
from lightning_text.experiments.auto.standings import Standings, latency

# The most of the budget that a first attempt may take, by role. With one worker, each is smaller by a third.
_SHARES: dict[Role, float] = {"baseline": 0.15, "light": 0.15, "frozen": 0.25, "fine-tuned": 0.5}
_STUDENT_SHARE = 0.45
_COPIES = (40, 30, 20, 15, 10, 7, 5, 3, 2, 1, 0.5)
_MOST_COPIED_ROWS = 400_000
_STUDENT_EPOCHS = (6, 3)
_GROWTH_TO_RETRAIN = 1.8  # A recipe is trained again only if there is time for this many times as much work.
_CLOSE_SCORE = 0.02  # A recipe whose score is this near the best may still overtake it.
_LATENCY_TOLERANCE = 1.25  # A model this far over the limit on latency is likely to meet it on an idle machine.
_TRIALS = 12  # For one recipe and teacher. More would mostly fit the luck of the validation rows.
_RETIMING_SHARE = 0.005  # The share of the budget that is kept for timing bundles again at the end
_SAFETY = 0.88  # The share of the time left that a candidate may be expected to take


class Policy:
    def __init__(self, context: Context, standings: Standings, budget: float, workers: int) -> None:
        self.context, self.survey, self.standings = context, context.survey, standings
        self.budget, self.workers = budget, workers
        self.costs = Costs(context, standings.attempts)
        self.recipes = [
            recipe for recipe in RECIPES.values() if recipe.does(self.survey.kind) and self._distinct(recipe)
        ]
        self.left = budget
        self.running: Mapping[str, tuple[Candidate, float]] = {}

    def next(self, left: float, running: Mapping[str, tuple[Candidate, float]]) -> Candidate | None:
        """`running` has, by name, the running candidates and the seconds that each is expected to need still."""
        self.left, self.running = left, running
        known = {*running, *(attempt.candidate.name for attempt in self.standings.attempts)}
        return next((each for each in self._candidates_by_priority() if each and each.name not in known), None)

    def allowance(self, candidate: Candidate) -> float:
        """The time that it may take, and still leave enough to finish whichever models then lead."""
        leaders = [each.candidate for each in (self.standings.best, self.standings.fast) if each]
        rivals = [candidate, *leaders, *(other for other, _ in self.running.values())]
        slowest, second, *_ = sorted([*map(self.costs.finishing, rivals), 0], reverse=True)
        return self.left - slowest - (second if self.workers == 1 else 0) - _RETIMING_SHARE * self.budget

    def patience(self, candidate: Candidate) -> float:
        """A job gives up once it expects to need longer than this. Within its role's share it may overrun the guess."""
        if candidate.teacher:  # Its speed is known only after the costly part, when the teacher has labelled its rows.
            return self.allowance(candidate)
        wanted = max(1.5 * self.costs.seconds(candidate) + 30, self._share(candidate.recipe.role))
        return min(wanted, self.allowance(candidate))

    def why_not(self, recipe: Recipe) -> str | None:
        """Why a recipe has no score, if it has none."""
        attempts = self._history(recipe)
        if any(attempt.score is not None for attempt in attempts):
            return None
        if failed := [attempt for attempt in attempts if not attempt.too_slow]:
            return f"It failed: {failed[-1].error}"
        if self._unavailable(recipe):
            return "Its encoder could not be loaded."
        if not self._suits(recipe):
            return f"It is meant for {'English' if recipe.english else 'other languages than English'}."
        if recipe.instead_of and not self._is_too_slow(recipe.instead_of):
            return f"It is tried only if {recipe.instead_of} is too slow for the fast model."
        if self._is_perfect():
            return "The fast model already makes no mistakes on validation."
        minutes = math.ceil(self.costs.seconds(next(self._sizes(recipe))) / 60)
        return f"There was no time for it. At its full size it needs about {minutes:,} min."

    def _candidates_by_priority(self) -> Iterator[Candidate | None]:
        """Most valuable first. None stands for one that does not fit in the time left."""
        best, fast = self.standings.best, self.standings.fast
        if best is None:
            yield self._first_baseline()
        if self._is_perfect():
            return
        if self.workers > 1 and not self.survey.folds:  # Students wait for a teacher, so it starts early.
            yield from self._first_attempts("fine-tuned")
        for role in ("light", "frozen", "fine-tuned", "baseline"):
            yield from self._first_attempts(role)
            if role == "frozen" and self.survey.folds:  # With few rows, fine-tuning adds little to a frozen teacher.
                yield from self._students(1)
        yield from self._students(min(self.workers, 2))
        leaders = list({id(each): each for each in (best, fast) if each}.values())
        yield from map(self._larger, leaders)
        if self._role_is_near_best("frozen") or self._encoders_have_lost():
            yield from self._first_attempts("frozen", second_choice=True)
        yield from self._students(2)
        yield from self._first_attempts("fine-tuned", second_choice=True)
        yield from self._first_attempts("light", second_choice=True)
        yield from (self._larger(attempt) for attempt in self._best_of_each() if attempt.candidate.rows)
        yield from map(self._tuned, sorted(leaders, key=lambda leader: len(self._trials(leader.candidate))))
        contenders = (each for each in self._best_of_each() if self._near(each, best) or self._near_fast(each))
        yield from map(self._tuned, contenders)

    def _first_baseline(self) -> Candidate | None:
        """It runs however little time there is, since without it there is nothing to deliver."""
        if self.running:
            return None
        untried = (recipe for recipe in self.recipes if recipe.role == "baseline" and not self._history(recipe))
        recipe = next(untried, None)
        return (self._sized(recipe, self._share("baseline")) or [*self._sizes(recipe)][-1]) if recipe else None

    def _first_attempts(self, role: Role, second_choice: bool = False) -> Iterator[Candidate | None]:
        """The recipes of this role that have not been tried, each at the largest size that fits its share."""
        for recipe in self.recipes:
            # If the encoders for the detected language have lost to a baseline, try those for other languages too.
            other_language = second_choice and not recipe.second_choice and self._encoders_have_lost()
            its_turn = self._suits(recipe) and recipe.second_choice == second_choice
            if recipe.role == role and (other_language or its_turn):
                tried = any(not each.too_slow for each in self._history(recipe)) or self._is_running(recipe)
                needless = recipe.instead_of and not self._is_too_slow(recipe.instead_of)
                if not (tried or needless or self._unavailable(recipe)):
                    share = self._share(role) * (2 if second_choice and recipe.runs_encoder else 1)
                    candidate = self._sized(recipe, share)
                    # A larger encoder that sees less of the data than a smaller one did is no gain.
                    if not (candidate and second_choice and self._has_fewer_rows(candidate)):
                        yield candidate

    def _students(self, count: int) -> Iterator[Candidate | None]:
        """The best quick recipes, each with its teacher."""
        fast = self.standings.fast
        limit = max(_LATENCY_TOLERANCE * self.standings.max_ms, latency(fast) if fast else 0)
        light = [each for each in self._best_of_each() if each.candidate.recipe.role == "light"]
        light.sort(key=self._promise_as_student, reverse=True)
        for attempt in [each for each in light if latency(each) <= limit][:count]:
            recipe, teacher = attempt.candidate.recipe, self._teacher_of(attempt)
            if not teacher or self._is_running(recipe):
                continue
            name = teacher.candidate.name
            if not any(each.candidate.teacher == name and not each.too_slow for each in self._history(recipe)):
                student = self._sized(recipe, _STUDENT_SHARE * self.budget, name)
                # A student that would train on fewer rows than the recipe had without a teacher is not worth trying.
                yield student if student and self.costs.rows(student) >= self.costs.rows(attempt.candidate) else None

    def _promise_as_student(self, attempt: Attempt) -> float:
        """The first choices gain more from a teacher, so a second choice must be clearly ahead of them."""
        return self.standings.gain(attempt) - (_CLOSE_SCORE if attempt.candidate.recipe.second_choice else 0)

    def _teacher_of(self, student: Attempt) -> Attempt | None:
        """The best model. If that is itself quick, an equal of another kind: its mistakes are not the student's."""
        best = self.standings.best
        if best is not self.standings.fast:
            return None if self._teacher_is_training() and not self.survey.folds else best
        if self._teacher_is_training() or not self._near(student, best):
            return None
        others = (each for each in self.standings.kept if each.candidate.recipe.model != student.candidate.recipe.model)
        return next((each for each in others if not each.candidate.teacher and self._near(each, best)), None)

    def _teacher_is_training(self) -> bool:
        """Whether the first fine-tuning is running. One on a sample of the rows does not count, since it may lose."""
        scored = any(each.candidate.recipe.role == "fine-tuned" for each in self.standings.ranked)
        running = (each for each, _ in self.running.values())
        return not scored and any(each.recipe.role == "fine-tuned" and not each.rows for each in running)

    def _larger(self, attempt: Attempt) -> Candidate | None:
        """The same again on more rows, epochs or copies, if there is now time for many more."""
        old, costs = attempt.candidate, self.costs
        if self._is_running(old.recipe) or (old.teacher and not self._can_teach(old.teacher)):
            return None
        new = self._sized(old.recipe, math.inf, old.teacher)
        done = [each.candidate for each in self._history(old.recipe) if each.candidate.teacher == old.teacher]
        most = max(_work(costs, each) for each in done)
        growth = _work(costs, new) / most if new else 0
        whole = growth > 1 and not old.teacher and new == next(self._sizes(old.recipe))
        return replace(new, tuned=old.tuned) if new and (whole or growth >= _GROWTH_TO_RETRAIN) else None

    def _tuned(self, attempt: Attempt) -> Candidate | None:
        from lightning_text.experiments.auto.tuning import next_point

        old = attempt.candidate
        if old.recipe.role == "light" and not old.teacher:
            # The luckiest of many untaught trials would displace a student that is better on new text.
            if self._teacher_is_training():
                return None
            own = (each for each in self.standings.ranked if each.candidate.recipe is old.recipe)
            old = next((each.candidate for each in own if each.candidate.teacher and self._near(each, attempt)), old)
        trials = self._trials(old)
        if not old.recipe.sweep or len(trials) >= _TRIALS or (old.teacher and not self._can_teach(old.teacher)):
            return None
        if not self._fits(old, math.inf):
            return None
        attempts = [each for each in self._history(old.recipe) if each.candidate in trials and each.score is not None]
        scored = [(each.candidate.tuned, self.standings.gain(each)) for each in attempts]
        fixed = self.context.own_options(old.recipe)
        point = next_point(old.recipe.sweep, fixed, scored, seed=len(self.standings.attempts) + len(self.running))
        return replace(old, tuned=point) if point else None

    def _sized(self, recipe: Recipe, seconds: float, teacher: str | None = None) -> Candidate | None:
        """The largest size of the recipe that should finish in this time."""
        stopped = [attempt.candidate for attempt in self._history(recipe) if attempt.too_slow]
        sizes = (each for each in self._sizes(recipe, teacher) if each not in stopped)
        return next((each for each in sizes if self._fits(each, seconds)), None)

    def _sizes(self, recipe: Recipe, teacher: str | None = None) -> Iterator[Candidate]:
        """From the largest down: fewer copies or epochs first, and only then fewer rows."""
        survey, given = self.survey, self.context.own_options(recipe)
        rows = min(survey.rows["train"], self.costs.option(recipe, "data.max_train_rows", survey.rows["train"]))
        most = self.costs.option(recipe, "trainer.max_epochs", 10)
        least = {"light": min(most, 2), "fine-tuned": 1}.get(recipe.role, most)
        epochs = [most] if "trainer.max_epochs" in given else range(most, least - 1, -1)
        whole = Candidate(recipe.name, epochs[-1], rows if rows < survey.rows["train"] else None, teacher)
        if teacher:
            asked = self.context.options.get("teacher_copies")
            amounts = [float(asked)] if asked is not None else [n for n in _COPIES if n * rows <= _MOST_COPIED_ROWS]
            student_epochs = epochs if len(epochs) == 1 else _STUDENT_EPOCHS
            yield from (replace(whole, copies=copies, epochs=count) for copies in amounts for count in student_epochs)
            whole = replace(whole, epochs=student_epochs[-1], copies=float(asked or 0))
            yield whole
        else:
            yield from (replace(whole, epochs=count) for count in epochs)
        fewest = math.inf if survey.folds else self.costs.fewest_rows(recipe)
        while (rows := int(float(f"{rows * 0.75:.2g}"))) >= fewest:
            yield replace(whole, rows=rows)

    def _fits(self, candidate: Candidate, seconds: float) -> bool:
        # Those that are running were not told to leave time for this one's finishing.
        others = max((still for _, still in self.running.values()), default=0)
        allowance = self.allowance(candidate)
        return self.costs.seconds(candidate) <= min(seconds, _SAFETY * allowance) and others <= allowance

    def _share(self, role: Role) -> float:
        return _SHARES[role] * self.budget * (2 / 3 if self.workers == 1 else 1)

    def _history(self, recipe: Recipe) -> list[Attempt]:
        return [attempt for attempt in self.standings.attempts if attempt.candidate.recipe is recipe]

    def _best_of_each(self) -> Sequence[Attempt]:
        best: dict[str, Attempt] = {}
        for attempt in self.standings.ranked:
            best.setdefault(attempt.candidate.recipe_name, attempt)
        return list(best.values())

    def _trials(self, like: Candidate) -> list[Candidate]:
        known = [*(each.candidate for each in self.standings.attempts), *(each for each, _ in self.running.values())]
        return [each for each in known if each.tuned and replace(each, tuned=like.tuned) == like]

    def _is_too_slow(self, name: str) -> bool:
        scored = [each for each in self._history(RECIPES[name]) if each.score is not None]
        return bool(scored) and not any(map(self.standings.in_time, scored))

    def _is_running(self, recipe: Recipe) -> bool:
        return any(candidate.recipe is recipe for candidate, _ in self.running.values())

    def _can_teach(self, name: str) -> bool:
        return any(attempt.candidate.name == name for attempt in self.standings.kept)

    def _suits(self, recipe: Recipe) -> bool:
        return recipe.english in (None, self.survey.english) or "model.encoder" in self.context.own_options(recipe)

    def _distinct(self, recipe: Recipe) -> bool:
        """With an encoder of the user's own, the recipes that differ only in theirs are one."""
        own = "model.encoder" in self.context.own_options(recipe)
        return not (own and (recipe.english is False or recipe.second_choice))

    def _unavailable(self, recipe: Recipe) -> bool:
        encoder = self.context.options.get("model.encoder") or recipe.settings.get("model.encoder", MINILM)
        errors = (attempt.error or "" for attempt in self.standings.attempts)
        return recipe.reads_pieces and any(f"{encoder} could not be loaded" in error for error in errors)

    def _near(self, attempt: Attempt, leader: Attempt | None) -> bool:
        return self.standings.gain(attempt) >= self.standings.gain(leader) - _CLOSE_SCORE

    def _near_fast(self, attempt: Attempt) -> bool:
        return self.standings.in_time(attempt) and self._near(attempt, self.standings.fast)

    def _role_is_near_best(self, role: Role) -> bool:
        best = self.standings.best
        return any(each.candidate.recipe.role == role and self._near(each, best) for each in self.standings.ranked)

    def _encoders_have_lost(self) -> bool:
        best, ranked = self.standings.best, self.standings.ranked
        tried = any(each.candidate.recipe.runs_encoder for each in ranked)
        waiting = any(each.recipe.runs_encoder for each, _ in self.running.values())
        return bool(best and best.candidate.recipe.english is None and tried and not waiting)

    def _has_fewer_rows(self, candidate: Candidate) -> bool:
        best = self.standings.best
        seen = self.costs.rows(best.candidate) if best and candidate.recipe.runs_encoder else 0
        return self.costs.rows(candidate) < seen

    def _is_perfect(self) -> bool:
        fast = self.standings.fast
        return bool(fast and self.standings.in_time(fast) and self.standings.gain(fast) >= 1)


def _work(costs: Costs, candidate: Candidate) -> float:
    return costs.rows(candidate) * (1 + candidate.copies) * candidate.epochs
