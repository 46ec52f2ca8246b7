"""Long pairs are worked through in pieces, with the gradients of the whole batch."""

import sys

import numpy as np
import pytest
import torch
from torch import distributed
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from lightning_text.data.loaders import MOST_CELLS, EvaluationLoader, PredictionLoader
from lightning_text.data.split import Split
from lightning_text.models.support import pieces
from lightning_text.models.support.pieces import cut, loss_in_pieces
from tests.support import built, trainer

PAIRWISE = {"ranking_loss": "pairwise", "negatives": 3, "negative_source": "all"}


def gradients(model, batch):
    model.zero_grad()
    loss = loss_in_pieces(model, batch)
    (loss / 3).backward()
    return loss.detach(), [None if weight.grad is None else weight.grad.to_dense() for weight in model.parameters()]


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("esim", "nli", {"class_weights": [1.0, 2.0, 7.0], "label_smoothing": 0.1}),
        ("mwan", "paraphrase", {}),
        ("abcnn3", "qa", {"class_weights": "balanced"}),
        ("ap_cnn", "qa", PAIRWISE),
        ("fasttext", "nli", {"class_weights": [1.0, 2.0, 7.0]}),
    ],
)
def test_pieces_have_the_gradients_of_the_whole(name, kind, options, tmp_path, monkeypatch):
    model, data, batch = built(name, kind, tmp_path, **options)
    if model.task.negatives:
        data.trainer = trainer()
        data.trainer.strategy.connect(model)
        batch = next(iter(data.train_dataloader()))
    assert cut(batch, *pieces.piece_limits(model)) == [batch]
    whole = gradients(model, batch)
    for limits in ((35, np.inf), (np.inf, 1)):
        monkeypatch.setattr(pieces, "piece_limits", lambda _, limits=limits: limits)
        assert len(cut(batch, *limits)) > 3
        torch.testing.assert_close(gradients(model, batch), whole)


@pytest.mark.slow
def test_ddp_sees_one_backward_pass_however_many_pieces_there_are(tmp_path, monkeypatch):
    model, _, batch = built("esim", "nli", tmp_path)
    _, whole = gradients(model, batch)
    monkeypatch.setattr(pieces, "piece_limits", lambda _: (np.inf, 1))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    step, reduced = torch.nn.Sequential(model), []
    step.forward = lambda batch: loss_in_pieces(model, batch)

    def count(state, bucket):
        reduced.append(bucket.buffer().numel())
        return allreduce_hook(state, bucket)

    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(step)
        wrapped.register_comm_hook(None, count)
        for _ in range(2):
            model.zero_grad()
            (wrapped(batch) / 3).backward()
    finally:
        distributed.destroy_process_group()
    torch.testing.assert_close([weight.grad for weight in model.parameters()], whole)
    assert sum(reduced) == 2 * sum(weight.numel() for weight in model.parameters() if weight.requires_grad)


@pytest.mark.slow
@pytest.mark.parametrize("hardest", [True, False])
def test_training_in_pieces_gives_the_same_weights(tmp_path, monkeypatch, hardest):
    def trained():
        options = PAIRWISE | {"hardest_negative": hardest, "embedding_dropout": 0.0, "freeze_embeddings": False}
        model, data, _ = built("ap_cnn", "qa", tmp_path, {"batch_size": 2}, **options)
        trainer(max_epochs=2, accumulate_grad_batches=2, gradient_clip_val=0.1).fit(model.train(), data)
        return model.state_dict()

    whole = trained()
    monkeypatch.setattr(pieces, "piece_limits", lambda _: (np.inf, 1))
    torch.testing.assert_close(trained(), whole)


@pytest.mark.parametrize("loader", [EvaluationLoader, PredictionLoader])
def test_evaluation_batches_are_bounded_by_their_cells(loader, tmp_path):
    schema = built("esim", "nli", tmp_path, {"max_length": 3000})[0].schema
    split = Split.from_strings(schema, ["a " * 3000, "a"] * 2, ["a", "a " * 3000] * 2)
    batches = list(loader(split, 256))
    assert sorted(row for batch in batches for row in batch.rows) == [0, 1, 2, 3]
    assert max(len(batch) * batch.text.sizes.max() * batch.pair.sizes.max() for batch in batches) <= MOST_CELLS
