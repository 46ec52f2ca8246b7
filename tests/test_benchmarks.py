"""The speed benchmark's baseline must be the same size as our model, and must learn."""

import json

import pytest
import torch

from benchmarks.serving import load_test, odd_inputs, same_as_record
from benchmarks.stock_texts import WIDTH
from benchmarks.training import PAIR_CASES, TEXT_CASES
from lightning_text import load
from lightning_text.data import TextDataModule
from lightning_text.data.loaders import ContestLoader, Shard
from lightning_text.layers.embedding import Table
from tests.runtime.bundles import STORED
from tests.runtime.serving import LT_RUN
from tests.support import WORDS, write_tiny


@pytest.mark.slow
@pytest.mark.parametrize("case", [*TEXT_CASES, *PAIR_CASES], ids=lambda case: case.name)
def test_the_baseline_matches_our_model_in_size_and_learns(case, tmp_path):
    torch.manual_seed(0)
    kind = {"sick": "nli", "wikiqa": "qa"}.get(case.dataset, "classification")
    data = TextDataModule(write_tiny(kind, tmp_path)["dataset"])
    ours = case.our_model(embedding_dim=WIDTH)  # As the benchmark's word vectors make it
    ours.build(data)
    stock = case.stock_model(data)

    def size(model):
        layers = (module for module in model.modules() if not isinstance(module, Table | torch.nn.Embedding))
        return sum(weight.numel() for module in layers for weight in module.parameters(recurse=False))

    assert size(stock) == pytest.approx(size(ours), rel=1e-3)
    batch = next(data.split("train").batches())
    if kind == "qa":
        (batch,) = ContestLoader(data.split("train"), 9, bucket=False, seed=0, epoch=int, shard=Shard()).against(
            ours.task.negatives
        )
    optimizer, losses = torch.optim.Adam(stock.parameters(), 1e-3), []
    for _ in range(12):
        optimizer.zero_grad()
        losses.append(stock.loss(batch.labels, *stock.inputs(batch)))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("answer", "same"),
    [
        ({"b": 0.700001, "a": 0.3}, True),
        ({"b": 0.701, "a": 0.3}, False),
        ({"a": 0.3, "b": 0.7}, False),
        ({"b": 0.7}, False),
    ],
)
def test_the_load_test_notices_an_answer_unlike_predicts(answer, same):
    body = json.dumps([{"label": label, "score": score} for label, score in answer.items()])
    assert same_as_record(body, {"label": "b", "probabilities": {"a": 0.3, "b": 0.7}}) is same


@pytest.mark.slow
def test_no_request_fails_while_one_client_sends_odd_and_long_ones():
    records = [record | {"text": text} for text, record in zip(WORDS, load(STORED / "han").records(WORDS))]
    figures = load_test([*LT_RUN, "serve", "--ckpt_path", STORED / "han", "--port"], records, 500, odd_inputs())
    assert (figures["errors"], figures["unlike_predict"]) == (0, 0) and figures["odd_requests"] >= len(odd_inputs())
