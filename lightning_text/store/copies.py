"""Replacing a folder that we handed to the user, without losing anything that they have since put in it."""

import logging
import os
import shutil
from itertools import count
from pathlib import Path

from lightning_text.store.files import checksum, new_folder_path
from lightning_text.store.run_files import LOCK

log = logging.getLogger(__name__)
Checksums = dict[str, str]  # By each file's path within a folder


def replace_copy(target: Path, source: Path, as_written: Checksums, leave_out: str) -> Checksums:
    """Make `target` a copy of `source`, less the files named `leave_out`. Returns the next call's `as_written`."""
    new = target.with_name(f".{target.name}.new.partial")
    shutil.rmtree(new, ignore_errors=True)
    with new_folder_path(new) as draft:
        shutil.copytree(source, draft, dirs_exist_ok=True, ignore=shutil.ignore_patterns(LOCK, leave_out))
    written, old = checksums(new), _set_aside(target, as_written)
    new.rename(target)
    shutil.rmtree(old, ignore_errors=True)
    return written


def remove_copy(target: Path, as_written: Checksums) -> None:
    shutil.rmtree(_set_aside(target, as_written), ignore_errors=True)


def checksums(folder: Path) -> Checksums:
    """Of each file at any depth. Links and the like have an empty one."""
    files = (path for path in folder.rglob("*") if path.name != LOCK and (path.is_symlink() or not path.is_dir()))
    return {path.relative_to(folder).as_posix(): checksum(path) if path.is_file() else "" for path in files}


def _set_aside(target: Path, as_written: Checksums) -> Path:
    """Move a copy out of the way. Returns what may then be deleted, which is never a user's work."""
    old = target.with_name(f".{target.name}.old.partial")
    shutil.rmtree(old, ignore_errors=True)
    if target.is_symlink() or target.is_file() or not checksums(target).items() <= as_written.items():
        names = (target.with_name(f"{target.name}-edited-{number}") for number in count(1))
        kept = target.rename(next(name for name in names if not os.path.lexists(name)))
        log.warning("%s has a new model. You had changed that folder, so yours is now %s.", target, kept)
    elif target.exists():
        target.rename(old)
    return old
