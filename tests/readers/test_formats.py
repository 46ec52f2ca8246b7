import bz2
import gzip
import io
import json
import lzma
import re
import tracemalloc

import openpyxl
import pyarrow as pa
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.from_files import collect
from lightning_text.data.from_files.assemble import read_files
from lightning_text.readers import jsonfiles, origin
from lightning_text.readers.table import MAX_COLUMNS, MAX_DEPTH, MAX_FIELD_CHARS

ROWS = [
    ("A café, “très” naïve", "pos"),
    ('He said "no"; twice', "neg"),
    ("two\nlines", "pos"),
    ("NA", "neg"),
    ("null", "pos"),
    ("None", "neg"),
]
TABLE = [("text", "label"), *ROWS]
CSV = 'text,label\n"A café, “très” naïve",pos\n"He said ""no""; twice",neg\n'
CSV += '"two\nlines",pos\nNA,neg\nnull,pos\nNone,neg\n'
SHORT = [("good", "pos"), ("bad", "neg")]
RECORDS = [{"text": text, "label": label} for text, label in SHORT]


@pytest.mark.parametrize("zipped", ["", ".gz"])
@pytest.mark.parametrize("form", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_every_format_gives_the_same_corpus(files, form, zipped):
    corpus = files.read(TABLE, f"reviews.{form}{zipped}")
    assert files.named(corpus) == ROWS
    assert corpus.splits["train"].schema == pa.schema({"text": pa.large_string(), "label": pa.int32()})
    assert (corpus.name, corpus.task, corpus.labels) == ("reviews", "classification", ["neg", "pos"])
    assert (list(corpus.splits), corpus.private, corpus.fingerprint) == (["train"], True, "")
    assert corpus.columns == {"text": "text", "label": "label"}


@pytest.mark.parametrize("form", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "csv.gz"])
def test_the_content_decides_the_format_when_the_name_does_not(files, form):
    assert files.rows(files.write(TABLE, f"data.{form}").read_bytes(), "download") == ROWS


