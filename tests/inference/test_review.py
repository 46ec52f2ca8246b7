"""`lt-run review`: its findings, its suspects, and its two files."""

import csv
from random import Random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from lightning_text import UserError, calibrate, review
from lightning_text.data import TextDataModule
from lightning_text.inference.review import findings
from lightning_text.inference.review.out_of_fold import out_of_fold, ridge
from lightning_text.inference.review.suspects import ranked
from lightning_text.tasks.base import Evaluation
from lightning_text.text.records import Decoder
from tests.browser import open_page
from tests.inference.intents import TOPICS, request, requests, tagged, trained, write_csv

NAMES = list(TOPICS)


def scored(scores, labels):
    return Evaluation(np.arange(len(labels)), np.array(scores), np.array(labels), np.zeros(len(labels)))


def table_of(reviewed):
    return pd.read_csv(reviewed.table, encoding="utf-8-sig", keep_default_na=False)


def flipped(rows, every):
    return [(text, NAMES[NAMES.index(label) - 1] if n % every == 0 else label) for n, (text, label) in enumerate(rows)]


def test_confusions_are_counted_with_the_surest_mistakes_first():
    scores = [[0.4, 0.6, 0], [0.9, 0.1, 0], [0.1, 0.9, 0], [0.1, 0.1, 0.8]]
    found = findings.confusions(Decoder("label", list("abc")), scored(scores, [0, 0, 0, 1]))
    assert found == [("a", "b", 2, [2, 0]), ("b", "c", 1, [3])]
    marks = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]], dtype=bool)
    found = findings.confusions(Decoder("labels", list("abc")), scored(scores, marks))
    assert found == [("b", None, 1, [1]), (None, "c", 1, [3]), ("a", "b", 1, [0])]


def test_the_coverage_curve_and_the_scores_by_length():
    evaluation = scored([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3], [0.4, 0.6]], [0, 0, 0, 1])
    curve = findings.coverage_curve(Decoder("label", list("ab")), evaluation)
    np.testing.assert_allclose(curve, [[0.25, 0.5, 0.75, 1], [1, 0.5, 2 / 3, 0.75]])
    curve = findings.coverage_curve(Decoder("label", list("ab"), offsets=[0, 1]), evaluation)  # The third is now b.
    np.testing.assert_allclose(curve, [[0.25, 0.5, 0.75, 1], [1, 0.5, 2 / 3, 0.5]])
    sizes = np.array([3] * 6 + [4, 5, 8, 20])
    assert findings.by_length(sizes, sizes % 2 == 1) == [(3, 3, (6, 6)), (4, 5, (1, 2)), (8, 20, (0, 2))]


def test_ridge_equals_scikit_learns():
    rng = np.random.default_rng(0)
    features, targets = sparse.random_array((40, 60), density=0.1, rng=rng).tocsr(), rng.normal(size=(40, 3))
    expected = Ridge(fit_intercept=False).fit(features.toarray(), targets).coef_.T
    np.testing.assert_allclose(ridge(features, targets, steps=40), expected, atol=1e-6)


def test_suspicion_is_bayes_rule():
    rows, suggested, suspicion = ranked(
        np.array([[0.02, 0.98], [0.4, 0.6], [1, 0], [0.9, 0.1]]), np.array([0, 0, 1, 0])
    )
    assert (rows.tolist(), suggested.tolist(), suspicion.tolist()) == ([2, 0], [0, 1], pytest.approx([1, 0.5]))


def test_no_row_is_judged_by_itself_or_by_its_group(tmp_path):
    """Only its own word, which its twin has too, could tell a row's label."""
    labels = Random(0).choices("ab", k=200)
    path = write_csv(tmp_path / "twins.csv", [(f"w{n} x{n}", label) for n, label in enumerate(labels)] * 3)
    data = TextDataModule(str(path))
    train, texts = data.split("train"), data.corpus.splits["train"]["text"].to_numpy()
    together, apart = out_of_fold(train, 2, np.unique(texts, return_inverse=True)[1]), out_of_fold(train, 2)
    assert (together.argmax(1) == train.labels).mean() < 0.62 < 0.85 < (apart.argmax(1) == train.labels).mean()


