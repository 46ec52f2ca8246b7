import csv
import errno
import gzip
import io
import json
import random
import subprocess
import sys
import tempfile
import tracemalloc

import pandas as pd
import pytest
import torch

from lightning_text import load
from lightning_text.models import HAN
from lightning_text.runtime import predictor
from tests.support import WORDS

TEXTS = ["kab lof", "mib nudan pef. Rob sub.", "NA", "tif", "好 kadan"]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(predictor, "CHUNK_CHARS", 600)


def table(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


@pytest.mark.parametrize("batch_size", [1, 3, 256])
@pytest.mark.parametrize(("kind", "key"), [("classification", "label"), ("multilabel", "labels")])
def test_one_record_for_each_row_with_its_own_columns(predict, saved, write, kind, key, batch_size):
    rows = [{"id": f"00{n}", "Review": text} for n, text in enumerate(TEXTS * 3)]
    path = write("new.csv", pd.DataFrame(rows).to_csv(index=False))
    records, err = predict("--input", path, "--batch_size", batch_size, kind=kind)
    assert list(records[0]) == ["id", "Review", key, "probabilities"]
    assert records == [
        row | found | {"probabilities": pytest.approx(found["probabilities"], abs=1e-6)}
        for row, found in zip(rows, load(saved(kind)).records(TEXTS * 3))
    ]
    assert "text from column 'Review'" in err and "Warning" not in err


@pytest.mark.parametrize("form", ["txt", "stdin", "csv.gz", "json", "parquet", "xlsx", "gb18030", "position"])
def test_every_form_of_input_gives_the_same(predict, write, monkeypatch, tmp_path, form):
    frame, path, options = pd.DataFrame({"text": TEXTS}), tmp_path / f"new.{form}", []
    expected = predict("--input", write("clean.jsonl", frame.to_dict("records")))[0]
    if form in ("txt", "stdin", "gb18030", "position"):
        path.write_bytes("\r\n".join(TEXTS).encode("gb18030" if form == "gb18030" else "utf-16"))
        options = {"gb18030": ["--data.encoding", form], "position": ["--data.text_column", 0]}.get(form, [])
    elif form == "csv.gz":
        path.write_bytes(gzip.compress(frame.to_csv(index=False).encode("utf-8-sig")))
    else:
        {"json": frame.to_json, "parquet": frame.to_parquet, "xlsx": lambda to: frame.to_excel(to, index=False)}[form](
            path
        )
    if form == "stdin":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    records = predict("--input", "-" if form == "stdin" else path, *options)[0]
    assert [list(record.values()) for record in records] == [list(record.values()) for record in expected]


def test_texts_on_the_command_line(predict, saved):
    records = predict("--text", "kab", "--text=-lof")[0]
    assert records == [{"text": t} | found for t, found in zip(["kab", "-lof"], load(saved()).records(["kab", "-lof"]))]
    (record,) = predict("--text", "kab", "--text_pair", "", kind="nli")[0]
    assert record == {"text": "kab", "text_pair": ""} | load(saved("nli")).records("kab", "")[0]
    records = predict("--text", "kab", *(f"--text_pair={text}" for text in TEXTS), kind="qa")[0]
    ranked = sorted(load(saved("qa")).rank("kab", TEXTS), key=lambda row: row["index"])
    assert [(row["text_pair"], row["rank"]) for row in records] == [(row["text"], row["rank"]) for row in ranked]


@pytest.mark.parametrize("kind", ["classification", "multilabel"])
def test_top_k_keeps_each_rows_best_probabilities(predict, write, tmp_path, kind):
    source = ("--input", write("new.txt", "\n".join(TEXTS)))
    whole, cut = (predict(*source, *more, kind=kind)[0] for more in ([], ["--top_k", 2]))
    predict(*source, "--top_k", 2, "--output", "out.csv", kind=kind)
    for full, record, row in zip(whole, cut, table(tmp_path / "out.csv"), strict=True):
        best = sorted(full["probabilities"].items(), key=lambda item: -item[1])[:2]
        assert record == full | {"probabilities": dict(best)} and list(record["probabilities"].items()) == best
        assert [(row[f"top_{n}_label"], float(row[f"top_{n}_probability"])) for n in (1, 2)] == best
        assert len(row) == 6


def test_top_k_is_refused_where_there_are_no_probabilities(lt_run, saved):
    code, out, err = lt_run("predict", "--ckpt_path", saved("qa"), "--text=a", "--text_pair=b", "--top_k=1")
    assert (code, out) == (2, "") and "Remove --top_k" in err


def test_empty_and_truncated_texts_are_kept_and_counted(predict, write):
    records, err = predict("--input", write("new.txt", "kab\n\n" + "lof " * 41 + "\n \n" + "lof " * 40 + "\n"))
    assert len(records) == 5 and records[2]["text"].count("lof") == 41
    assert "2 of 5 rows had an empty text" in err and "1 of 5 rows had a text truncated" in err
    records, err = predict("--input", write("none.csv", "id,text\n"))
    assert records == [] and "no rows" in err


def test_no_input_column_is_overwritten_or_lost(predict, write, tmp_path):
    rows = [{"text": "kab", "label": 1, "input_label": 2, "probabilities": 3, "probability_red": 4, "score": 5}] * 9
    path = write("new.jsonl", [*rows, {"text": "lof", "input_input_label": 6, "label": 7}])
    records, err = predict("--input", path)
    kept = {"input_input_label": 1, "input_label": 2, "input_probabilities": 3, "probability_red": 4, "score": 5}
    assert kept.items() <= records[0].items() and records[0]["label"] in ("red", "green", "blue")
    assert {"input_input_input_label": 6, "input_input_label": 7}.items() <= records[-1].items()
    assert err.count("column 'label' is written as 'input_input_label'") == 1
    predict("--input", path, "--output", "out.csv")
    first, *_, last = table(tmp_path / "out.csv")
    assert (first["probabilities"], first["input_probability_red"], first["input_input_input_label"]) == ("3", "4", "")
    assert (last["score"], last["input_input_input_label"], last["label"]) == ("", "6", records[-1]["label"])
    assert float(last["probability_red"]) == records[-1]["probabilities"]["red"]


@pytest.mark.parametrize("ids", [False, True])
def test_answers_are_ranked_within_their_question_wherever_they_are(predict, write, ids):
    rng = random.Random(0)
    rows = [
        {"question": WORDS[2 + n % 2], "answer": f"{WORDS[2 + n]} kab", "score": "mine", "rank": n}
        | ({"qid": n % 4} if ids else {})
        for n in rng.sample(range(40), 40)
    ]
    records = predict("--input", write("new.jsonl", rows), kind="qa")[0]
    assert [(r["answer"], r["input_score"], r["input_rank"]) for r in records] == [
        (row["answer"], "mine", row["rank"]) for row in rows
    ]
    key = "qid" if ids else "question"
    for record in records:
        assert record["rank"] == 1 + sum(r[key] == record[key] and r["score"] > record["score"] for r in records)
    assert max(record["rank"] for record in records) == (10 if ids else 20)


def test_row_order_does_not_break_ties(predict):
    records = predict("--text", "q", "--text_pair", "a", "--text_pair", "b", kind="qa", name="majority")[0]
    assert [record["rank"] for record in records] == [1, 1]


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("sub/OUT.TSV", "\t")])
def test_cells_that_a_spreadsheet_would_run_stay_text(predict, write, tmp_path, name, separator):
    texts = ["=1+1", "+a", "-b", "@c", "\t=d", " =e", '好, "f"\ng', "-1.5"]
    path = write("new.jsonl", [{"text": text, "=h": -2, "more": {"a": [None]}} for text in texts])
    assert predict("--input", path, "--output", name, labels=("=x", "=y", "=z"))[0] == []
    rows = table(tmp_path / name, separator)
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:6]] + texts[6:]
    assert list(rows[0]) == ["text", "'=h", "more", "label", "probability_=x", "probability_=y", "probability_=z"]
    assert (rows[0]["'=h"], rows[0]["more"], rows[0]["label"][:2]) == ("-2", '{"a": [null]}', "'=")
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")