SAVED_AS = {
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "gb18030": CSV.encode("gb18030"),
    "bz2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "decomposed accents": CSV.replace("é", "e\u0301"),
    **{f"separator {s!r}": re.sub(",(label|pos|neg)", rf"{s}\1", CSV) for s in ";\t|"},
    "sep line": "sep=;\n" + re.sub(",(label|pos|neg)", r";\1", CSV),
    "title rows": "Reviews\nExported by,the shop\n,\n\n" + CSV,
    "title that is a column name": "Review,\n" + CSV,
    "code fence": f"```csv\n{CSV}```\n",
    "blank rows": "\n" + CSV.replace("NA,", "\n,\n  \nNA,") + "\n\n",
    "header case and spaces": CSV.replace("text,label", " TEXT , Label "),
    "extra columns": re.sub("(label|pos|neg)\n", r"\1,x,\n", CSV),
    "trailing separators": re.sub("(pos|neg)\n", r"\1,\n", CSV),
    "label spaces": CSV.replace("NA,neg", "NA, neg\xa0"),
    "joined files": CSV.replace("NA,", "\ufefftext,label\nNA,"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(files, name):
    assert files.rows(SAVED_AS[name]) == ROWS


def test_what_was_skipped_or_guessed_is_reported(files):
    content = "Title\ntext,label\ncafé,a\n\n,b\n ,a\nplain,\nmore,b\n,\n".encode("cp1252")
    corpus = files.read(content)
    assert files.named(corpus) == [("café", "a"), ("more", "b")]
    assert files.notes(corpus).splitlines() == [
        "data.csv: text from column 'text', label from column 'label'.",
        "data.csv: not UTF-8, so read as cp1252. If that is wrong, set --data.encoding.",
        "data.csv: skipped 2 blank rows.",
        "data.csv: skipped 1 title row above the header on line 2.",
        "Skipped 2 rows with no text, first at data.csv, line 5.",
        "Skipped 1 row with no label, first at data.csv, line 7.",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("好", "gb18030"),
        ("房间很干净，服务也好😀", "gb18030"),
        ("Größe", "cp1252"),
        ("ação", "cp1252"),
        ("it’s naïve", "cp1252"),
        ("wait… what", "cp1252"),
        ("«\xa0été\xa0» ¡Él!", "cp1252"),
        ("Zapłaciłem rachunek, ale przesyłka zaginęła i proszę o zwrot pieniędzy", "cp1250"),
        ("Děkuji, zásilka přišla včas a všechno je v pořádku", "cp1250"),
        ("Siparişim hâlâ gelmedi, müşteri hizmetleri çağrılarıma yanıt vermiyor, değiştirmek istiyorum", "cp1254"),
        ("Очень хороший фильм советую", "cp1251"),
        ("이 영화는 정말 재미있고 배우들의 연기도 아주 좋았습니다", "euc_kr"),
        ("這部電影很好看，值得推薦", "big5"),
        ("この映画はとても面白かったです", "shift_jis"),
        ("ร้านนี้อาหารอร่อยมากและบริการดี", "cp874"),
    ],
)
def test_short_files_in_legacy_encodings(files, text, encoding):
    assert files.rows(f'text,label\n"{text}",a\nx,b\n'.encode(encoding))[0] == (text, "a")


def test_an_encoding_that_shows_only_late_in_the_file(files):
    content = "text,label\n" + f"{'plain ' * 100},a\n" * 600 + "café,b\n"
    assert files.rows(content.encode("cp1252"))[-1] == ("café", "b")


def test_any_encoding_can_be_named(files):
    assert files.rows("text,label\nłódź,a\nx,b\n".encode("cp1250"), encoding="cp1250")[0] == ("łódź", "a")


@pytest.mark.parametrize(
    "texts",
    [
        ['"never closed', "plain", "more"],
        ['"opens here', "plain", 'and 5"'],
        ['"Quoted" start', 'a 5" disk', '"whole"'],
        ['"whole"', "plain", "more"],
    ],
)
@pytest.mark.parametrize("line", ["{text}\t{label}\n", "{label}\t{text}\n"])
def test_stray_quotes_in_a_tsv_are_text(files, texts, line):
    rows = list(zip(texts, "aba"))
    content = "".join(line.format(text=text, label=label) for text, label in [("text", "label"), *rows])
    assert files.rows(content, "data.tsv") == rows


def test_a_tsv_with_every_field_quoted(files):
    assert files.rows('"text"\t"label"\n"good"\t"pos"\n"bad"\t"neg"\n', "data.tsv") == SHORT


def test_only_cr_and_lf_end_a_line(files):
    assert files.rows("one\x85two\u2028three\n\nfour\n", "data.txt", task="text") == [
        ("one\x85two\u2028three",),
        ("four",),
    ]


def test_fasttext_lines(files):
    assert files.rows("__label__pos good\n\n__label__neg\tbad\n", "data.train") == SHORT
    assert files.rows("good __label__pos\nbad __label__neg\n", "data.txt") == SHORT
    several = files.rows("__label__b __label__a one, two\n__label__a three\n", "data.txt")
    assert several == [("one, two", ["a", "b"]), ("three", ["a"])]


@pytest.mark.parametrize(
    "document",
    [
        {"version": 1, "description": "reviews", "data": RECORDS},
        {"text": ["good", "bad"], "label": ["pos", "neg"]},
        {"text": {"0": "good", "1": "bad"}, "label": {"0": "pos", "1": "neg"}},
        dict(enumerate(RECORDS)),
        {"columns": ["text", "label"], "index": [0, 1], "data": SHORT},
        [("text", "label"), *SHORT],
        {"version": 1, "data": [("text", "label"), *SHORT]},
    ],
)
def test_json_shapes(files, document):
    assert files.rows(json.dumps(document), "data.json") == SHORT


@pytest.mark.parametrize("order", [1, -1])
def test_a_json_object_of_splits_of_arrays(files, order):
    rows = [("a good one", "pos"), ("a bad one", "neg"), ("a fine one", "pos")]
    lists = {"oos_val": [("who won", "oos")], "val": rows[:1], "train": rows}
    corpus = files.read(json.dumps({name: [row[::order] for row in lists[name]] for name in lists}), "data.json")
    assert (files.named(corpus), files.named(corpus, "val")) == (rows, rows[:1])
    assert "did not use the lists 'oos_val'" in files.notes(corpus)


def test_arrays_whose_label_is_unclear_need_positions(files):
    assert "give positions" in files.error(json.dumps([("one text", "another"), ("a third", "the last")]), "data.json")


def test_json_values_that_cross_the_read_window(files, monkeypatch):
    monkeypatch.setattr(jsonfiles, "_PIECE", 3)
    assert files.rows(TABLE, "data.json") == ROWS


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_comments_and_code_fences_round_json_are_skipped(files, form):
    body = files.write(TABLE, f"data.{form}").read_text(encoding="utf-8")
    corpus = files.read(f"// Exported\n```json\n{body}\n```", f"data.{form}")
    assert files.named(corpus) == ROWS
    assert "skipped 3 comment or code fence lines" in files.notes(corpus)


def test_half_an_emoji_in_json_is_replaced(files):
    content = '{"text": "cut \\ud83d", "label": 0}\n{"text": "whole \\ud83d\\ude00", "label": 1}'
    assert files.rows(content, "data.jsonl") == [("cut \ufffd", "0"), ("whole 😀", "1")]


def workbook(sheets, corner=None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if corner:
        sheet[corner] = "stray"
    book.save(buffer)
    return buffer.getvalue()


def test_workbooks(files):
    offset = [["Report"], [], *([None, *row] for row in TABLE), [None, 42, "pos"], [None, None, "neg"]]
    corpus = files.read(workbook({"About": [["Read me first"]], "Data": offset}), "data.xlsx")
    assert files.named(corpus) == [*ROWS, ("42", "pos")]
    assert "no text, first at data.xlsx [Data], row 11" in files.notes(corpus)
    assert "did not read the sheets 'About'" in files.notes(corpus)
    assert list(files.read(workbook({"Test": TABLE, "Train": TABLE}), "data.xlsx").splits) == ["train", "test"]
    assert "'A', 'B' all hold data" in files.error(workbook({"A": TABLE, "B": TABLE}), "data.xlsx")
    assert "limit" in files.error(workbook({"A": TABLE}, corner="XFD1048576"), "data.xlsx")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "data.csv", "data.csv: the file is empty. Add a row"),
        (" \n\n", "data.jsonl", "data.jsonl: the file is empty"),
        ("[]", "data.json", "data.json: the file is empty"),
        ("text,label\n", "data.csv", "data.csv: the file has a header but no rows"),
        ("text,label\n,a\n,b\n", "data.csv", "no row has text in 'text'"),
        ("text,label\na,\nb,\n", "data.csv", "no row has a label"),
        ('text,label\n"a\nb",x\nc, d,y\n', "data.csv", "data.csv, line 4: 3 fields where the header has 2.*quotes"),
        ("text,label,\na,x,\nc, d,y,\n", "data.csv", "data.csv, line 3: 4 fields"),
        ("text\tlabel\na\tx\nb\n", "data.tsv", "data.tsv, line 3: 1 field where the header has 2"),
        ('text,label\na,x\n"open,y\nb,x\n', "data.csv", "data.csv, line 3: .*quote that is not closed"),
        ('{"text": "a", "label": 1}\n\n{"text": b}\n', "data.jsonl", "data.jsonl, line 3: not valid JSON"),
        ('{"text": "a", "label": 1}\n7\n', "data.jsonl", "data.jsonl, line 2: this is not a row"),
        ('{"columns": ["text"], "data": [["a"], 3]}', "data.json", "differ in length"),
        ('[{"text": "a", "label": 1}', "data.json", "cut short"),
        ('{"text": {"a": 1}, "label": 1}\n' * 2, "data.jsonl", "line 1: 'text' holds nested data"),
        ('{"text": "a", "label": {"b": "c"}}\n', "data.jsonl", "line 1: the label holds nested data"),
        ("text,label\né,a\nè,b\n".encode() + b"caf\xe9,a\n", "data.csv", "line 4: .*mixes encodings"),
        (gzip.compress(CSV.encode())[:-12], "data.csv.gz", "damaged or cut short"),
        (b"PAR1\x15 and then nothing", "data.parquet", "damaged or cut short"),
        (b"PK\x03\x04 and then nothing", "data.xlsx", "not a readable spreadsheet"),
        (b"\x89PNG" + bytes(200), "data.csv", "not a text file"),
    ],
)
def test_bad_files_say_where_and_why(files, content, name, message):
    assert re.search(message, files.error(content, name))


