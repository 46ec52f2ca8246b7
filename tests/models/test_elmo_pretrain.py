import json
import math
import random

import pytest
import torch

import lightning_text
from lightning_text.errors import UserError
from lightning_text.pretrained import language_model
from tests.models.test_elmo import load, plain_layers
from tests.support import WORDS, built


def small(name, folder):
    return {"projection_size": 8, "char_dim": 4, "filter_widths": [1, 3], "filter_counts": [4, 12]}


@pytest.mark.parametrize("logits_at_once", [2**25, 500])
def test_the_loss_and_its_gradients_equal_the_equations(tmp_path, monkeypatch, logits_at_once):
    monkeypatch.setattr(language_model, "_LOGITS_AT_ONCE", logits_at_once)
    model, _, batch = built("elmo_pretrain", "text", tmp_path, {"min_count": 2})
    network, vocabulary, rows = model.language_model, model.schema.vocabulary, []
    for text in batch.text.strings():
        losses = []
        for tokens in model.schema.tokenizer(text)[0]:
            ids = [len(vocabulary), *vocabulary.ids(tokens), len(vocabulary) + 1]
            ahead, back = (network.output(h).log_softmax(1) for h in plain_layers(network.bilm, tokens)[-1].chunk(2, 1))
            losses += [-(ahead[t, ids[t + 1]] + back[t + 1, ids[t]]) / 2 for t in range(len(ids) - 1)]
        rows.append(torch.stack(losses))
    torch.testing.assert_close(model(batch).tolist(), [[row.sum().item(), float(len(row))] for row in rows])
    found, expected = model.loss(batch), torch.cat(rows).mean()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in (found, expected)))


@pytest.mark.slow
def test_pretrains_on_a_text_file_and_is_then_used(tmp_path, lt_run):
    """Each line is a random word of 8, its fixed partner, and the end: log(8) to lose over three targets."""
    rng = random.Random(0)
    (tmp_path / "text").mkdir()
    for split in ("train", "dev", "test"):
        lines = (" ".join(WORDS[2 * rng.randrange(8) :][:2]) + "\n" for _ in range(320))
        (tmp_path / "text" / f"{split}.txt").write_text("".join(lines))
    options = {"model": {"init_args": small("", None) | {"hidden_size": 16, "lr": 0.02}}, "trainer": {"max_epochs": 48}}
    configs = ["--config", "configs/elmo_pretrain.yaml", "--config", json.dumps(options), "--wandb=false"]
    code, out, err = lt_run("fit", *configs, "--data.dataset", tmp_path / "text", "--run_dir", tmp_path / "run")
    assert code == 0, err
    assert 1.95 < json.loads(out)["test"]["perplexity"] < 2.3  # Below 2, a direction would be seeing its target.

    predictor = lightning_text.load(tmp_path / "run")
    usual, reversed_ = predictor.predict([f"{WORDS[0]} {WORDS[1]}", f"{WORDS[1]} {WORDS[0]}"])
    assert usual < 3 < reversed_ < math.inf
    torch.testing.assert_close(load(tmp_path / "run").state_dict(), predictor.model.language_model.bilm.state_dict())
    classifier, _, batch = built("elmo", "nli", tmp_path, elmo=str(tmp_path / "run"))
    assert classifier(batch).isfinite().all()
    assert classifier.pretrained()[-1] == "elmo:biLM pretrained on text"


@pytest.mark.parametrize(
    "options", [{"filter_counts": (1,)}, {"filter_widths": (1, 2, 3, 51)}, {"label_smoothing": 0.1}]
)
def test_options_that_cannot_apply_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        lightning_text.ELMoPretraining(**options)
