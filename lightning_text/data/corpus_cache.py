"""Finished corpora on disk as Arrow files, read back memory-mapped, and their fingerprints."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from lightning_text.data.corpus import Corpus, Source, join_places, part_places
from lightning_text.data.spilling import LARGE
from lightning_text.store.files import atomic_path, cached_folder, digest, write_json


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Path, size and modification time of each file, and of the files within each folder."""
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [(str(file.resolve()), (s := file.stat()).st_size, s.st_mtime_ns) for file in files if file.is_file()]


def _parser_version() -> str:
    """A hash of the code that reads data, so that no change to a parser can leave a stale corpus in use."""
    package = Path(__file__).parents[1]
    files = sorted(file for part in ("data", "readers") for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def fingerprint(corpus: Corpus) -> str:
    """A hash of the texts, labels, features, weights, grouping, splits and collection, and of nothing else."""
    import pyarrow.compute as pc

    state = hashlib.sha256(json.dumps(corpus.labels).encode())
    for split, table in sorted(corpus.splits.items()):
        for name in sorted(table.column_names):
            state.update(f"{split}/{name}/{len(table)}".encode())
            if name.startswith(("text", "pair", "feature")):
                _hash_strings(state, table[name].cast(pa.large_string()))
                continue
            column = table[name].combine_chunks()
            if name == "group":  # Which rows belong together, whatever the groups are called.
                column = column.dictionary_encode().indices.fill_null(-1)
            if pa.types.is_floating(column.type):
                state.update(column.to_numpy().astype("<f8").tobytes())
                continue
            if not pa.types.is_integer(column.type):
                state.update(pc.list_value_length(column).to_numpy().astype("<i8").tobytes())
                column = column.flatten()
            state.update(column.to_numpy().astype("<i8").tobytes())
    if corpus.collection is not None:
        _hash_strings(state, pa.chunked_array([corpus.collection]))
    return state.hexdigest()[:16]


def _hash_strings(state: Any, column: pa.ChunkedArray) -> None:
    """All the lengths and then all the bytes, however the column is chunked."""
    import numpy as np

    chunks = [chunk for chunk in column.chunks if len(chunk)]
    offsets = [np.frombuffer(chunk.buffers()[1], np.int64)[chunk.offset :][: len(chunk) + 1] for chunk in chunks]
    for own in offsets:
        state.update(np.diff(own).tobytes())
    for chunk, own in zip(chunks, offsets):
        state.update(memoryview(chunk.buffers()[2] or b"")[own[0] : own[-1]])


def _write(corpus: Corpus, folder: Path) -> None:
    corpus.fingerprint = fingerprint(corpus)
    tables = join_places(corpus)
    if corpus.collection is not None:
        tables["collection"] = pa.table({"pair": corpus.collection})
    for split, table in tables.items():
        with atomic_path(folder / f"{split}.arrow") as path, pa.ipc.new_file(str(path), table.schema) as writer:
            writer.write_table(table.combine_chunks() if table.nbytes <= LARGE else table)
    facts = {field.name: getattr(corpus, field.name) for field in fields(corpus)}
    write_json(folder / "corpus.json", facts | {"splits": list(tables), "places": {}, "collection": None})


def cached_corpus(source: Source, files: Iterable[Path], build: Callable[[], Corpus]) -> Corpus:
    """The corpus that `build` makes from `files`; built again only when they, `source` or the code change."""
    key = digest(_parser_version(), asdict(source), stamps(files))
    folder = cached_folder("corpora", key, lambda folder: _write(build(), folder))
    pa.default_memory_pool().release_unused()  # Or Arrow keeps the parser's copies beside the mapped files.
    facts = json.loads((folder / "corpus.json").read_text(encoding="utf-8"))
    splits = {s: pa.ipc.open_file(pa.memory_map(str(folder / f"{s}.arrow"))).read_all() for s in facts.pop("splits")}
    if "collection" in splits:
        facts["collection"] = splits.pop("collection")["pair"].combine_chunks()
    return part_places(Corpus(splits=splits, **facts))
