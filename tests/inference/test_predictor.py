from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pytorch_lightning as pl
import torch

from lightning_text import load
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.ops.precision import full_precision
from lightning_text.runtime import predictor as module
from tests.support import WORDS

TEXTS = [" ".join(WORDS[start : start + size]) for start, size in ((3, 2), (9, 7), (0, 0), (20, 4), (30, 1))]
SECONDS = TEXTS[1:] + TEXTS[:1]


def one_by_one(model, *columns):
    split = Split.from_strings(model.schema, *columns)
    with torch.no_grad():
        return np.concatenate([model.scores(batch).numpy() for batch in split.batches(1)])


@pytest.mark.parametrize("batch_size", [1, 2, 256])
@pytest.mark.parametrize("kind", ["classification", "multilabel", "nli"])
def test_results_keep_their_order_whatever_the_batches(saved, monkeypatch, kind, batch_size):
    monkeypatch.setattr(module, "CHUNK_ROWS", 3)
    model, columns = load(saved(kind), batch_size=batch_size), (TEXTS, SECONDS)[: 1 + (kind == "nli")]
    expected = one_by_one(model.model, *columns)
    assert len(np.unique(expected[:, 0].round(4))) == len(TEXTS)
    np.testing.assert_allclose(model.predict_proba(*columns), expected, atol=1e-6)
    if kind == "multilabel":
        assert model.predict(*columns) == [[name for name, p in zip(model.labels, row) if p > 0.5] for row in expected]
    else:
        assert model.predict(*columns) == [model.labels[index] for index in expected.argmax(1)]


@pytest.mark.parametrize(
    "wrap", [tuple, iter, np.array, pa.array, lambda texts: pd.Series(texts, index=range(len(texts), 0, -1))]
)
def test_any_iterable(saved, wrap):
    single, pairs = load(saved()), load(saved("nli"))
    assert single.records(wrap(TEXTS)) == single.records(TEXTS)
    assert pairs.records(wrap(TEXTS), wrap(SECONDS)) == pairs.records(TEXTS, SECONDS)


def test_pairs_as_tuples_or_one_text_against_many(saved):
    model = load(saved("nli"))
    expected = model.records(TEXTS, SECONDS)
    assert model.records(zip(TEXTS, SECONDS)) == expected
    assert model.records(np.array([TEXTS, SECONDS]).T) == expected
    assert model.records(TEXTS[0], SECONDS) == model.records([TEXTS[0]] * len(SECONDS), SECONDS)


def test_one_example_gets_one_answer_and_none_gets_none(saved):
    single, pairs = load(saved()), load(saved("qa"))
    assert single.predict(TEXTS[0]) == single.predict(TEXTS)[0]
    assert single.predict_proba(TEXTS[0]).shape == (3,)
    assert single.explain(TEXTS[0]).text == TEXTS[0]
    assert [explanation.text for explanation in single.explain(TEXTS)] == TEXTS
    assert pairs.predict("kab", "lof") == pairs.predict(("kab", "lof")) == pairs.predict([("kab", "lof")])[0]
    assert single.predict([]) == single.explain([]) == pairs.predict([], []) == pairs.rank("kab", []) == []
    assert single.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("classification", [["a", 3]], r"texts\[1\] is '3' \(int\), not a string"),
        ("classification", [pd.Series(["a", None])], r'texts\[1\] .* Replace missing texts with ""'),
        ("classification", [None], "not NoneType"),
        ("classification", [b"text"], "not bytes"),
        ("classification", [{"text": "a"}], "not dict"),
        ("classification", [pd.DataFrame({"text": ["a"]})], "whole table"),
        ("classification", ["a", "b"], "reads single texts"),
        ("classification", [[("a", "b")]], "reads single texts"),
        ("nli", ["ab"], "reads pairs"),
        ("nli", [["ab", "cd"]], "reads pairs"),
        ("nli", [[("a", "b"), ("a", "b", "c")]], r"texts\[1\]"),
        ("nli", [[("a", 1.5)]], r"texts\[0\]\[1\] is '1.5'"),
        ("nli", [["a", "b"], ["c"]], "texts has 2 items and pairs has 1"),
    ],
)
def test_wrong_arguments_are_named(saved, kind, arguments, message):
    model = load(saved(kind))
    for method in (model.predict, model.predict_proba, model.explain):
        with pytest.raises(UserError, match=message):
            method(*arguments)


@pytest.mark.parametrize("kind", ["qa", "paraphrase"])
def test_rank_puts_the_best_first(saved, kind):
    model = load(saved(kind))
    scores = one_by_one(model.model, ["kab lof"] * len(TEXTS), TEXTS).reshape(len(TEXTS), -1)[:, -1]
    assert model.rank("kab lof", iter(TEXTS)) == [
        {"text": TEXTS[index], "score": pytest.approx(scores[index], abs=1e-6), "rank": rank, "index": index}
        for rank, index in enumerate(np.argsort(-scores), 1)
    ]


def test_equal_scores_share_a_rank(saved):
    assert [row["rank"] for row in load(saved("qa", "majority")).rank("kab", TEXTS)] == [1] * len(TEXTS)


def test_what_a_model_cannot_do_is_refused(saved):
    with pytest.raises(UserError, match="can rank"):
        load(saved("nli")).rank("kab", TEXTS)
    with pytest.raises(UserError, match="one string"):
        load(saved("qa")).rank(TEXTS, TEXTS)
    with pytest.raises(UserError, match="scores, not probabilities"):
        load(saved("qa")).predict_proba("kab", TEXTS)
    with pytest.raises(UserError, match="batch_size"):
        load(saved(), batch_size=0)
    for device in ("cuda:99", "abacus", "meta"):
        with pytest.raises(UserError, match=f"device '{device}' cannot be used"):
            load(saved(), device=device)


def test_damaged_weights_give_an_error_not_a_label(saved):
    model = load(saved())
    model.model.head.output.bias.data[0] = torch.nan
    with pytest.raises(UserError, match="NaN"):
        model.predict(TEXTS)


def test_it_is_quiet_and_needs_no_trainer(saved, capfd, caplog, recwarn, monkeypatch):
    run = saved(name="bilstm")
    monkeypatch.setattr(pl.Trainer, "__init__", None)
    capfd.readouterr(), caplog.clear(), recwarn.clear()
    state, model = torch.get_rng_state(), load(run)
    model.predict([*TEXTS, "kab " * 100]), model.explain(TEXTS)
    assert (*capfd.readouterr(), caplog.records, recwarn.list) == ("", "", [], [])
    assert torch.equal(torch.get_rng_state(), state)


def test_the_callers_modes_change_nothing(saved):
    model = load(saved(name="bilstm"))
    expected = model.records(TEXTS), model.explain(TEXTS[1]).words()
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        model = load(saved(name="bilstm"))
        assert (model.records(TEXTS), model.explain(TEXTS[1]).words()) == expected


def test_reduced_precision_is_turned_off_and_back_on(request):
    matmul = torch.backends.mkldnn.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "bf16"
    with full_precision(torch.device("cpu")):
        assert matmul.fp32_precision == "ieee"
    assert matmul.fp32_precision == "bf16"


@pytest.mark.gpu
def test_a_gpu_gives_the_same_predictions_and_explanations(saved):
    cpu, gpu = (load(saved(name="bilstm"), device=device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.predict_proba(TEXTS), cpu.predict_proba(TEXTS), atol=1e-5)
    expected, got = (model.explain(TEXTS[1]).views[0].weights for model in (cpu, gpu))
    torch.testing.assert_close(got, expected, atol=1e-5, rtol=1e-3)
