"""Finding the runs that a suite has begun, whichever release began them."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.editions import Edition, in_words
from lightning_text.experiments.suite.plan import Entry, Plan
from lightning_text.experiments.sweep.configs import as_stored
from lightning_text.store.files import write_json, write_text
from lightning_text.store.migrations import VERSION
from lightning_text.store.run_files import CONFIG

log = logging.getLogger(__name__)
TUNING = "tuning"


def tuning_folder(entry: Entry, root: Path) -> Path:
    return root / TUNING / entry.folder


def entries_in(plan: Plan, root: Path) -> list[Entry]:
    """The plan's entries, each as of the edition that it was begun with in this folder."""
    pairs = [(_continued(plan, entry, root), entry) for entry in plan.entries]
    begun = {now.dataset.key: then for then, now in pairs if then is not now}
    pairs = [
        (_on_the_same_rows(plan, now, begun.get(now.dataset.key)) if then is now else then, now) for then, now in pairs
    ]
    if changed := [(then, now) for then, now in pairs if _settings(then) != _settings(now)]:
        then, now = max(changed, key=lambda pair: pair[0].folder != pair[1].folder)
        log.info(
            "These keep the settings they were begun with, which today's recipes have changed: %s (%s on %s: %s). "
            "To use today's, give a new --run_dir.",
            ", ".join(dict.fromkeys(entry.name for entry, _ in changed)),
            *(then.name, then.dataset.name, in_words(_settings(then), _settings(now))),
        )
    return [then for then, _ in pairs]


def remember(entries: Iterable[Entry], root: Path) -> None:
    """Store the edition of each entry that is about to begin."""
    for entry in entries:
        if entry.folder not in _begun(entry, root):
            write_json(_record(entry.folder, root), as_stored(vars(entry.edition)))
        elif entry.source and entry.folder == entry.folder_without_source:
            write_text(_source_record(entry.folder, root), entry.source)


def _continued(plan: Plan, entry: Entry, root: Path) -> Entry:
    for folder in sorted(_begun(entry, root), key=lambda folder: (folder != entry.folder, folder)):
        edition = _edition(_record(folder, root))
        with suppress(UserError):  # Then this command is not the one that began those runs.
            then = plan.entry(entry.name, entry.dataset.read_as(_version(edition, entry)), edition)
            if then.folder == folder or (then.folder_without_source == folder and not _is_edited(then, root)):
                return replace(then, seeds=entry.seeds, folder=folder)
        if folder == entry.folder:  # The same settings, though they came from elsewhere then
            return plan.entry(entry.name, entry.dataset, Edition(defaults=edition.defaults))
    return entry


def _version(edition: Edition, entry: Entry) -> int:
    """That of the rules by which this edition reads and splits a file."""
    return edition.unstated(entry.checked.defaults)[VERSION]


def _on_the_same_rows(plan: Plan, entry: Entry, begun: Entry | None) -> Entry:
    """A model that joins a suite gets today's recipe, and the splits of the models that are there."""
    if begun is None or begun.dataset.identity == entry.dataset.identity:
        return entry
    data = entry.checked.defaults["data"] | {"tokenizer_version": _version(begun.edition, begun)}
    return plan.entry(entry.name, begun.dataset, Edition(defaults={"data": data}))


def _begun(entry: Entry, root: Path) -> set[Path]:
    """The folder stems of this model on this dataset, under any settings, that have a run or a tuning."""
    alike = f"{entry.folder.as_posix().rpartition('-')[0]}-{'[0-9a-f]' * 6}"
    names = [config.parent.name.rpartition("-seed")[0] for config in root.glob(f"{alike}-seed*/{CONFIG}")]
    return {entry.folder.with_name(name) for name in (*names, *(path.name for path in root.glob(f"tuning/{alike}")))}


def _record(folder: Path, root: Path) -> Path:
    return root / "begun_with" / f"{folder}.json"


def _source_record(folder: Path, root: Path) -> Path:
    """For runs whose folder's name does not cover the user's code: its hash when they were first continued."""
    return _record(folder, root).with_suffix(".source")


def _is_edited(entry: Entry, root: Path) -> bool:
    record = _source_record(entry.folder_without_source, root)
    return record.is_file() and record.read_text(encoding="utf-8") != entry.source


def _edition(record: Path) -> Edition:
    try:
        return Edition.stored(json.loads(record.read_text(encoding="utf-8")) if record.is_file() else None)
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"{record} cannot be read: {error}. Restore it, or choose another --run_dir.") from error


def _settings(entry: Entry) -> dict[str, Any]:
    search = {f"space: {key}": values for key, values in entry.sweep.space.items()} if entry.sweep else {}
    return {key: value for key, value in (entry.checked.settings | search).items() if key != "data.dataset"}