@pytest.mark.slow
def test_flipped_labels_are_found_in_the_users_file(lt_run, tmp_path):
    true = [(text.replace(" ", "\n", n % 2), label) for n, (text, label) in enumerate(requests(1500, ambiguous=0.05))]
    run = trained(tmp_path, flipped(true, 25))
    code, out, err = lt_run("review", "--ckpt_path", run.folder)
    assert code == 0 and str(run.folder / "review" / "review.html") in out, err
    suspects, data = pd.read_csv(run.folder / "review" / "suspects.csv"), pd.read_csv(tmp_path / "data.csv")
    corpus = TextDataModule(str(tmp_path / "data.csv"), val_fraction=0.3, test_fraction=0.3).corpus
    in_train = corpus.places["train"]["row"].to_numpy()
    top = suspects.head(np.count_nonzero(in_train % 25 == 0))
    found = top[top.row % 25 == 0]
    assert len(found) >= 0.9 * len(top) > 15 and len(suspects) < 2 * len(top) and suspects.row.isin(in_train).all()
    assert np.mean([true[row][1] == label for row, label in zip(found.row, found.suggested_label)]) > 0.9
    assert suspects[["text", "label"]].equals(data.loc[suspects.row].reset_index(drop=True))
    lines = (tmp_path / "data.csv").read_text().splitlines()
    assert all(lines[row.line - 1].lstrip('"').startswith(row.text.splitlines()[0]) for row in suspects.itertuples())
    assert set(suspects.file) == {str(tmp_path / "data.csv")} and suspects.suspicion.is_monotonic_decreasing

    assert review(run).suspects[0].row.row == suspects.row[0]  # The same review again loses nothing.
    (run.folder / "review" / "suspects.csv").write_text("my verdicts")
    with pytest.raises(UserError, match="was edited"):
        review(run)
    assert (run.folder / "review" / "suspects.csv").read_text() == "my verdicts"


@pytest.mark.slow
def test_a_missing_label_among_several_is_found(tmp_path):
    rows = [(request(Random(n), "food", "music"), '["music"]') for n in range(3)]
    rows += [row for row in tagged(1500) if not set(row[0].split()) & set(TOPICS["bank"])]
    options = {"data.val_fraction": 0.05, "data.test_fraction": 0}
    suspects = table_of(review(trained(tmp_path, rows, **options)))
    assert set(suspects.row) == {0, 1, 2}
    assert {*zip(suspects.label, suspects.suggested_label)} == {('["music"]', '["food", "music"]')}


@pytest.mark.slow
def test_feature_columns_count_and_validation_is_not_needed(tmp_path):
    """The label goes by a column, and the text says nothing."""
    rows = [(text, n % 100, "high" if n % 100 >= 50 or n == 7 else "low") for n, (text, _) in enumerate(requests(400))]
    options = {"data.feature_columns": ["price"], "data.val_fraction": 0, "data.test_fraction": 0}
    reviewed = review(run := trained(tmp_path, rows, header=("text", "price", "label"), **options))
    assert (reviewed.suspects[0].row.row, reviewed.suspects[0].suggested, reviewed.caution) == (7, "low", None)
    assert "price: 7<" in reviewed.page.read_text() and "no validation split" in reviewed.page.read_text()
    with pytest.raises(UserError, match="none are left to calibrate on"):
        calibrate(run, tmp_path / "new")


@pytest.mark.slow
def test_texts_stay_text_in_the_page_and_the_table(browser, tmp_path):
    starts = ["=1+1 ", "<img src=x onerror=alert(1)> ", "</table><script>document.title='x'</script> ", "@é \u202e "]
    names = {"bank": "=bank()", "food": "<b>food</b>", "music": "$\\frac$", "travel": "{{ 7 * 7 }}"}
    rows = flipped(requests(800, ambiguous=0), 21)
    run = trained(tmp_path, [(starts[n % 4] + text, names[label]) for n, (text, label) in enumerate(rows)])
    reviewed = review(run, tmp_path / "out")
    with reviewed.table.open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.DictReader(file))
    assert {row["text"][:3] for row in cells} == {"'=1", "<im", "</t", "'@é"}
    assert {row["label"] for row in cells} == {*names.values()} - {"=bank()"} | {"'=bank()"}

    open_page(browser, reviewed.page)
    assert not browser.find_elements("css selector", "img, script, td b")
    assert len(browser.find_elements("tag name", "svg")) == 3
    shown = browser.find_element("id", "suspects").text
    assert all(text.strip() in shown for text in [*starts[:3], "\\u202e", *names.values()])
    first = [cell.text for cell in browser.find_elements("css selector", "#weakest tr:nth-child(2) td")]
    name, weakest = min(run.result["report"]["val"]["classes"].items(), key=lambda item: item[1]["f1"])
    assert first[:2] == [name, f"{weakest['f1']:.2f}"]


@pytest.mark.slow
def test_the_aim_on_clinc(benchmarks):
    train, rng = TextDataModule("clinc").split("train"), np.random.default_rng(0)
    rows = rng.choice(15_000, 300, replace=False)
    train.labels[rows] = (train.labels[rows] + rng.integers(1, 150, 300)) % 150
    assert np.isin(ranked(out_of_fold(train, 150), train.labels)[0][:300], rows).sum() >= 0.85 * 300
