"""`load_corpus`: from a dataset's name or path to its finished, cached splits."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from lightning_text.data import catalogue
from lightning_text.data.copies import Keys
from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.corpus_cache import cached_corpus
from lightning_text.errors import UserError
from lightning_text.store.files import data_dir
from lightning_text.text.tokenizer import NEWEST_VERSION

_FILE_OPTIONS = (
    *(f"{role}_column" for role in ("text", "pair", "label", "group", "split", "weight", "time")),
    "feature_columns",
    "label_delimiter",
    "encoding",
    "decimal_mark",
)


def load_corpus(source: Source, trained: Keys | None = None) -> Corpus:
    """Load a sample, a catalogue set, an `hf:` dataset, a file or a folder. The tables are memory-mapped.

    Gives train, val and test, except that a fraction of 0 carves none, and `labels` gives no train.
    `trained` has the `row_keys` that a model knows already. Those rows are left out of val and test.
    """
    name = source.dataset
    if source.phrases and not (name in catalogue.ENTRIES and catalogue.ENTRIES[name].phrases):
        sets = " and ".join(entry.name for entry in catalogue.ENTRIES.values() if entry.phrases)
        raise UserError(f"--data.phrases does not apply to {name}: only {sets} have labelled phrases. Remove it.")
    if source.task is None and (source.collection is not None or source.fallback_task == "retrieval"):
        source = replace(source, task="retrieval")
    if name in catalogue.NAMES:
        _check_built_in(source)
        # These play no part, so all models share one cached copy.
        source = replace(source, fallback_task=None, version=NEWEST_VERSION, trained_marks=())
    elif source.task or source.fallback_task not in ("text", "qa"):  # No other fallback changes how a file is read.
        source = replace(source, fallback_task=None)
    label_files = _label_files(source)
    files, read = _locate(source)
    files = [*files, *_collection_files(source), *label_files]
    for option in ("max_train_rows", "max_held_out_rows"):
        if (rows := getattr(source, option)) is not None and rows < 1:
            raise UserError(f"--data.{option} must be at least 1, not {rows}.")
    whole = replace(source, max_train_rows=None, max_held_out_rows=None)  # Parsed once, for samples of any size
    corpus = cached_corpus(whole, files, lambda: _build(whole, read))
    if trained is not None:
        from lightning_text.data.trained_rows import without_trained

        corpus = without_trained(corpus, trained)
    if source != whole and source.labels is None:
        from lightning_text.data.carving import sampled

        corpus = sampled(corpus, source)
    if name in catalogue.NAMES and Path(name).exists() and data_dir() != Path.cwd():
        corpus.notes.append(f"This is the built-in {name}. For the file or folder of that name here, write ./{name}.")
    return corpus


def _collection_files(source: Source) -> list[Path]:
    if source.collection is None or source.task == "text":
        return []
    if source.task != "retrieval":
        raise UserError(f"--data.collection has answers to search among. Remove it, or --data.task {source.task}.")
    path = Path(source.collection).expanduser()
    if not (source.collection and (path.is_file() or path.is_dir())):
        raise UserError(f"--data.collection {source.collection!r} is not a file or a folder.")
    return [path]


def _label_files(source: Source) -> list[Path]:
    if source.label_list is None or source.labels is not None:
        return []
    if not (path := Path(source.label_list).expanduser()).is_file():
        raise UserError(f"--data.labels {source.label_list!r} is not a file. Name a CSV file with a 'label' column.")
    return [path]


def _check_built_in(source: Source) -> None:
    name = source.dataset
    facts = next(facts for facts in catalogue.describe() if facts["name"] == name)
    for option in _FILE_OPTIONS:
        if getattr(source, option) is not None:
            raise UserError(f"--data.{option} is for your own files; the format of {name} is fixed. Remove it.")
    if source.multilabel not in (None, facts["multilabel"]):
        kind = "several labels" if facts["multilabel"] else "one label"
        raise UserError(f"--data.multilabel does not apply to {name}, which has {kind} a row. Remove it.")
    _check_task(name, facts["task"], source.task)


def _check_task(name: str, own: str, asked: str | None) -> None:
    allowed = dict.fromkeys([own, "nli", "retrieval", "text"] if own == "qa" else [own, "text"])
    if asked is not None and asked not in allowed:
        raise UserError(
            f"--data.task {asked} does not fit {name}, which can be used as: {', '.join(allowed)}. "
            "Choose one of those, or another dataset."
        )


def _locate(source: Source) -> tuple[list[Path], Callable[[], Corpus]]:
    """The files behind `source`, downloaded if need be, and a function that parses them."""
    name = source.dataset
    if name in catalogue.NAMES:
        from lightning_text.data.catalogue import loading

        return loading.locate(source)
    if name.startswith("hf:"):
        from lightning_text.data import hub

        return hub.locate(source)
    path = Path(name).expanduser()
    if name and path.exists():
        if not (path.is_file() or path.is_dir()):  # A pipe has no size or date to key the cache on.
            raise UserError(f"--data.dataset {name} is a pipe or a device. Save its content to a file first.")
        return [path], lambda: _read_files(source)
    close = get_close_matches(name.lower(), catalogue.NAMES)
    if path.parent.is_dir() and (path.suffix or len(path.parts) > 1):
        siblings = get_close_matches(path.name, [file.name for file in path.parent.glob("*")])
        close = [str(path.parent / sibling) for sibling in siblings] or close
    raise UserError(
        f"--data.dataset {name!r} is not a file, a folder or a known dataset. "
        + (f"Did you mean {' or '.join(close)}? " if close else "")
        + "`lt-run list datasets` shows the names; a Hugging Face dataset is written hf:owner/name."
    )


def _read_files(source: Source) -> Corpus:
    from lightning_text.data.few_labels import names_only
    from lightning_text.data.from_files.assemble import read_files

    return names_only(source) if source.dataset == source.label_list else read_files(source)


def _build(source: Source, read: Callable[[], Corpus]) -> Corpus:
    from lightning_text.data import carving, few_labels, recast, retrieval

    carving.check_options(source)
    corpus = read()
    _check_task(corpus.name, corpus.task, source.task)
    only_correct = corpus.task == "qa" and all(table["label"].to_numpy().all() for table in corpus.splits.values())
    # Carving comes before any change of task, so a language model never trains on a classifier's test rows.
    if source.labels is None:
        corpus = few_labels.complete(corpus, source)
    else:
        corpus = few_labels.unmarked(corpus) if source.with_train else few_labels.for_scoring(corpus)
    if source.task == "text" and corpus.task != "text":
        return recast.as_text(corpus)
    if source.task == "retrieval" or (source.task is None and only_correct):
        return retrieval.as_retrieval(corpus, source)
    corpus = replace(corpus, task=source.task or corpus.task)
    if source.labels is not None and corpus.task not in ("text", "regression"):
        others = corpus.labels if source.new_labels else []
        return recast.with_labels(corpus, list(dict.fromkeys([*source.labels, *others])))
    return corpus
