import math
from collections import Counter

import numpy as np
import pytest
import torch

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import ANMM1, ANMM2
from lightning_text.tasks.base import Evaluation
from tests.support import built, trainer, word_vectors, write_tiny


def small(name, folder):
    return {"bins": 30}


def lower(text):
    return [tuple(map(str.lower, row)) for row in text.tokens()]


def with_unknown_words(model, batch):
    questions, answers = (text.strings() for text in batch.sides)
    one, other = model.schema.vocabulary.words[8:10]
    questions, answers = [*questions, f"xqz {one} jjw"], [*answers, f"vvk xqz {one} xqz {other}"]
    return Split.from_strings(model.schema, questions, answers).batch(np.arange(13))


def score(model, question, answer, gates=None):
    bins, known = model.options.bins, set(model.schema.vocabulary.words)
    q, a = (
        [
            x / x.norm() if word in known else 0 * x
            for word, x in zip(row, word_vectors(model.embedder, model.schema, row))
        ]
        for row in (question, answer)
    )
    x = torch.zeros(len(q), bins, dtype=torch.float64)
    for j, i in np.ndindex(len(q), len(a)):
        p = q[j] @ a[i]
        if question[j] == answer[i]:
            x[j, bins - 1] += 1
        else:
            x[j, min(max(math.floor((p.item() + 1) / 2 * (bins - 1)), 0), bins - 2)] += p
    h = (x @ model.bin_weights).sigmoid()
    if model.name == "anmm2":
        h = (h @ model.node_weights).sigmoid()
    g = (torch.stack(q) @ model.attention[:, 0]).softmax(0) if gates is None else gates
    return g @ h[:, 0]


@pytest.mark.parametrize("name", ["anmm1", "anmm2"])
def test_scores_and_gradients_equal_the_equations(tmp_path, name):
    model, _, batch = built(name, "qa", tmp_path, freeze_embeddings=False)
    batch = with_unknown_words(model, batch)
    expected = torch.stack([score(model, *pair) for pair in zip(*map(lower, batch.sides))])
    torch.testing.assert_close(model(batch), expected)
    got, wanted = (
        torch.autograd.grad(out.square().sum(), list(model.parameters())) for out in (model(batch), expected)
    )
    torch.testing.assert_close(got, wanted)


@pytest.mark.parametrize(("cls", "count"), [(ANMM1, 1300), (ANMM2, 2710)])
def test_the_papers_parameter_counts(tmp_path, cls, count):
    model = cls(embedding_dim=700)
    model.build(TextDataModule(write_tiny("qa", tmp_path)["dataset"]))
    assert sum(weight.numel() for weight in model.parameters()) - model.embedder.table.weight.numel() == count


def test_the_idf_gate(tmp_path):
    model, _, batch = built("anmm1", "qa", tmp_path, gate="idf")
    texts = [row for text in batch.sides for row in set(lower(text))]
    batch = with_unknown_words(model, batch)
    for question, answer, got in zip(*map(lower, batch.sides), model(batch)):
        idf = torch.tensor([math.log(17 / (sum(word in text for text in texts) + 1)) for word in question]).double()
        torch.testing.assert_close(got, score(model, question, answer, idf / idf.sum()))


def test_query_likelihood_equals_its_equation_and_joins_the_score(tmp_path):
    model, _, batch = built("anmm1", "qa", tmp_path, query_likelihood=True, mu=7.0)
    uses = Counter(word for text in batch.sides for row in set(lower(text)) for word in row)
    total, batch = uses.total() + len(uses) + 1, with_unknown_words(model, batch)
    expected = [
        sum(math.log((answer.count(word) + 7 * (uses[word] + 1) / total) / (len(answer) + 7)) for word in question)
        for question, answer in zip(*map(lower, batch.sides))
    ]
    model.task.weight.fill_(0.25)
    torch.testing.assert_close(model.scores(batch), model(batch) + 0.25 * torch.tensor(expected))


def test_the_blend_is_tuned_to_what_neither_score_reaches_alone(tmp_path):
    task = built("anmm1", "qa", tmp_path, query_likelihood=True)[0].task
    parts = np.array([[0.5, -1], [0.6, -9], [0.9, -5], [0.1, -4]])
    evaluation = Evaluation(np.arange(4), parts, np.array([1, 0, 1, 0]), np.array([0, 0, 1, 1]))
    task.tune(evaluation)
    assert 0.1 / 8 < task.weight < 0.8
    assert task.metrics(evaluation)["map"] == 1
    np.testing.assert_allclose(evaluation.scores, task.blend(torch.from_numpy(parts)))


def test_the_tuned_blend_is_saved_and_predicts_as_it_validated(tmp_path):
    torch.manual_seed(0)
    model, data = ANMM1(query_likelihood=True, lr=0.0), TextDataModule(**write_tiny("qa", tmp_path))
    model.build(data)
    model.bin_weights.data.neg_()  # So that the network alone ranks badly
    fitter = trainer(max_epochs=1, num_sanity_val_steps=1)
    fitter.fit(model, data)
    assert model.task.weight > 0 and model.evaluation.metrics["map"] == 1
    fitter.save_checkpoint(tmp_path / "best.ckpt")
    texts = (text.strings() for text in data.split("val").batch(np.arange(12)).sides)
    np.testing.assert_allclose(lightning_text.load(tmp_path).predict(*texts), model.evaluation.scores, atol=1e-5)


def test_the_order_of_candidates_changes_no_score(tmp_path):
    model, _, batch = built("anmm2", "qa", tmp_path, query_likelihood=True)
    model.task.weight.fill_(0.1)
    order = np.random.default_rng(0).permutation(12)
    torch.testing.assert_close(model.scores(batch.select(order)), model.scores(batch)[order], atol=1e-12, rtol=0)


def test_views_account_for_the_score(tmp_path):
    model, _, batch = built("anmm1", "qa", tmp_path)
    row = batch.select(np.array([1]))
    shares, gates, cosines, weights = model.views(row)
    torch.testing.assert_close(shares.weights.sum(), model(row)[0])
    assert gates.weights.sum().item() == pytest.approx(1)
    assert cosines.weights[0, 0] == cosines.weights[1, 1] == 1 > cosines.weights[0, 1]
    assert weights.names[0].startswith("-1.00") and weights.weights[-1] == model.bin_weights[-1, 0]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("nli", {}, "two classes and no more"),
        ("paraphrase", {"query_likelihood": True}, "query_likelihood"),
        ("qa", {"bins": 1}, "bins"),
        ("qa", {"mu": 0.0}, "mu"),
        ("qa", {"embedding_dropout": 0.1}, "embedding_dropout"),
    ],
)
def test_what_cannot_apply_is_refused(tmp_path, kind, options, message):
    with pytest.raises(UserError, match=message):
        built("anmm1", kind, tmp_path, **options)
