import numpy as np
import pytest
import torch

from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models import MwAN
from tests.support import WORDS, built, word_vectors

ALL = ["concat", "bilinear", "dot", "minus"]


def small(name, folder):
    return {"hidden_size": 12}


def scores(way, hq, hp):
    q, p, w = hq[None], hp[:, None], way.project.weight  # [1, N, 2H], [M, 1, 2H]
    if way.kind == "bilinear":
        return (hq @ w @ hp.T).T
    if way.kind == "concat":
        hidden = q @ w.T + p @ way.project_p.weight.T
    else:
        hidden = (q * p if way.kind == "dot" else q - p) @ w.T
    return hidden.tanh() @ way.context.weight[0]


def attend(pooling, items, query=0):
    return ((pooling.project(items) + query).tanh() @ pooling.context.weight[0]).softmax(-1)


def plain(model, first, second):
    """The logits, each function's attention, and the mix."""
    hq = model.q_encoder.core(word_vectors(model.embedder, model.schema, first))[0]
    hp = model.p_encoder.core(word_vectors(model.embedder, model.schema, second))[0]
    maps, states = [], []
    for way in model.ways.values():
        maps.append(scores(way, hq, hp).softmax(1))
        x = torch.cat([maps[-1] @ hq, hp], 1)
        states.append(way.aggregator.core(torch.sigmoid(x @ way.gate.weight.T) * x)[0])
    h = torch.stack(states, 1)  # [M, functions, 2H]
    mix = attend(model.mix, h) if len(maps) > 1 else torch.ones(len(h), 1)
    ho = model.aggregator.core((mix[..., None] * h).sum(1))[0]
    rq = attend(model.q_pooling, hq) @ hq
    rp = attend(model.p_pooling, ho, model.p_pooling.query.weight @ rq) @ ho
    return model.output(model.hidden(rp).tanh()), maps, mix


@pytest.mark.parametrize("attentions", [None, ["bilinear"], ["minus", "dot"]])
def test_equals_the_equations_in_value_and_gradient(tmp_path, attentions):
    model, _, batch = built("mwan", "qa", tmp_path, attentions=attentions, dropout=0.0, embedding_dropout=0.0)
    assert sorted(model.ways) == sorted(attentions or ALL)
    batch = batch.select(np.arange(4))
    expected = torch.stack([plain(model, *pair)[0] for pair in zip(batch.text.tokens(), batch.pair.tokens())])
    torch.testing.assert_close(model(batch), expected)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    got, wanted = (torch.autograd.grad(y.square().sum(), weights) for y in (model.train()(batch), expected))
    torch.testing.assert_close(got, wanted)


def test_views_are_the_four_attentions_and_their_mix(tmp_path):
    model, _, batch = built("mwan", "nli", tmp_path)
    batch = batch.select(np.array([2]))
    _, maps, mix = plain(model, batch.text.tokens()[0], batch.pair.tokens()[0])
    views = model.views(batch)
    assert views[-1].names == ALL == [view.title.split()[0].lower() for view in views[:4]]
    torch.testing.assert_close([view.weights for view in views], [*maps, mix, mix.mean(0)])


def test_no_vector_per_word_pair_is_saved_for_the_backward_pass(tmp_path):
    hidden, rows = 32, 2
    model, _, _ = built("mwan", "nli", tmp_path, {"max_length": 200}, hidden_size=hidden)

    def saved(m, n):
        texts = ([" ".join((WORDS * 5)[:length])] * rows for length in (n, m))
        batch, sizes = Split.from_strings(model.schema, *texts).batch(np.arange(rows)), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            model.train()(batch)
        return sum(sizes)

    # What grows with one length alone cancels, which leaves what is saved per word pair, even in chunks.
    per_pair = (saved(40, 40) - saved(40, 20) - saved(20, 40) + saved(20, 20)) / (rows * 20 * 20)
    assert len(ALL) <= per_pair < hidden / 2


def test_the_encoders_are_separate_and_unknown_words_are_frozen_zeros(tmp_path):
    model, data, _ = built("mwan", "nli", tmp_path)
    fresh = MwAN(hidden_size=4)
    fresh.build(data)
    assert not fresh.embedder.table.weight.requires_grad
    assert [bool(row.any()) for row in word_vectors(fresh.embedder, fresh.schema, WORDS[:3])] == [False, False, True]
    assert not torch.equal(model.q_encoder.core.weight_ih_l0, model.p_encoder.core.weight_ih_l0)


@pytest.mark.parametrize("matching", [True, False])
def test_the_matching_start_aligns_equal_words_before_any_training(tmp_path, matching):
    data = built("mwan", "nli", tmp_path)[1]
    model = MwAN(hidden_size=32, attentions=["bilinear", "dot"], matching_init=matching)
    model.build(data)
    batch = Split.from_strings(model.schema, [" ".join(WORDS[10:20])], [" ".join(WORDS[13:18])]).batch(np.arange(1))
    for view in model.eval().views(batch)[:2]:
        assert (view.weights.argmax(1).tolist() == [3, 4, 5, 6, 7]) == matching


@pytest.mark.parametrize("attentions", [[], ["dot", "dot"], ["dot", "cosine"], "dot"])
def test_a_senseless_list_of_attentions_is_refused(attentions):
    with pytest.raises(UserError, match="attentions must list one or more of concat, bilinear, dot, minus"):
        MwAN(attentions=attentions)
