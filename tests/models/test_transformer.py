import math

import numpy as np
import pytest
import torch

import lightning_text
from lightning_text.data import TextDataModule
from lightning_text.errors import UserError
from tests.support import built, word_vectors, write_tiny


def small(name, folder):
    return {"layers": 2, "heads": 2, "feedforward_size": 32}


def position(p):
    angles = [p / 10000 ** (2 * i / 16) for i in range(8)]
    return [wave(angle) for angle in angles for wave in (math.sin, math.cos)]


def plain(model, first, second=None):
    """The logits and each layer's attention, for one example."""
    options = model.options

    def embed(tokens):
        vectors = word_vectors(model.embedder, model.schema, tokens)
        return model.projection(vectors) if model.schema.vectors else vectors * math.sqrt(16)

    x = torch.cat([model.markers[:1], embed(first)]) if options.pooling == "cls" else embed(first)
    if second:
        segments = model.segments.weight
        x = torch.cat([x + segments[0], model.markers[-1:] + segments[0], embed(second) + segments[1]])
    learned = options.positions == "learned"
    x = x + (model.places.weight[: len(x)] if learned else x.new_tensor([position(p) for p in range(len(x))]))
    attention = []

    def attend(block, x):
        q, k, v = (part.reshape(-1, 2, 8).transpose(0, 1) for part in block.project(x).chunk(3, 1))
        attention.append((q @ k.mT / math.sqrt(8)).softmax(-1))
        return block.output(torch.cat(list(attention[-1] @ v), 1))

    for layer in model.layers:
        inner, _, outer = layer.feedforward
        if options.pre_norm:
            x = x + attend(layer.attention, layer.attention_norm(x))
            x = x + outer(inner(layer.feedforward_norm(x)).relu())
        else:
            x = layer.attention_norm(x + attend(layer.attention, x))
            x = layer.feedforward_norm(x + outer(inner(x).relu()))
    x = model.norm(x) if options.pre_norm else x
    return model.head.output(x[0] if options.pooling == "cls" else x.mean(0)), attention


@pytest.mark.parametrize("kind", ["classification", "nli"])
@pytest.mark.parametrize(
    ("data", "options"),
    [({}, {}), ({"vectors": None}, {}), ({}, {"pooling": "cls", "pre_norm": True, "positions": "learned"})],
)
def test_equals_the_equations(tmp_path, kind, data, options):
    model, _, batch = built("transformer", kind, tmp_path, data, **options)
    logits = model(batch)
    for row, texts in enumerate(zip(*(side.tokens() for side in (batch.text, batch.pair) if side))):
        torch.testing.assert_close(logits[row], plain(model, *texts)[0])
    model.loss(batch).backward()
    assert all(weight.grad is not None for weight in model.parameters())


def test_rollout_is_the_product_over_layers(tmp_path):
    model, _, batch = built("transformer", "nli", tmp_path, pooling="cls")
    first, second = model.views(batch.select(np.array([2])))
    attention = plain(model, first.tokens, second.tokens)[1]
    lower, upper = ((weights.mean(0) + torch.eye(weights.shape[1])) / 2 for weights in attention)
    shares, n = (upper @ lower)[0], len(first.tokens)
    torch.testing.assert_close((first.weights, second.weights), (shares[1 : n + 1], shares[n + 2 :]))


def test_learned_positions_cover_the_longest_pair(tmp_path):
    model, _, batch = built("transformer", "nli", tmp_path, {"max_length": 2}, pooling="cls", positions="learned")
    assert model(batch).isfinite().all()
    assert len(model.places.weight) == 6


def test_the_default_is_the_base_encoder(tmp_path):
    model = lightning_text.Transformer()
    model.build(TextDataModule(**write_tiny("classification", tmp_path) | {"vectors": None}))
    assert sum(weight.numel() for weight in model.layers.parameters()) == 18_914_304
    assert model.embedder.table.weight[1:].std().item() == pytest.approx(512**-0.5, rel=0.05)


def test_heads_must_divide_the_width():
    with pytest.raises(UserError, match="heads 7 must divide"):
        lightning_text.Transformer(heads=7)
