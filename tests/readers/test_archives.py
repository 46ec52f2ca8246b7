import bz2
import gzip
import lzma

import pytest

from lightning_text.errors import UserError
from lightning_text.readers import archives
from lightning_text.readers.inputs import read_inputs
from tests.data.test_download import archive
from tests.readers.conftest import to_bytes

ROWS = [("bad", "neg"), ("good", "pos")]
TABLE = [("text", "label"), *ROWS]
CSV = to_bytes("csv", TABLE)
KINDS = ["zip", "tar.", "tar.gz", "tar.bz2", "tar.xz"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["csv", "jsonl.gz", "parquet", "xlsx"])
def test_an_archive_of_one_table_is_that_table(files, pipe, kind, form):
    content = archive(kind, {f"./top/test.{form}": to_bytes(form, TABLE), "README.md": b"About"})
    corpus = files.read(content, f"reviews.{form}.{kind}".rstrip("."))
    assert (corpus.name, files.named(corpus)) == ("reviews", ROWS)
    pipe(content)
    assert [row.text for row in read_inputs("-", pairs=False)] == ["bad", "good"]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    "members",
    [
        {"data/train.csv": CSV, "data/valid.csv": CSV, "__MACOSX/data/._train.csv": bytes(9)},
        {f"{split}.csv.zip": archive("zip", {f"{split}.csv": CSV}) for split in ("train", "dev")},
        {f"{split}/{label}/1.txt": text.encode() for split in ("train", "dev") for text, label in ROWS},
    ],
    ids=["tables", "archives", "classes"],
)
def test_an_archive_reads_as_the_folder_it_holds(files, kind, members):
    corpus = files.read(archive(kind, members), "download")
    assert files.named(corpus) == files.named(corpus, "val") == ROWS
    assert corpus.splits == files.read(members).splits


def test_an_archive_beside_its_unpacked_files_is_passed_over(files):
    corpus = files.read({"train.csv": CSV, "train.csv.zip": archive("zip", {"train.csv": CSV})})
    assert files.named(corpus) == ROWS
    assert "did not read 'train.csv.zip'" in files.notes(corpus)


def nested(depth):
    return archive("zip", {"inner.zip": nested(depth - 1)}) if depth else CSV


def with_password():
    content = bytearray(archive("zip", {"data.csv": CSV}))
    content[content.rindex(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive("zip", {"a.csv": CSV})[:-30], "data.zip: the compressed file is damaged"),
        (archive("zip", {"a.csv": CSV}).replace(b"good", b"gold"), "data.zip/a.csv: the compressed file is damaged"),
        (archive("zip", {"a.csv": CSV}).replace(b"a.csv", b"\0.csv"), "data.zip: the compressed file is damaged"),
        (archive("tar.", {"a.csv": CSV * 99})[:999], "damaged or cut short"),
        (archive("zip", {"a.csv": CSV + b"x,y,z\n"}), "data.zip/a.csv, line 4: 3 fields"),
        (archive("zip", {"a.csv": CSV, "b.csv": CSV}), "cannot tell how to use 'a.csv', 'b.csv'"),
        (archive("zip", {}), "has no data files"),
        (with_password(), "has a password"),
        (nested(4), "nested more than 3 deep"),
        (b"7z\xbc\xaf\x27\x1c", "Unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_archives_say_why(files, content, message):
    assert message in files.error(content, "data.zip")


BLANKS = CSV + (b" " * 999 + b"\n") * 2000
BOMBS = {
    "gz": lambda: gzip.compress(BLANKS),
    "bz2": lambda: bz2.compress(BLANKS, 1),
    "xz": lambda: lzma.compress(BLANKS, preset=0),
    "tar.gz": lambda: archive("tar.gz", {"a.csv": BLANKS}),
    "gz in zip": lambda: archive("zip", {"a.csv.gz": gzip.compress(BLANKS)}),
    "parquet": lambda: to_bytes("parquet", [*TABLE, *[("a" * 2000, "pos")] * 1000]),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_the_limit_on_unpacked_size_can_be_raised(files, pipe, monkeypatch, kind):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_GB", 0.001)
    content = BOMBS[kind]()
    assert "--data.max_unpacked_gb" in files.error(content, encoding="utf-8")
    assert files.rows(content, max_unpacked_gb=0.003)[:2] == ROWS
    assert files.inputs(content, max_unpacked_gb=0.003)[0].text == "bad"
    pipe(content)
    with pytest.raises(UserError, match="unpacks to more than"):
        list(read_inputs("-", pairs=False))


def test_ordinary_text_of_any_size_is_within_the_limit(files, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_GB", 1e-9)
    table = [*TABLE, *((f"review number {n}", "pos") for n in range(999))]
    assert len(files.rows(table, "data.csv.gz")) == 1001
    assert "limit of 1e-06 GB" in files.error(archive("zip", {"a.csv": to_bytes("csv", table)}), max_unpacked_gb=1e-6)