def test_a_wrong_encoding_option(files):
    assert "line 2: this is not valid utf-8" in files.error(CSV.encode("cp1252"), encoding="utf-8")
    assert "not a text encoding" in files.error(CSV, encoding="base64")


def test_limits(files, monkeypatch):
    def nested(depth):
        return f'{{"text": "a", "label": 0}}\n{{"text": "b", "label": 1, "x": {"[" * depth}{"]" * depth}}}'

    assert len(files.rows(nested(MAX_DEPTH - 1), "data.jsonl")) == 2
    for depth in (MAX_DEPTH, 200_000):
        assert "line 2: JSON is nested deeper than the limit of 64" in files.error(nested(depth), "data.jsonl")
    assert "limit is 20,000" in files.error("text,label" + ",x" * MAX_COLUMNS + "\n")
    assert "line 3: the label is longer" in files.error(f"text,label\na,b\nc,{'d' * 1001}\n")
    monkeypatch.setattr(origin, "MAX_RECORD_CHARS", 1000)
    monkeypatch.setattr(jsonfiles, "MAX_RECORD_CHARS", 1000)
    assert "line 2: a line is longer than the limit" in files.error(f"text,label\n{'a' * 2000},b\n")
    assert "longer than the limit" in files.error(f'{{"text": "{"a" * 200_000}"}}', "data.json")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_5_mb_text_is_read_and_one_over_the_limit_is_refused(files, form):
    long = "word, " * 900_000 + "end"
    assert files.rows([*TABLE, (long, "pos")], f"data.{form}")[-1] == (long, "pos")
    message = files.error([("text", "label"), ("a" * (MAX_FIELD_CHARS + 1), "pos")], f"data.{form}")
    assert "longer than the limit of 20,000,000 characters" in message


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_rows_go_into_arrow_a_chunk_at_a_time(files, form, monkeypatch):
    monkeypatch.setattr(collect, "CHUNK_CHARS", 500_000)
    rows = [(f"{n} {'word ' * 400}end", str(n % 2)) for n in range(10_000)]
    path = files.write([("text", "label"), *rows], f"data.{form}")
    files.read(TABLE, f"imports.{form}")
    tracemalloc.start()
    corpus = read_files(Source(str(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert files.named(corpus) == rows
    assert peak < corpus.splits["train"].nbytes / 2
