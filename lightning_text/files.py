"""Where things are kept on disk, and writes that never leave half a file."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError

FORMAT = 1  # Of checkpoints and result.json
CHECKPOINT_KEY = "lightning_text"  # Of our own part of a checkpoint


def cache_dir() -> Path:
    """`LT_CACHE_DIR`, or the platform's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("LT_CACHE_DIR") or user_cache_path("lightning_text")).expanduser()


def data_dir() -> Path | None:
    """`LT_DATA_DIR`: one subfolder per dataset, tried before any download."""
    folder = os.environ.get("LT_DATA_DIR")
    return Path(folder).expanduser() if folder else None


def shipped(path: str | Path) -> Path:
    """Resolve `configs/...` or `sweeps/...`: a local file wins over the copy inside the package."""
    package = Path(__file__).parent
    for candidate in (Path(path).expanduser(), package / "shipped" / path, package.parent / path):
        if candidate.exists():
            return candidate
    raise UserError(f"{path}: no such file. `lt-run list models` shows the shipped configs.")


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values, for cache keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a sibling path to write; it replaces `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is None:  # Network errors are OSErrors too, and are not ours to word.
            raise
        raise UserError(
            f"Could not write {path}: {error.strerror}. Any earlier copy is intact. "
            "Free some space or choose another folder, then try again."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def make_in_cache(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Set LT_CACHE_DIR elsewhere.") from error


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The cache folder `kind/key`, made by `fill` on first use. Safe against kills and concurrent runs."""
    from filelock import FileLock

    folder = cache_dir() / kind / key
    if folder.is_dir():
        return folder
    partial = folder.with_name(f"{key}.partial")
    make_in_cache(folder.parent)
    with FileLock(folder.with_name(f"{key}.lock")):
        if not folder.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
