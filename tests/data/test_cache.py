# ruff: noqa: F401, F811 (fixtures are imported by name)
"""What is damaged in the cache is made again; a cache that cannot be written gives one message."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.download import File, fetch
from lightning_text.data.sources import load_corpus
from lightning_text.data.tokenized import tokenize
from lightning_text.data.vectors import load_vectors
from lightning_text.errors import UserError
from lightning_text.store.files import cache_dir, cached_folder, seal_of
from lightning_text.text.tokenizer import Tokenizer
from tests.data.loopback import data_dir, offline, server
from tests.data.test_download import archive

DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": Path.unlink,
}


@pytest.fixture
def loaders(data_dir, server):
    """For each kind of cache, a function that loads through it and gives plain values."""
    source = Source(str(data_dir("data.csv", "text,label\n" + "".join(f"row {n} here,{n % 2}\n" for n in range(150)))))
    vectors = str(data_dir("vectors.txt", "".join(f"word{n} 1 {n}\n" for n in range(150))))
    server.files["all.zip"] = archive("zip", {"a.txt": b"some text\n" * 99})

    def tokens():
        spellings, splits = tokenize(load_corpus(source), Tokenizer())
        return spellings, [values.tolist() for split in splits.values() for values in split["text"]]

    return {
        "corpora": lambda: load_corpus(source).splits["train"].to_pylist(),
        "tokens": tokens,
        "vectors": lambda: (load_vectors(vectors).words, load_vectors(vectors).matrix.tolist()),
        "downloads": lambda: fetch("set", File("a.txt", server.url + "all.zip", member="a.txt")).read_bytes(),
    }


KINDS = ["corpora", "tokens", "vectors", "downloads"]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", KINDS)
def test_any_damaged_file_is_made_again(loaders, kind, damage):
    whole = loaders[kind]()
    paths = [path for path in (cache_dir() / kind).rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert len(paths) > 1
    for path in sorted(paths, reverse=True):
        DAMAGE[damage](path)
        assert loaders[kind]() == whole


def test_an_unsealed_folder_is_kept_only_if_trusted():
    made = []
    for trusted in (True, True, False):
        seal_of(cached_folder("test", "key", lambda _, t=trusted: made.append(t), trust_unsealed=trusted)).unlink(True)
    assert made == [True, False]


@contextmanager
def room_for(size):
    """The system refuses to grow any file past `size`, as it does when the disk is full."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_disk_gives_one_message_and_keeps_nothing(loaders, kind, capsys):
    if kind == "tokens":
        loaders["corpora"]()
    with pytest.raises(UserError, match=r"Cannot write to the cache in .*LT_CACHE_DIR"), room_for(1000):
        loaders[kind]()
    assert {path.suffix for path in (cache_dir() / kind).rglob("*") if path.is_file()} <= {".lock"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_read_only_cache_serves_what_it_has_and_otherwise_says_so(loaders, kind, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    whole = loaders[kind]()
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)  # The first write. Permissions would not stop root.
    assert loaders[kind]() == whole
    for path in (cache_dir() / kind).rglob("*.seal"):
        path.write_text("")
    with pytest.raises(UserError, match=r"Read-only file system.*LT_CACHE_DIR"):
        loaders[kind]()
