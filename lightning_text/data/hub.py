"""Datasets from the Hugging Face Hub, fetched once with `datasets` and kept as Parquet."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.corpus_cache import stamps
from lightning_text.data.download import TIMEOUT, DownloadError
from lightning_text.data.frames import class_names
from lightning_text.errors import UserError
from lightning_text.store.files import cache_dir, cached_folder, digest, is_whole, write_json

# The first of these names that a dataset has becomes our split.
_SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("validation", "val", "valid", "dev", "validation_matched"),
    "test": ("test", "test_matched"),
}


def _key(repo: str, config: str | None) -> str:
    return digest(repo, config, stamps([Path(repo)]))  # `datasets` also takes a local folder.


def is_cached(repo: str, config: str | None) -> bool:
    return is_whole(cache_dir() / "hub" / _key(repo, config), trust_unsealed=True)


def fetch(repo: str, config: str | None) -> dict[str, Path]:
    """A Parquet file for each of the dataset's splits, by its own split names."""
    folder = cached_folder(
        "hub", _key(repo, config), lambda folder: _download(repo, config, folder), trust_unsealed=True
    )
    return {path.stem: path for path in sorted(folder.glob("*.parquet"))}


def _check_reachable() -> None:
    """Fail in seconds where `datasets` would retry for minutes."""
    import requests

    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise DownloadError("the Hugging Face Hub is turned off by HF_HUB_OFFLINE")
    try:
        requests.head(os.environ.get("HF_ENDPOINT") or "https://huggingface.co", timeout=TIMEOUT[0])
    except requests.RequestException as error:
        raise DownloadError(f"the Hugging Face Hub could not be reached ({type(error).__name__})") from error


def _download(repo: str, config: str | None, folder: Path) -> None:
    if not Path(repo).is_dir():
        _check_reachable()
    import datasets
    import pyarrow.parquet as pq

    work = folder / "work"
    try:
        is_csv = datasets.load_dataset_builder(repo, config, cache_dir=str(work)).name == "csv"
        literal = {"keep_default_na": False, "na_values": [""]} if is_csv else {}  # "NA" and "null" are words.
        loaded = datasets.load_dataset(repo, config, cache_dir=str(work), **literal)
    except Exception as error:  # `datasets` raises many unrelated types, its HTTP client's among them.
        raise DownloadError(f"{repo} could not be loaded ({' '.join(str(error).split())[:400]})") from error
    classes: dict[str, dict[str, list[str]]] = {}
    for split, dataset in loaded.items():
        pq.write_table(dataset.data.table, folder / f"{split}.parquet")
        features = {column: getattr(feature, "feature", feature) for column, feature in dataset.features.items()}
        classes[split] = {name: f.names for name, f in features.items() if isinstance(f, datasets.ClassLabel)}
    write_json(folder / "classes.json", classes)
    shutil.rmtree(work, ignore_errors=True)


def locate(source: Source) -> tuple[list[Path], Callable[[], Corpus]]:
    """The files behind `hf:owner/name[:config]`, downloaded if need be, and a function that parses them."""
    repo, _, config = source.dataset.removeprefix("hf:").partition(":")
    repo = str(Path(repo).expanduser()) if repo.startswith("~/") else repo
    if not repo:
        raise UserError("--data.dataset hf: needs a name, as in hf:owner/name or hf:owner/name:config.")
    try:
        files = fetch(repo, config or None)
    except DownloadError as error:
        raise UserError(
            f"{source.dataset}: {error}. Check the name (hf:owner/name[:config]) and the network, "
            "or download the dataset's files and give their folder as --data.dataset."
        ) from error
    return list(files.values()), lambda: _corpus(source, repo, files)


def _corpus(source: Source, repo: str, files: dict[str, Path]) -> Corpus:
    import pyarrow.parquet as pq

    from lightning_text.data.from_files.assemble import corpus_from_tables

    classes = json.loads(next(iter(files.values())).with_name("classes.json").read_text(encoding="utf-8"))
    chosen = {ours: name for ours, names in _SPLIT_NAMES.items() for name in reversed(names) if name in files}
    if not chosen and len(files) > 1:
        raise UserError(
            f"{source.dataset} has no train, validation or test split, only: {', '.join(files)}. "
            "Save the ones you want as train and test files, and give their folder as --data.dataset."
        )
    chosen = chosen or {"train": next(iter(files))}
    notes = [f"Left out the split {name!r}." for name in files if name not in chosen.values()]
    tables = {}
    for ours, theirs in chosen.items():
        table, labelled = pq.read_table(files[theirs]), classes[theirs]
        for column, names in labelled.items():
            table = table.set_column(table.column_names.index(column), column, class_names(table[column], names))
        targets = [source.label_column] if source.label_column in labelled else list(labelled)
        if ours != "train" and targets and all(table[column].null_count == len(table) for column in targets):
            notes.append(f"Left out the split {theirs!r}: its labels are hidden.")
        else:
            tables[ours] = table
    local = Path(repo).is_dir()
    corpus = corpus_from_tables(Path(repo).resolve().name if local else source.dataset, tables, source)
    corpus.private = local
    corpus.notes += notes
    return corpus
