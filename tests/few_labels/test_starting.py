"""From names alone to a model, through `fit` and `auto`."""

import json

import numpy as np
import pytest

from lightning_text import UserError, auto, fit, load, suggest
from lightning_text.models import FrozenEncoder
from lightning_text.models.support import few_labels
from tests.experiments.test_auto_policy import RECIPES, context
from tests.few_labels.conftest import WORDS, read, write


def test_names_alone_give_a_model_and_no_score(named, lt_run, tmp_path):
    assert load(named).predict([WORDS[0], WORDS[-1]]) == ["LABEL_0", "LABEL_1"]
    result = named.result
    assert (result["val"], result["test"], result["scored_rows"]) == ({}, {}, {}) and "calibration" not in result
    for command, *others in (["test"], ["validate"], ["calibrate", "--output", tmp_path / "calibrated"]):
        code, out, err = lt_run(command, "--ckpt_path", named.folder, *others)
        assert (code, out) == (2, ""), err


def test_such_a_run_is_scored_on_a_labelled_file(named, lt_run, tmp_path):
    rows = [
        {"text": f"{WORDS[0]} {WORDS[0]}", "label": "LABEL_0"},
        {"text": f"{WORDS[-1]} {WORDS[-1]}", "label": "LABEL_1"},
    ]
    code, out, err = lt_run("test", "--ckpt_path", named.folder, "--data.dataset", write(tmp_path / "rows.csv", rows))
    assert code == 0, err
    right = np.mean([load(named).predict(row["text"]) == row["label"] for row in rows])
    assert json.loads(out)["accuracy"] == right


def test_unlabelled_text_moves_the_model_and_is_embedded_once(named, start, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(FrozenEncoder, "pool", lambda *_: pytest.fail("A text was embedded again."))
        again = fit("frozen_encoder", options=start, run_dir=tmp_path / "again")
    alone = fit("frozen_encoder", options=start | {"unlabelled": None}, run_dir=tmp_path / "alone")
    first, second, third = (load(run).model.head.output.weight.detach() for run in (named, again, alone))
    assert first.equal(second) and not first.allclose(third, atol=1e-3)


def test_held_out_rows_are_not_learnt_from_as_unlabelled_text(start, tmp_path, monkeypatch):
    seen, fit_linear = [], few_labels.fit_linear
    monkeypatch.setattr(few_labels, "fit_linear", lambda *args: seen.append(args[1]) or fit_linear(*args))
    rows = write(
        tmp_path / "rows.csv",
        [{"text": f"{WORDS[-(row % 2)]} {row}", "label": ["low", "7"][row % 2]} for row in range(40)],
    )
    options = start | {"data.labels": None, "unlabelled": rows}
    result = fit("frozen_encoder", rows, options=options, run_dir=tmp_path / "run").result
    assert len(seen[0].unlabelled) == result["rows"]["train"] < 40
    assert len(seen[0].names.labels) == 1 and result["test"] and result["val"]


def test_the_column_of_the_unlabelled_text_is_remembered(start, tmp_path):
    pool = write(tmp_path / "pool.csv", [{"von": "Anna", "Anliegen": word} for word in WORDS[:9]])
    options = start | {"unlabelled": pool, "data.text_column": "Anliegen"}
    run = fit("frozen_encoder", options=options, run_dir=tmp_path / "run")
    assert len(read(suggest(run, pool, tmp_path / "round1.csv", count=3))) == 3


def test_a_search_with_few_rows_gives_unlabelled_text_to_the_frozen_encoder_alone():
    def readers(rows):
        search = context(rows, options={"unlabelled": "more.txt"}, unlabelled_rows=500)
        return [
            name
            for name in ("tfidf", "frozen_encoder", "bert_small")
            if "unlabelled" in search.candidate(RECIPES[name], 60).options
        ]

    assert (readers(300), readers(30_000)) == (["frozen_encoder"], [])


def test_other_models_need_a_teacher_for_unlabelled_text(start, tmp_path):
    with pytest.raises(UserError, match="needs --teacher"):
        fit("tfidf", options={key: start[key] for key in ("data.labels", "unlabelled")}, run_dir=tmp_path / "run")


@pytest.mark.slow
def test_auto_takes_its_frozen_encoder_from_the_portfolio(start, tmp_path):
    (portfolio := tmp_path / "portfolio.yaml").write_text("- config: tfidf\n- config: bert_small")
    with pytest.raises(UserError, match="needs a frozen_encoder in the portfolio"):
        auto(options=start, portfolio=portfolio, run_dir=tmp_path / "auto", workers=1)
    portfolio.write_text("- config: tfidf\n- {config: frozen_encoder, name: mine}")
    found = auto(options=start, portfolio=portfolio, run_dir=tmp_path / "auto", workers=1)
    assert found.summary["fast"]["name"] == "mine"


@pytest.mark.slow
def test_auto_leaves_a_bundle_and_claims_no_score(named, start, tmp_path):
    found = auto(options=start, run_dir=tmp_path / "auto", workers=1)
    np.testing.assert_allclose(
        load(found.bundle).predict_proba(WORDS[:9]),
        load(named).predict_proba(WORDS[:9]),
        atol=0.05,  # It is int8.
    )
    assert not (found.best.result["val"] or found.best.result["test"] or found.summary["fast"]["calibrated"])
    page = found.report.read_text(encoding="utf-8")
    assert "Nothing has measured" in page and "calibrated" not in page