def test_several_labels_in_a_cell_and_no_mark_before_ascii(predict, write, tmp_path):
    (record,) = predict("--text", "kab", kind="multilabel")[0]
    predict("--text", "kab", "--output", "out.csv", kind="multilabel")
    assert json.loads(table(tmp_path / "out.csv")[0]["labels"]) == record["labels"]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"text,labels,")


def test_json_keeps_every_character_and_prints_no_control_code(lt_run, saved, write, tmp_path):
    text = "好\x1b[2J\x9b1m\u202e\u2028\udc80"
    _, out, _ = lt_run("predict", "--ckpt_path", saved(), "--text", text)
    assert json.loads(out)["text"] == text and "好" in out and out[:-1].isprintable()
    lt_run("predict", "--ckpt_path", saved(), "--text", text, "--output", "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == out


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_output_is_replaced_only_by_a_whole_one(lt_run, saved, write, tmp_path, name):
    old, command = write(name, "earlier"), ("predict", "--ckpt_path", saved(), "--input", "new.csv", "--output", name)
    old.chmod(0o600)
    write("new.csv", "id,text\n" + "1,kab\n" * 510 + "2,lof,extra\n")
    code, _, err = lt_run(*command)
    assert code == 2 and "line 512" in err
    assert old.read_text() == "earlier" and {path.name for path in tmp_path.iterdir()} == {"new.csv", name}
    write("new.csv", "id,text\n1,kab\n")
    assert lt_run(*command)[0] == 0 and "kab" in old.read_text() and old.stat().st_mode & 0o777 == 0o600


def test_a_full_temporary_folder_is_explained(lt_run, saved, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    run = saved("qa")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    code, out, err = lt_run("predict", "--ckpt_path", run, "--text", "kab", "--text_pair", "lof")
    assert (code, out) == (2, "") and "TMPDIR" in err


@pytest.mark.parametrize(
    ("source", "output"),
    [("in/a.csv", "in/../in/a.csv"), ("in/a.csv", "link.csv"), ("in", "in/a.csv"), ("-", "link.csv")],
)
def test_the_input_is_never_overwritten(lt_run, saved, write, tmp_path, monkeypatch, source, output):
    (tmp_path / "in").mkdir()
    path = write("in/a.csv", "text\nkab\n")
    (tmp_path / "link.csv").symlink_to(path)
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        code, _, err = lt_run("predict", "--ckpt_path", saved(), "--input", source, "--output", output)
    assert code == 2 and "would overwrite the input" in err and path.read_text() == "text\nkab\n"


@pytest.mark.parametrize("command", ["predict", "explain"])
@pytest.mark.parametrize(
    ("kind", "argv", "message"),
    [
        ("classification", "", "--text --input is required"),
        ("classification", "--text a --input new.csv", "not allowed with"),
        ("classification", "--text -a", "--text=-T"),
        ("classification", "--text a --text_pair b", "Remove --text_pair"),
        ("classification", "--text a --data.text_column 0", "goes with --input"),
        ("classification", "--input new.csv --data.pair_column 1", "Remove --data.pair_column"),
        ("classification", "--input new.csv --data.text_column body", "no column 'body'"),
        ("classification", "--input absent.csv", "absent.csv"),
        ("classification", "--input=", "--input is empty"),
        ("classification", "--text a --output out.xlsx", "must end in"),
        ("classification", "--text a --output .", "is not a file"),
        ("classification", "--text a --batch_size 0", "--batch_size"),
        ("classification", "--text a --device abacus", "'abacus' cannot be used"),
        ("classification", "--text a --ckpt_path absent", "no such run folder"),
        ("nli", "--text a", "Give the second with --text_pair"),
        ("nli", "--text a --text b --text_pair c", "one --text_pair for each"),
        ("nli", "--input new.csv --text_pair c", "goes with --text"),
        ("nli", "--input new.csv", "--data.pair_column"),
    ],
)
def test_mistakes_exit_2_with_the_fix(lt_run, saved, write, command, kind, argv, message):
    write("new.csv", "id,text\n1,kab\n")
    code, out, err = lt_run(command, "--ckpt_path", saved(kind), *argv.split())
    assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_a_class_of_the_users_own_needs_trust(lt_run, saved, write, tmp_path, monkeypatch, command):
    module = f"own_model_to_{command}"
    write(f"{module}.py", f"from {HAN.__module__} import HAN\nclass Own(HAN): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = torch.load(saved() / "best.ckpt")
    checkpoint["lightning_text"]["class_path"] = f"{module}.Own"
    torch.save(checkpoint, "own.ckpt")
    code, _, err = lt_run(command, "--ckpt_path", "own.ckpt", "--text", "kab")
    assert code == 2 and "--trust true" in err and module not in sys.modules
    assert lt_run(command, "--ckpt_path", "own.ckpt", "--text", "kab", "--trust", "true")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "output"), [("nli", "out.jsonl"), ("qa", "out.csv")])
def test_memory_does_not_grow_with_the_file(predict, write, monkeypatch, kind, output):
    monkeypatch.setattr(predictor, "CHUNK_CHARS", 400_000)
    peaks = []
    for size in (1, 700, 2700):
        rows = ({"question": f"kab {n % 500}", "answer": "lof", "notes": "x" * 4000} for n in range(size))
        path = write("new.jsonl", rows)
        tracemalloc.start()
        predict("--input", path, "--output", output, kind=kind, name="majority")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1_000_000  # The extra rows are 8 MB.


def test_one_huge_text(predict, write):
    (record,), err = predict("--input", write("new.txt", "kab lof. " * 600_000))
    assert len(record["text"]) == 5_400_000 and "truncated" in err


def test_help_does_not_import_torch():
    script = """
import contextlib, sys
from lightning_text.cli.main import main
for command in ("predict", "explain"):
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "--batch_size" in done.stdout and "--limit" in done.stdout
