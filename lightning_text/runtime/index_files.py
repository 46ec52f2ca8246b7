"""The files of an index. All are data.

index.json names a subfolder that holds the rest. A new index is written beside the old subfolder and index.json is
then replaced, so a reader finds one index or the other, whole, even if the writer is killed.

| In the subfolder | Holds |
|---|---|
| model/, reranker/ | Bundles |
| rows.jsonl | For each answer: its `index` in the input, its `text` and the input's `columns` |
| row_starts.bin, passage_starts.bin | Where each answer's line, and its passages, begin; then where the last ends |
| passages.bin, passage_hashes.bin | Each passage's start and end within its answer, and a hash of its text |
| vectors.bin | Each passage's vector |
| bm25_*.bin, bm25_words.json | The matrix of BM25 scores, if BM25 has any weight |
"""

import json
import mmap
import os
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from lightning_text.errors import UserError
from lightning_text.runtime.bundle_files import mapped_copy
from lightning_text.store.migrations import INDEX_FORMAT
from lightning_text.text import bm25

MANIFEST, MODEL, RERANKER, ROWS, BM25_WORDS = "index.json", "model", "reranker", "rows.jsonl", "bm25_words.json"
ROW_STARTS, PASSAGE_STARTS, PASSAGES = "row_starts.bin", "passage_starts.bin", "passages.bin"
PASSAGE_HASHES, VECTORS = "passage_hashes.bin", "vectors.bin"
BM25_ARRAYS = {name: f"bm25_{name}.bin" for name in bm25.ARRAYS}
TYPES: dict[str, Any] = {
    **dict.fromkeys((ROW_STARTS, PASSAGE_STARTS, PASSAGES, PASSAGE_HASHES), np.int64),
    VECTORS: np.float32,
    **{BM25_ARRAYS[name]: kind for name, kind in bm25.ARRAYS.items()},
}
Contents = dict[str, bytes | mmap.mmap]
_FIELDS = {"folder": str, "answers": int, "passages": int, "sha256": dict, "models": dict}


def is_index(path: str | os.PathLike[str]) -> bool:
    return (Path(path).expanduser() / MANIFEST).is_file()


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > INDEX_FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error})") from error
    if newer:
        raise UserError(
            f"{folder} is an index of format {manifest['format']}, and this release reads up to {INDEX_FORMAT}. "
            "Upgrade lightning_text to open it."
        )
    if not all(isinstance(manifest.get(name), kind) for name, kind in _FIELDS.items()):
        raise damaged(folder, f"{MANIFEST} is incomplete")
    if not all(re.fullmatch(r"\w+(\.\w+)?", name) for name in (manifest["folder"], *manifest["sha256"])):
        raise damaged(folder, f"{MANIFEST} names files outside it")
    return manifest


def read_contents(folder: Path, manifest: dict[str, Any]) -> Contents:
    """A copy of the collection's files, each found whole. Nothing that later happens to the folder changes it."""
    contents: Contents = {}
    for name, checksum in manifest["sha256"].items():
        try:
            with (folder / manifest["folder"] / name).open("rb") as file:
                contents[name], found = mapped_copy(file)
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
        if found != checksum:
            raise damaged(folder, f"{name} is not the file that was written: its checksum differs")
    return contents


def copy_index(folder: Path, target: Path) -> None:
    shutil.copyfile(folder / MANIFEST, target / MANIFEST)
    name = read_manifest(target)["folder"]
    shutil.copytree(folder / name, target / name)


def damaged(folder: Path, reason: str) -> UserError:
    return UserError(
        f"The index {folder} is damaged: {reason}. Copy the whole folder again, or make it again with `lt-run index`."
    )
