"""When labels are numbers to predict."""

import numpy as np
import pytest

from lightning_text.data.corpus import Source
from lightning_text.data.from_files.assemble import read_files
from lightning_text.data.inspection import inspect_corpus
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError


@pytest.fixture
def read(tmp_path):
    def corpus(cells, header="label", load=read_files, **options):
        lines = [f"text\t{header}", *(f"row {number}\t{cell}" for number, cell in enumerate(cells))]
        (tmp_path / "t.tsv").write_text("\n".join(lines), encoding="utf-8")
        return load(Source(str(tmp_path / "t.tsv"), **options))

    return corpus


@pytest.mark.parametrize(
    ("cells", "options", "scores"),
    [
        (["1", "2.5", "-0.25", "1e-3"], {}, [1, 2.5, -0.25, 0.001]),
        (["0.5"] * 12 + ["6"], {}, [0.5] * 12),
        (["0.5"] * 12 + ["7"], {}, [0.5] * 12 + [7]),
        (["4.5", "NA", "", "3.0"], {}, [4.5, 3]),
        (["1.234,5", "2,5 €"], {}, [1234.5, 2.5]),
        (["2", "2,2", "3,2", "3"], {}, [2, 2.2, 3.2, 3]),
        (["1", "1,2", "2"], {"header": "Similarity"}, [1, 1.2, 2]),
        (["1", "1,2", "2"], {"task": "regression"}, [1, 1.2, 2]),
        (["1", "5", "3"], {"task": "regression"}, [1, 5, 3]),
        (["45.000", "12,50"], {}, [45000, 12.5]),
        (["45.000", "800"], {"task": "regression"}, [45000, 800]),
        (["45.000", "1.250"], {}, [45, 1.25]),
        (["45.000", "1.250"], {"task": "regression", "decimal_mark": ","}, [45000, 1250]),
        (["45.000", "1.250"], {"task": "regression", "trained_marks": (("label", ","),)}, [45000, 1250]),
        (["$1,200", "$45,000"], {"task": "regression"}, [1200, 45000]),
        (["05.50", "12.25"], {"header": "score"}, [5.5, 12.25]),
        (["0\t4.5", "1\t2"], {"header": "spam\tscore", "task": "regression"}, [4.5, 2]),
        (["good\t4", "bad\t1"], {"header": "label\tstars", "task": "regression"}, [4, 1]),
        (["1\t0.5", "2\t0.7"], {"header": "score\ttarget", "task": "regression"}, [0.5, 0.7]),
    ],
)
def test_scores(read, cells, options, scores):
    corpus = read(cells, **options)
    assert (corpus.task, corpus.labels, corpus.splits["train"]["label"].to_pylist()) == ("regression", [], scores)


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["1.0", "2.0", "3"], {}, ["1", "2", "3"]),
        (["1,0", "0,0"], {}, ["0", "1"]),
        (["1.000", "2.000"], {}, ["1", "2"]),
        (["01.10", "35.11"], {}, ["01.10", "35.11"]),
        (["35.11", "46.20"], {"header": "category"}, ["35.11", "46.20"]),
        (["10%", "20%"], {}, ["10%", "20%"]),
        (["1", "1,2", "2"], {}, ["1", "2"]),
        (["1.1", "1.2", "other"], {}, ["1.1", "1.2", "other"]),
        (["0.5", "1.5"], {"task": "classification"}, ["0.5", "1.5"]),
        (["0.5", "1.5"], {"version": 1}, ["0.5", "1.5"]),
        (["0\t4.5", "1\t2"], {"header": "spam\tscore"}, ["0", "1"]),
    ],
)
def test_classes(read, cells, options, labels):
    corpus = read(cells, **options)
    assert (corpus.task, corpus.labels) == ("classification", labels)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*np.arange(12) + 0.5, "Total"], {}, "line 14: the score is 'Total', which is not a number"),
        (["1,234", "7"], {"task": "regression"}, "line 2: .* decimals or thousands"),
        (["1.5", "1e40"], {}, "line 3: .* beyond"),
        (["1.5", "2"], {"task": "regression", "multilabel": True}, "one number for each row"),
        (["1.5"] * 20, {"load": load_corpus}, "same score"),
    ],
)
def test_what_cannot_be_a_score_is_refused(read, cells, options, message):
    with pytest.raises(UserError, match=message):
        read(cells, **options)


@pytest.mark.parametrize("options", [{"label_column": "price"}, {"feature_columns": ("price",)}])
def test_a_dot_that_may_mark_thousands_needs_an_option_among_semicolons(files, options):
    content = "text;price;label\na;13.630;x\nb;2.125;y\n"
    assert "the dot of '13.630' may mark decimals or thousands" in files.error(content, **options)
    assert "the dot of '13.630' marks decimals" in files.notes(files.read(content.replace(";", ","), **options))
    assert float(files.rows(content, decimal_mark=".", **options)[0][-1]) == 13.63


AMOUNTS = np.random.default_rng(0).integers(110, 890, 6000).tolist()


@pytest.mark.parametrize(
    ("cells", "options", "task"),
    [
        (AMOUNTS[:600], {}, "regression"),
        (AMOUNTS, {"header": "target"}, "regression"),
        ([f"{n * 50:,} €".replace(",", ".") for n in range(1, 30)] * 9, {}, "regression"),
        ([*range(18, 70)] * 9, {"header": "age", "label_column": "age"}, "regression"),
        (AMOUNTS[:600], {"header": "category"}, "classification"),
        (AMOUNTS[:600], {"multilabel": False}, "classification"),
        ([*range(150)], {"header": "target"}, "classification"),
        ([*range(1, 1000)] * 2, {"header": "target"}, "classification"),
        ([n * n for n in range(300, 450)] * 4, {"header": "target"}, "classification"),
    ],
)
def test_whole_numbers_are_amounts_unless_they_are_ids_or_codes(read, cells, options, task):
    assert read(cells, **options).task == task


def test_a_shuffled_split_has_every_tenth_of_the_scores(read):
    corpus = read(np.arange(200) + 0.5, load=load_corpus, version=2)
    for split in ("val", "test"):
        assert np.histogram(corpus.splits[split]["label"], 5, (0, 200))[0].tolist() == pytest.approx([4] * 5, abs=1)
    scale = inspect_corpus(corpus)["scores"]["test"]
    assert scale["mean"] == np.mean(corpus.splits["test"]["label"]) and scale["max"] > 180
    assert read(np.arange(200) + 0.25, load=load_corpus).fingerprint != corpus.fingerprint
