# ruff: noqa: F401, F811 (fixtures are imported by name)
import hashlib
import io
import socket
import tarfile
import zipfile
from dataclasses import replace

import pytest

from lightning_text.data import catalogue
from lightning_text.data.catalogue.entry import by_split
from lightning_text.data.catalogue.loading import load_split
from lightning_text.data.corpus import Source
from lightning_text.data.download import DownloadError, File, fetch
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError
from tests.data.loopback import data_dir, offline, server

BODY = b"some text\n" * 1000


def archive(kind, members):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as zipped:
            for name, body in members.items():
                zipped.writestr(name, body)
    else:
        with tarfile.open(fileobj=buffer, mode="w:" + kind.split(".")[1]) as tarred:
            for name, body in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(body)
                tarred.addfile(info, io.BytesIO(body))
    return buffer.getvalue()


def kept(tmp_path):
    return [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_downloads_once_with_progress_on_stderr(server, capsys, algorithm):
    server.files["a.txt"] = BODY
    file = File("a.txt", server.url + "a.txt", hashlib.new(algorithm, BODY).hexdigest())
    assert fetch("set", file).read_bytes() == fetch("set", file).read_bytes() == BODY
    assert server.asked == ["a.txt"]
    output = capsys.readouterr()
    assert "a.txt" in output.err and not output.out


@pytest.mark.parametrize("fault", ["checksum", "could not be fetched", "404", "web page"])
def test_a_bad_download_leaves_nothing_and_can_be_retried(server, tmp_path, fault):
    file = File("a.txt", server.url + "a.txt", hashlib.sha256(BODY).hexdigest() if fault == "checksum" else None)
    if fault != "404":
        server.files["a.txt"] = b"<!DOCTYPE html>Sign in" if fault == "web page" else b"other"
    if fault == "could not be fetched":
        server.cut.add("a.txt")
    with pytest.raises(DownloadError, match=fault):
        fetch("set", file)
    assert kept(tmp_path) == []
    server.files["a.txt"] = BODY
    server.cut.clear()
    assert fetch("set", file).read_bytes() == BODY


def test_a_download_has_the_permissions_of_any_new_file(server, tmp_path):
    server.files["a.txt"] = BODY
    (tmp_path / "plain").touch()
    assert fetch("set", File("a.txt", server.url + "a.txt")).stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_closed_port_is_a_download_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(DownloadError, match="ConnectionError"):
            fetch("set", File("a.txt", f"http://127.0.0.1:{closed.getsockname()[1]}/a.txt"))


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar.bz2"])
def test_members_share_one_archive_download(server, kind):
    server.files[f"all.{kind}"] = archive(kind, {"__MACOSX/._a.txt": b"junk", "top/a.txt": b"A", "top/b.txt": b"B"})
    url = f"{server.url}all.{kind}"
    assert [fetch("set", File(f"in/{n}", url, member=n)).read_bytes() for n in ("a.txt", "b.txt")] == [b"A", b"B"]
    assert len(server.asked) == 1


@pytest.mark.parametrize("body", [b"not an archive", archive("zip", {"other.txt": b"x"})], ids=["damaged", "other"])
def test_a_wrong_archive_is_not_kept(server, tmp_path, body):
    server.files["all.zip"] = body
    with pytest.raises(DownloadError, match=r"lacks a\.txt"):
        fetch("set", File("a.txt", server.url + "all.zip", member="a.txt"))
    assert kept(tmp_path) == []


def test_only_the_missing_split_is_downloaded(server, data_dir, monkeypatch):
    files = by_split("train.label", None, "test.label", url=server.url)
    monkeypatch.setitem(catalogue.ENTRIES, "trec", replace(catalogue.ENTRIES["trec"], files=files))
    server.files["train.label"] = "".join(f"HUM:ind Who is {i} ?\n" for i in range(10)).encode()
    data_dir("trec/test.label", "LOC:city Where ?\n")
    corpus = load_corpus(Source("trec"))
    assert {split: len(table) for split, table in corpus.splits.items()} == {"train": 9, "val": 1, "test": 1}
    assert corpus.partial == ["train", "test"]
    assert server.asked == ["train.label"]


@pytest.mark.parametrize("name", catalogue.ENTRIES)
def test_no_network_names_the_files_and_the_folder(name, data_dir, tmp_path, offline):
    entry = catalogue.ENTRIES[name]
    with pytest.raises(UserError) as error:
        load_corpus(Source(name))
    assert str(tmp_path / "data" / entry.folder) in str(error.value)
    assert all(f"  {file.name}" in str(error.value) for files in entry.files.values() for file in files)
    assert len(offline) <= 2  # One timeout for the official source and one for the Hub, however many files.


def test_without_a_data_folder_the_error_says_to_set_one():
    with pytest.raises(UserError, match="a folder named sst, and set LT_DATA_DIR"):
        load_corpus(Source("sst2"))


def test_the_official_imdb_archive_equals_the_json_lines_copy(data_dir):
    reviews = {"aclImdb/test/neg/0_1.txt": b"Bad.<br />Very.", "aclImdb/test/pos/0_9.txt": b"Good."}
    reviews |= {"aclImdb/train/pos/1_9.txt": b"Train.", "aclImdb/test/urls_pos.txt": b"x"}
    data_dir("imdb/aclImdb_v1.tar.gz", archive("tar.gz", reviews))
    official = load_split("imdb", "test")
    assert {row["text"]: row["label"] for row in official.to_pylist()} == {"Bad.\nVery.": 0, "Good.": 1}
    data_dir("imdb/test.jsonl", '{"label": "pos", "text": "Good."}\n{"label": "neg", "text": "Bad.<br />Very."}\n')
    data_dir("imdb/aclImdb_v1.tar.gz", b"")
    assert load_split("imdb", "test") == official
