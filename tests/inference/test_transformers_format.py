import numpy as np
import pytest
import torch

import lightning_text
from lightning_text.errors import UserError
from lightning_text.tasks.calibration import Calibration
from lightning_text.text.abstention import Abstention
from tests.models.test_bert import write_encoder
from tests.support import built

TEXTS = ["Kab lodan.", "mif", "ka\ufe0fb lo\U0001f3fdf", "nub [SEP] pel rovis suf"]


def exported(model, folder):
    return lightning_text.export(model, folder / "out", format="transformers")


@pytest.mark.parametrize(
    ("kind", "architecture", "pooling"),
    [
        ("classification", "bert", "mean"),
        ("classification", "bert", "cls"),
        ("nli", "bert", "mean"),
        ("nli", "albert", "cls"),
        ("multilabel", "roberta", "cls"),
        ("qa", "bert", "cls"),
        ("regression", "bert", "mean"),
        ("classification", "mpnet", "cls"),
        ("classification", "deberta-v2", "cls"),
    ],
)
def test_the_pipeline_gives_the_runs_labels_and_scores(tmp_path, kind, architecture, pooling):
    from transformers import pipeline

    encoder = write_encoder(tmp_path / architecture, architecture)
    model = built("bert", kind, tmp_path, encoder=encoder, pooling=pooling, label_prior=kind == "multilabel")[0]
    if kind == "nli":
        model.task.calibration = Calibration(temperature=1.7)
    folder, pairs = exported(model, tmp_path), TEXTS[::-1] if model.schema.pairs else None
    inputs = [{"text": a, "text_pair": b} for a, b in zip(TEXTS, pairs)] if pairs else TEXTS
    answers = pipeline("text-classification", str(folder.folder))(inputs, top_k=None, batch_size=2)
    for answer, record in zip(answers, lightning_text.load(model).records(TEXTS, pairs), strict=True):
        assert {each["label"]: each["score"] for each in answer} == pytest.approx(
            record.get("probabilities", record), abs=1e-4
        )
    assert "whole, which transformers cannot" in str(folder)


def test_an_older_tokeniser_keeps_skin_tones_and_a_run_that_cuts_agrees_on_long_texts(tmp_path):
    from transformers import pipeline

    model = built("bert", "classification", tmp_path, {"tokenizer_version": 2}, long_texts="cut")[0]
    texts, run = [*TEXTS, "kab lof " * 50], lightning_text.load(model)
    answers = pipeline("text-classification", str(exported(model, tmp_path).folder))(texts, truncation=True)
    assert [answer["label"] for answer in answers] == run.predict(texts)
    np.testing.assert_allclose([answer["score"] for answer in answers], run.predict_proba(texts).max(1), atol=1e-4)


def test_what_the_format_cannot_hold_is_refused(tmp_path):
    def refused(model, reason):
        with pytest.raises(UserError, match=f"cannot hold this model: .*{reason}"):
            exported(model, tmp_path)
        assert not (tmp_path / "out").exists()

    refused(built("frozen_encoder", "classification", tmp_path)[0], "it is frozen_encoder")
    refused(built("bert", "nli", tmp_path, siamese=True)[0], "apart")
    for architecture, pooling in [("distilbert", "cls"), ("roberta", "mean")]:
        encoder = write_encoder(tmp_path / architecture, architecture)
        refused(built("bert", "classification", tmp_path, encoder=encoder, pooling=pooling)[0], architecture)
    model = built("bert", "multilabel", tmp_path)[0]
    model.task.threshold.fill_(0.3)
    refused(model, "threshold")
    model = built("bert", "classification", tmp_path)[0]
    model.task.rarity_boost = torch.tensor(0.5)
    model.task.rarity = np.array([0.1, 3, 3])
    refused(model, "threshold")
    model.task.calibration = Calibration(1.0, abstention=Abstention(0.5, 0.0, np.ones(2)))
    refused(model, "abstains")
    model.schema.columns["text 2"] = "title"
    refused(model, "columns")
    with pytest.raises(UserError, match="--quantize"):
        lightning_text.export(model, tmp_path / "out", "int8", format="transformers")
