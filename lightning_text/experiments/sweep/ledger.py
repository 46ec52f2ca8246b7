"""The study's bookkeeping: an exact budget, however many commands share it and however they end."""

import logging
import uuid
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.engine import URL

from lightning_text.errors import UserError
from lightning_text.experiments.identity import SOURCE, Record
from lightning_text.experiments.sweep.methods import build_method
from lightning_text.experiments.sweep.plan import Plan
from lightning_text.experiments.sweep.space import Values, active
from lightning_text.experiments.sweep.storage import Locks, open_locks, open_storage, public, storage_errors

log = logging.getLogger(__name__)
MARK = "lightning_text"  # The study's attribute that holds its id and its `Record`


@dataclass(frozen=True)
class Claim:
    number: int
    trial_id: int
    values: Values


def stored_records(url: URL) -> dict[str, Record]:
    """The record of each of our studies in this storage, by the study's name."""
    with storage_errors(url), closing(open_locks(url)) as locks, locks.holding("tables"):
        storage = open_storage(url, create=True)
        try:
            ours = [study for study in storage.get_all_studies() if MARK in study.user_attrs]
            return {study.study_name: Record.load(study.user_attrs[MARK]) for study in ours}
        finally:
            storage.remove_session()
            storage.engine.dispose()


class Ledger:
    def __init__(self, url: URL, name: str, plan: Plan, locks: Locks) -> None:
        self.name, self.plan, self.locks = name, plan, locks
        self.claimed: set[int] = set()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with locks.holding("tables"):  # Commands that create them together crash.
            self.storage = open_storage(url, create=True)
            direction = StudyDirection.MINIMIZE if plan.lower_is_better else StudyDirection.MAXIMIZE
            self.study = optuna.create_study(
                storage=self.storage, study_name=name, direction=direction, load_if_exists=True
            )
            if MARK not in self.study.user_attrs and not self.study.trials:
                self.study.set_user_attr(MARK, {"id": uuid.uuid4().hex, **plan.record.plain()})
        self.study_id = self.storage.get_study_id_from_name(name)
        mark = self.study.user_attrs.get(MARK)
        if not mark:
            raise UserError(f"The study {name} in {public(url)} was not made by lt-run. Choose another --study.")
        self.id = mark["id"]
        begun, now = Record.load(mark), plan.record.settings
        for key in begun.changes(plan.record):
            raise UserError(
                f"The sweep {name} was begun with {key} = {begun.settings.get(key)}, which is now {now.get(key)}. "
                "Change it back to continue, or start another sweep with a new --run_dir."
            )
        if SOURCE in now and SOURCE not in begun.settings:  # So that edits from now on are noticed
            self.study.set_user_attr(MARK, mark | {"settings": mark["settings"] | {SOURCE: now[SOURCE]}})

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def ranking(self) -> list[FrozenTrial]:
        """Completed trials, best first. A tie goes to the earlier one, and so to the defaults."""
        sign = 1 if self.plan.lower_is_better else -1
        return sorted(self.trials(TrialState.COMPLETE), key=lambda trial: (sign * (trial.value or 0), trial.number))

    def claim(self) -> Claim | None:
        """An interrupted trial if there is one, else a new one if the budget allows."""
        with self.locks.holding(self.name):
            self._requeue_orphans()
            waiting = self.trials(TrialState.WAITING)
            number = waiting[0].number if waiting else len(self.trials())
            if not waiting and number >= self.plan.trials:
                return None
            listed = self.plan.listed[number] if number < len(self.plan.listed) else None
            parameters = self.plan.parameters if listed is None else list(active(self.plan.parameters, listed))
            if listed is not None and not waiting:
                self.study.enqueue_trial({each.name: each.stored(listed[each.key]) for each in parameters})
            # A stream for each trial: one shared seed would repeat its points after a restart or on another machine.
            seed = (self.plan.spec.seed * 1_000_003 + number) % 2**32
            self.study.sampler = build_method("sampler", self.plan.spec.sampler, seed=seed)
            trial = self.study.ask()
            self.locks.acquire(self._lock(trial.number), wait=True)
            self.claimed.add(trial.number)
            values: Values = {}
            for parameter in parameters:
                if parameter.applies(values):
                    values[parameter.key] = parameter.suggest(trial)
            trial.set_user_attr("values", listed or values)
            return Claim(trial.number, self._id(trial.number), listed or values)

    def finish_trial(self, number: int, state: TrialState, value: float | None, notes: dict[str, Any]) -> None:
        with self.locks.holding(self.name):
            for key, note in notes.items():
                self.storage.set_trial_user_attr(self._id(number), key, note)
            self.study.tell(number, value if state == TrialState.COMPLETE else None, state, skip_if_finished=True)
            self._release(number)

    def requeue_unfinished(self) -> None:
        """Put this command's unfinished trials back in the queue."""
        with self.locks.holding(self.name):
            for number in list(self.claimed):
                self._release(number)
            self._requeue_orphans()

    def _requeue_orphans(self) -> None:
        for trial in self.trials(TrialState.RUNNING):
            if trial.number not in self.claimed and self.locks.acquire(self._lock(trial.number)):
                self.storage.set_trial_state_values(self._id(trial.number), TrialState.WAITING)
                self.locks.release(self._lock(trial.number))
                log.info("Trial %d was interrupted, and is back in the queue.", trial.number)

    def _release(self, number: int) -> None:
        self.claimed.remove(number)
        self.locks.release(self._lock(number))

    def _lock(self, number: int) -> str:
        return f"{self.name} trial {number}"

    def _id(self, number: int) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self.study_id, number)
