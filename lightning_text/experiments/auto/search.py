"""Run the policy's candidates, then combine them and finish the winners. The best so far can always be used."""

import logging
import math
import signal
import textwrap
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import WHOLE, Attempt, Candidate, Context, Work
from lightning_text.experiments.auto.folder import BUNDLE, REPORT, AutoFolder
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.auto.report import write_report
from lightning_text.experiments.auto.request import Request
from lightning_text.experiments.auto.standings import TIMING_NOISE, Standings, latency
from lightning_text.experiments.auto.summary import about_the_data, summarise
from lightning_text.experiments.bundle_cost import typical_milliseconds
from lightning_text.experiments.executors import Job, Outcome
from lightning_text.experiments.runner import Runner, by_name
from lightning_text.reports.formats import duration

log = logging.getLogger(__name__)
TRY_CANDIDATE = by_name(f"{__package__}.work:try_candidate")
_CHOOSE_ENSEMBLES = by_name(f"{__package__}.ensembles:choose_ensembles")
_FINISH = by_name(f"{__package__}.finishing:finish")
_OVERRUN = 1.1


class Search:
    def __init__(self, request: Request, context: Context, folder: AutoFolder, runner: Runner, started: float) -> None:
        self.request, self.context, self.folder, self.runner, self.started = request, context, folder, runner, started
        self.standings = Standings(folder.attempts, context.survey.metric, request.max_ms, request.max_mb)
        while folder.forget_missing([*self.standings.leaders.values()]):
            pass
        self.policy = Policy(request.portfolio, context, self.standings, request.seconds, runner.executor.workers)
        self.running: dict[str, tuple[Candidate, float]] = {}  # With the time at which each should end

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return self.request.seconds - self.spent

    def run(self) -> dict[str, Any]:
        """Returns the summary."""
        self._log_survey()
        try:
            self._deliver()
            self.runner.run(self._jobs(), self._record)
            self._require_models()
            self._time_again()
            self._combine()
            self._finish()
        except KeyboardInterrupt:
            self.running.clear()
            self._deliver()
            usable = f"The best models so far are in {self.folder.path}. " if self.standings.best else ""
            log.warning("Stopped. %sThe same command continues the search.", usable)
            raise
        self.folder.drop_weights(self.standings.kept)
        summary = self._deliver()
        if self.spent > _OVERRUN * self.request.seconds:
            log.warning("This took %s, which is more than --time: one model must always be made.", duration(self.spent))
        return summary

    def _log_survey(self) -> None:
        survey = self.context.survey
        for line in (*about_the_data(survey), *survey.notes):
            log.info("%s", line)
        for warning in survey.warnings:
            log.warning("%s", warning)
        if survey.wandb:
            from lightning_text.training.wandb_state import say_unless_online

            say_unless_online(self.runner.executor.remote)
        earlier = f", after {len(self.folder.attempts)} earlier candidates" if self.folder.attempts else ""
        log.info("Searching in %s%s, %d at a time.", self.folder.path, earlier, self.runner.executor.workers)

    def _jobs(self) -> Iterator[tuple[Candidate, Job] | None]:
        while True:
            running = {name: (each, max(end - self.spent, 0)) for name, (each, end) in self.running.items()}
            candidate = self.policy.next(self.left, running)
            yield (candidate, self._job(candidate)) if candidate else None

    def _job(self, candidate: Candidate) -> Job:
        name, survey, policy, parts = candidate.name, self.context.survey, self.policy, {}
        for fold, part in [*enumerate(self.context.folds), (None, WHOLE)]:
            sources = [self.folder.candidate(source) / part for source in candidate.sources]
            parts[part] = candidate.fit_options(sources, survey.folds, fold)
        work = Work(
            candidate, self.folder.candidate(name), parts, survey.metric, survey.typical_rows, self.request.max_ms
        )
        if candidate.members:  # One that cannot be fast is exported only once, when it is finished.
            quick = self.standings.within_limits(*map(self.standings.named, candidate.members))
            work = replace(work, rows=work.rows if quick else [], limit=self.left)
        else:
            recipe = policy.recipes[candidate.recipe]
            limit = None if policy.is_first() else policy.allowance(recipe)
            teacher = self.standings.named(candidate.teacher) if candidate.teacher else None
            work = replace(work, limit=limit, after_steps=policy.after_steps(recipe, teacher), frozen=recipe.frozen)
        self.running[name] = candidate, self.spent + candidate.seconds
        log.info("%s Starting %s, for at most about %s.", self._clock(), candidate, duration(candidate.seconds))
        return self.runner.job(name, "auto", TRY_CANDIDATE, work)

    def _record(self, candidate: Candidate, outcome: Outcome) -> None:
        del self.running[candidate.name]
        attempt = outcome.value or Attempt(candidate, error=outcome.error)
        if str(signal.strsignal(signal.SIGALRM)) in (attempt.error or ""):
            attempt = Attempt(candidate, too_slow=True)
        attempt.seconds = outcome.seconds
        self.folder.attempts.append(attempt)
        self._deliver()
        if attempt.error:
            log.warning(
                "%s failed: %s Its log is %s.", candidate, textwrap.shorten(attempt.error, 300), outcome.job.log
            )
        elif attempt.too_slow:
            log.info("%s Stopped %s, which would have taken too long.", self._clock(), candidate)
        else:
            best, fast = self.standings.best, self.standings.fast
            leaders = f"Best so far: {self._describe(best)}." + (f" Fast: {self._describe(fast)}." if fast else "")
            log.info("%s %s in %s. %s", self._clock(), self._describe(attempt), duration(attempt.seconds), leaders)

    def _deliver(self) -> dict[str, Any]:
        folder, standings = self.folder, self.standings
        folder.save(self.spent)
        if not standings.best:
            return {}
        folder.deliver(standings.best, standings.fast)
        folder.save(self.spent)
        summary = summarise(self.policy, folder, self.spent)
        write_report(folder.path / REPORT, summary)
        return summary

    def _require_models(self) -> None:
        if self.standings.fast:
            return
        reasons = [reason for each in self.folder.attempts for reason in (each.error, *each.warnings[-1:]) if reason]
        what = "exported" if self.standings.best else "trained"
        logs = self.folder.path / "logs"
        raise UserError(f"No model could be {what}; the logs are in {logs}. {next(iter(reasons), '')}".strip())

    def _time_again(self) -> None:
        """Other jobs slow a bundle down, so those that just missed the limit are timed again on the idle machine."""
        standings, rows = self.standings, self.context.survey.typical_rows
        limit = standings.max_ms
        near = [each for each in standings.front if each.has_weights and limit < latency(each) <= TIMING_NOISE * limit]
        for attempt in near:
            name = attempt.candidate.name
            args = self.folder.candidate(name) / BUNDLE, rows, limit
            outcome = self.runner.run_all({name: self.runner.job(name, "auto", typical_milliseconds, *args)})[name]
            attempt.milliseconds = min(latency(attempt), outcome.value or math.inf)
            if standings.within_limits(attempt):
                return

    def _combine(self) -> None:
        if len(self.standings.ranked) < 2 or self.context.survey.kind == "retrieval" or self.policy.is_perfect():
            return
        job = self.runner.job("ensembles", "auto", _CHOOSE_ENSEMBLES, self.policy, self.folder, self.left)
        (outcome,) = self.runner.executor.run([job])
        if outcome.error:
            log.warning("No ensemble could be chosen: %s", outcome.error)
        self.runner.run(((candidate, self._job(candidate)) for candidate in outcome.value or ()), self._record)

    def _finish(self) -> None:
        waiting = {}
        for attempt in self.standings.leaders.values():
            if not self.folder.is_final(attempt, self.context.survey.test):
                name = attempt.candidate.name
                args = attempt, self.folder.candidate(name), self.context
                waiting[name] = self.runner.job(name, "auto", _FINISH, *args)
                self.folder.deliver_again(name)
        if waiting:
            log.info("%s Finishing the chosen models.", self._clock())
        outcomes = self.runner.run_all(waiting)
        for name, outcome in outcomes.items():
            if outcome.value:  # It may have its first bundle.
                self.folder.attempts[self.folder.attempts.index(self.standings.named(name))] = outcome.value
        if failed := [outcome for outcome in outcomes.values() if outcome.error]:
            self._deliver()
            raise UserError(
                f"{failed[0].job.name} could not be finished: {failed[0].error} Its log is {failed[0].job.log}. "
                f"The models in {self.folder.path} can be used, but may lack their calibration and test scores."
            )

    def _clock(self) -> str:
        return "[{}:{:02} left]".format(*divmod(max(round(self.left), 0), 60))

    def _describe(self, attempt: Attempt | None) -> str:
        assert attempt
        speed = "" if attempt.milliseconds is None else f", {attempt.milliseconds:.2g} ms"
        return f"{attempt.candidate} ({self.standings.metric} {attempt.score:.3f}{speed})"
