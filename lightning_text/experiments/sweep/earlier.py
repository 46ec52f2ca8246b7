"""Finding the study that a command continues, whichever release began it."""

import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import regex
from sqlalchemy.engine import URL

from lightning_text.errors import UserError
from lightning_text.experiments.editions import Edition, in_words
from lightning_text.experiments.sweep.folder import DATABASE, read_marker
from lightning_text.experiments.sweep.ledger import MARK
from lightning_text.experiments.sweep.plan import Plan
from lightning_text.experiments.sweep.storage import open_locks, open_storage, sqlite_url, storage_errors
from lightning_text.store.files import digest

log = logging.getLogger(__name__)


def default_folder(name: str) -> Path:
    return Path(f"runs/sweep-{_safe(name)}")


def find_study(plan: Plan, run_dir: str | Path | None, shared: URL | None, study: str | None) -> tuple[str, Plan]:
    """The study's name, and the plan as of that study's edition."""
    fresh = _stem(plan) + digest(plan.identity)[:6]  # No time in the name: the same command must find the same sweep.
    folder = Path(run_dir).expanduser() if run_dir else default_folder(study) if study else None
    named = study or (read_marker(folder).get("study") if folder else None)
    marks = _marks(shared) if shared else _local_marks(folder) if folder else _default_marks(plan)
    alike = [name for name in marks if (name == named if named else name.startswith(_safe(f"{plan.spec.name}-")))]
    replays = {digest(vars(plan.edition)): plan}

    def continues(plan: Plan, name: str) -> bool:
        return (name == named or name[:-6] == _stem(plan)) and not plan.changes(marks[name]["settings"], edition)

    for name in sorted(alike, key=lambda name: (name != fresh, name)):
        edition = Edition.stored(marks[name].get("edition"))
        key = digest(vars(edition))
        if continues(plan, name):
            return name, plan
        try:
            then = replays[key] = replays.get(key) or plan.as_of(edition)
        except UserError:  # This command would not have worked then, so it is not the one that began the study.
            continue
        if continues(then, name):
            log.info(
                "The sweep keeps the settings it was begun with, which today's recipe has changed (%s). "
                "To use today's, give a new %s.",
                in_words(then.identity, plan.identity),
                "--study" if shared else "--run_dir",
            )
            return name, then
        if named:  # It is about to be refused, and for what the user changed, not what the release did.
            return name, then
    return named or fresh, plan


def _stem(plan: Plan) -> str:
    return _safe(f"{plan.spec.name}-{plan.dataset}-")


def _default_marks(plan: Plan) -> dict[str, Any]:
    """The studies of this sweep file that are in their default folders."""
    folders = Path().glob(f"{default_folder(plan.spec.name)}-*")
    return {name: mark for at in folders for name, mark in _local_marks(at).items() if at == default_folder(name)}


def _local_marks(folder: Path) -> dict[str, Any]:
    with suppress(UserError):  # A damaged study is reported only if it is the one to continue.
        if (folder / DATABASE).is_file():
            return _marks(sqlite_url(folder / DATABASE))
    return {}


def _marks(url: URL) -> dict[str, Any]:
    """What each of our studies there says of itself, by its name."""
    with storage_errors(url), closing(open_locks(url)) as locks, locks.holding("tables"):
        storage = open_storage(url, create=True)
        try:
            studies = storage.get_all_studies()
            return {each.study_name: each.user_attrs[MARK] for each in studies if MARK in each.user_attrs}
        finally:
            storage.remove_session()
            storage.engine.dispose()


def _safe(name: str) -> str:
    return regex.sub(r"[^\w.-]+", "_", name)
