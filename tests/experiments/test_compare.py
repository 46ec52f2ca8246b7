"""`lt-run compare`, checked against each model's own predictions."""

import csv
import json
import random
import shutil

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import f1_score

import lightning_text
from lightning_text import UserError, compare, load
from lightning_text.experiments.suite.further_tests import folder_of, score_further_tests
from lightning_text.experiments.suite.spec import FurtherTest
from lightning_text.tasks.ranking_metrics import ranking_metrics
from tests.support import WORDS, fit, tiny_rows, write_tiny

HOSTILE = '=cmd|<b>"&_'
TOPICS = dict(zip(["billing", "delivery", HOSTILE, "refund"], (WORDS[start : start + 8] for start in range(0, 32, 8))))
OLD, NEW = list(TOPICS)[:3], list(TOPICS)


def tickets(seed, labels, each=30):
    """Synthetic rows, of which some have no word of their own topic."""
    rng = random.Random(seed)

    def text(label):
        return " ".join(rng.sample(TOPICS[label], rng.choice([0, 2, 3, 3, 3])) + rng.sample(WORDS, 4))

    return [(text(label), label) for _ in range(each) for label in labels]


def write(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def train(folder, dataset, model="tfidf", *more):
    fit(
        [
            "-c",
            f"configs/{model}.yaml",
            "--data.dataset",
            str(dataset),
            "--run_dir",
            str(folder),
            "--wandb=false",
            *more,
        ]
    )
    return folder


def accuracy(model, rows):
    return np.mean([guess == label for guess, (_, label) in zip(load(model).predict([t for t, _ in rows]), rows)])


def scores(comparison, board=0):
    return {row.name: row.result["test"] for row in comparison.leaderboard.boards[board].rows}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("compare")
    train(home / "old", write(home / "old.csv", tickets(0, OLD)))
    train(home / "new", write(home / "new.csv", tickets(1, NEW)))
    train(home / "guess", home / "old.csv", "majority")
    lightning_text.export(home / "old", home / "bundle")
    return home


def test_the_gate_and_the_files(home, tmp_path, lt_run):
    rows = [*tickets(2, OLD), ("=1+1 kab kadan", "billing"), ("@kaf lob mif", "delivery"), ("+mib mif nub", HOSTILE)]
    argv = ["--data.dataset", write(tmp_path / "check.csv", rows), "--output", tmp_path / "out"]
    drop = accuracy(home / "old", rows) - accuracy(home / "guess", rows)
    assert lt_run("compare", home / "guess", *argv, "--against", home / "old", "--max_drop", drop)[0] == 0
    code, out, _ = lt_run("compare", home / "guess", *argv, "--against", home / "old", "--max_drop", drop - 0.001)
    assert code == 1 and f"guess is {drop:.4f} behind old" in out
    table = {row["model"]: row for row in read(tmp_path / "out/leaderboard.csv") if row["metric"] == "accuracy"}
    assert float(table["old"]["mean"]) == pytest.approx(accuracy(home / "old", rows), abs=1e-5)

    old, guess = (load(home / name).predict([text for text, _ in rows]) for name in ("old", "guess"))
    changed = read(tmp_path / "out/changed.csv")
    assert {int(row["row"]) for row in changed} == {n for n, (a, b) in enumerate(zip(old, guess)) if a != b}
    words = [row["change in guess"] for row in changed]
    assert words[0] == "worse" and words.count("worse") - words.count("better") == round(drop * len(rows))
    assert not any(cell.startswith(("=", "+", "@")) for row in changed for cell in row.values())
    by_label = {row["Label"].lstrip("'"): float(row["F1 of old"]) for row in read(tmp_path / "out/labels.csv")}
    assert [by_label[label] for label in OLD] == pytest.approx(
        f1_score([r[1] for r in rows], old, labels=OLD, average=None)
    )
    page = (tmp_path / "out/leaderboard.html").read_text()
    assert "cmd|&lt;b&gt;" in page and "cmd|<b>" not in page and "None" not in page.partition("</style>")[2]


def test_the_interval_of_a_difference_is_the_paired_one(home, tmp_path):
    rows = tickets(3, OLD, 100)
    found = compare([home / "old", home / "guess"], write(tmp_path / "check.csv", rows)).differences["check"]["guess"]
    old, guess = (np.array(load(home / name).predict([t for t, _ in rows])) for name in ("old", "guess"))
    gaps = 1.0 * (guess == [label for _, label in rows]) - (old == [label for _, label in rows])
    half = 1.96 * gaps.std() / np.sqrt(len(rows))
    assert found[:3] == pytest.approx((gaps.mean(), gaps.mean() - half, gaps.mean() + half), abs=0.006)
    assert found.p_value < 0.001


def test_different_labels_hide_no_loss(home, tmp_path):
    rows = [*tickets(4, NEW), ("kab kadan", "unheard of")]
    check = write(tmp_path / "check.csv", [(text, label.upper()) for text, label in rows])
    found = compare([home / "old"], check, against=home / "new", max_drop=0.05)
    shared = [row for row in rows if row[1] in OLD]
    for board, counted in enumerate([shared, rows]):
        for name in ("old", "new"):
            assert scores(found, board)[name]["accuracy"] == pytest.approx(accuracy(home / name, counted))
    guesses = load(home / "new").predict([text for text, _ in shared])
    assert "refund" in guesses  # Which must not be averaged in as one more label
    assert scores(found)["new"]["macro_f1"] == pytest.approx(
        f1_score([r[1] for r in shared], guesses, labels=OLD, average="macro")
    )
    assert len(found.failures) == 1 and "all labels" in found.failures[0] and not found.passed


def test_rows_that_any_model_was_trained_on_are_left_out(home, tmp_path):
    def trained(name):
        run = lightning_text.TextDataModule(str(home / f"{name}.csv")).corpus
        return list(
            zip(
                run.splits["train"]["text"].to_pylist(),
                (run.labels[n] for n in run.splits["train"]["label"].to_pylist()),
            )
        )

    fresh, copies = (
        tickets(5, OLD),
        [(f"{text.upper()}!", label) for text, label in trained("old")[:7] + trained("new")[:5]],
    )
    check = write(tmp_path / "check.csv", copies + fresh)
    for old in ("old", "bundle"):
        found = compare([home / old, home / "new"], check)
        assert (found.rows, found.left_out) == (len(fresh), 12)
        assert scores(found)[old]["accuracy"] == pytest.approx(accuracy(home / "old", fresh))
        assert any(f"({old}: 7, new: 5)" in note for note in found.leaderboard.boards[0].notes)
    with pytest.raises(UserError, match="No row of copies is new"):
        compare([home / "old", home / "new"], write(tmp_path / "copies.csv", copies))


def test_on_its_own_file_a_run_and_its_bundle_get_the_run_s_test_score(home):
    found, result = (
        compare([home / "old", home / "bundle"], home / "old.csv"),
        json.loads((home / "old/result.json").read_text()),
    )
    assert found.rows == result["rows"]["test"] and found.changed.rows == []
    assert [each["macro_f1"] for each in scores(found).values()] == pytest.approx([result["test"]["macro_f1"]] * 2)
    bundle = next(row for row in found.leaderboard.boards[0].rows if row.name == "bundle")
    assert bundle.bundle_cost("milliseconds") > 0 and bundle.cost("parameters") is None


def test_a_bundle_with_no_record_of_its_rows_is_never_passed_off_as_checked(home, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("lightning_text.experiments.comparison.boards.typical_milliseconds", lambda *args: 1.0)
    bare = shutil.copytree(home / "bundle", tmp_path / "bare")
    (bare / "trained_rows.npy").unlink()
    check = write(tmp_path / "check.csv", tickets(0, OLD)[:9] + tickets(6, OLD))
    notes = " ".join(compare([bare], check).leaderboard.boards[0].notes)
    assert "bare has no record" in notes and "No model was trained" not in notes and "no record" in caplog.text
    told = compare([bare], check, trained_on=[home / "old.csv"])
    assert told.left_out == 9 and "no record" not in " ".join(told.leaderboard.boards[0].notes)
    own = json.loads((home / "old/result.json").read_text())["rows"]["test"]
    assert compare([bare], home / "old.csv").rows == own  # It knows its own data by the fingerprint.


@pytest.mark.parametrize("kind", ["multilabel", "nli", "qa", "regression", "pair_regression"])
def test_every_task(kind, tmp_path):
    dataset = write_tiny(kind, tmp_path)["dataset"]
    runs = [train(tmp_path / name, dataset, name) for name in ("majority", "overlap" if kind == "qa" else "tfidf")]
    first = next(iter(tiny_rows(kind)[0]))
    rows = [row | {first: f"{row[first]} zebra"} for row in tiny_rows(kind)]
    (tmp_path / "check.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    found = compare(runs, tmp_path / "check.jsonl", tmp_path / "out")
    *texts, labels = map(list, zip(*(row.values() for row in rows)))
    guesses, got = load(runs[1]).predict(*texts), scores(found)[runs[1].name]
    if kind == "qa":
        assert got == pytest.approx(ranking_metrics(np.array(guesses), np.array(labels), np.arange(12) // 3))
    elif kind.endswith("regression"):
        assert got["spearman"] == pytest.approx(spearmanr(guesses, labels).statistic)
        assert got["mae"] == pytest.approx(np.abs(np.subtract(guesses, labels)).mean())
    else:
        same = [sorted(a) == sorted(b) if kind == "multilabel" else a == str(b) for a, b in zip(guesses, labels)]
        assert got["accuracy"] == pytest.approx(np.mean(same))
    assert "better" in [row[f"change in {runs[1].name}"] for row in read(tmp_path / "out/changed.csv")]

    test = FurtherTest("unchanged", None, {}, "case", 1e-9)  # A suite scores its further test sets in the same way.
    score_further_tests(runs[1], [test])
    further = json.loads((folder_of(test, runs[1]) / "scores.json").read_text())
    assert further["test"] == pytest.approx({name: further["own_test"][name] for name in further["test"]}, abs=1e-5)


def test_declined_rows_are_counted_and_listed(home, tmp_path):
    lightning_text.calibrate(home / "old", tmp_path / "careful", precision=0.9)
    rows = [*tickets(9, OLD), ("zebra quartz", "billing")]
    found = compare([home / "old", tmp_path / "careful"], write(tmp_path / "check.csv", rows))
    declined = [record["abstain"] for record in load(tmp_path / "careful").records([text for text, _ in rows])]
    assert 0 < sum(declined) == sum(row[-2].endswith("(declined)") for row in found.changed.rows)
    assert found.leaderboard.boards[0].sections[1].table.rows[1][-1] == f"{np.mean(declined):.3f}"


def test_each_model_reads_its_own_columns(home, tmp_path):
    header = ("text", "channel", "label")
    rows = [(text, f"by {label}", label) for text, label in tickets(7, OLD)]
    table = train(
        tmp_path / "table", write(tmp_path / "t.csv", rows, header), "tfidf", "--data.feature_columns", "[channel]"
    )
    fresh = tickets(8, OLD)
    check = write(tmp_path / "check.csv", [(text, f"by {label}", label) for text, label in fresh], header)
    found = scores(compare([home / "old", table], check))
    assert found["table"]["accuracy"] == 1 > found["old"]["accuracy"] == pytest.approx(accuracy(home / "old", fresh))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("new --max_drop 0.1", "needs --against"),
        ("new --against old --max_drop 5", "below 1"),
        ("new --against old --max_drop nan", "below 1"),
        ("old --against ./old/ --max_drop 0", "nothing to compare"),
        ("old absent", "no such run"),
        ("old --metric map", "Choose: accuracy"),
        ("old --output old.csv", "is a file"),
        ("old --data.dataset labels.csv --output .", "would write over"),
        ("old --data.dataset sample_sentences", "no label that all"),
    ],
)
def test_mistakes_get_a_message(home, lt_run, monkeypatch, options, message):
    monkeypatch.chdir(home)
    code, _, err = lt_run("compare", "--data.dataset", "new.csv", *options.split())
    assert code == 2 and message in err and not (home / "runs").exists()
