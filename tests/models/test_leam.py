import numpy as np
import pytest
import torch
import torch.nn.functional as F

from lightning_text.data import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.leam import LEAM
from tests.support import WORDS, built, word_vectors, write_tiny


def attend(model, tokens):
    words, radius, variant = word_vectors(model.embedder, model.schema, tokens), model.radius, model.options.variant
    cosines = F.cosine_similarity(words[:, None], model.label_vectors.weight[None], dim=2)
    scores = []
    for place, score in enumerate(cosines):
        if variant != "linear":
            score = model.window_bias
            for other in range(max(place - radius, 0), min(place + radius + 1, len(words))):
                tap = model.window[..., other - place + radius]
                score = score + (tap @ cosines[other] if variant == "full_conv" else tap.item() * cosines[other])
            score = score.relu()
        scores.append(score.max())
    beta = torch.stack(scores).softmax(0)
    return beta @ words, beta, cosines


def classify(model, vector):
    if model.options.hidden_size is None:
        return model.head.output(vector)
    return model.head[3].output(model.head[1](vector).relu())


@pytest.mark.parametrize(
    "options", [{}, {"radius": 2}, {"variant": "full_conv", "radius": 1}, {"variant": "linear", "hidden_size": None}]
)
def test_equals_the_equations(tmp_path, options):
    model, _, batch = built("leam", "classification", tmp_path, **options)
    for logits, tokens in zip(model(batch), batch.text.tokens()):
        torch.testing.assert_close(logits, classify(model, attend(model, tokens)[0]))


@pytest.mark.parametrize("kind", ["classification", "multilabel"])
@pytest.mark.parametrize("penalty", [None, 0.0, 0.3])
def test_each_label_embedding_is_trained_to_be_its_own_class(tmp_path, kind, penalty):
    model, _, batch = built("leam", kind, tmp_path, label_penalty=penalty)
    logits = classify(model, model.label_vectors.weight)
    if kind == "multilabel":
        own = -torch.where(torch.eye(3).bool(), logits.sigmoid(), 1 - logits.sigmoid()).log().sum(1).mean()
    else:
        own = -logits.log_softmax(1).diagonal().mean()
    expected = model.task.loss(model(batch), batch) + (1 if penalty is None else penalty) * own
    torch.testing.assert_close(model.loss(batch), expected)


def test_labels_start_from_the_words_of_their_names(tmp_path):
    torch.manual_seed(0)
    data = TextDataModule(**write_tiny("classification", tmp_path) | {"max_extra_words": 0})
    model = LEAM(class_names=[f"Zebra_{WORDS[5]} xqz", "quartz", "xqz 7"])
    model.build(data)
    vectors, labels = data.pretrained.table(["zebra", WORDS[5], "quartz"])[0], model.label_vectors.weight
    torch.testing.assert_close(labels[:2], torch.stack([vectors[:2].mean(0), vectors[2]]))
    assert 0.6 < labels[2].std() < 1.5


def test_without_vectors_labels_start_from_the_random_rows_of_their_names(tmp_path):
    data = TextDataModule(**write_tiny("classification", tmp_path) | {"vectors": None})
    data.schema.label_words = names = [word for word in data.schema.vocabulary.words if word.isalpha()][:3]
    model = LEAM()
    model.build(data)
    torch.testing.assert_close(model.label_vectors.weight, word_vectors(model.embedder, model.schema, names))


def test_options_that_cannot_apply_are_refused(tmp_path):
    for kind, options in [
        ("classification", {"radius": 3, "variant": "linear"}),
        ("classification", {"class_names": ["one", "two"]}),
        ("nli", {"label_penalty": 1.0}),
    ]:
        with pytest.raises(UserError, match=f"--model.{next(iter(options))}"):
            built("leam", kind, tmp_path, **options)


def test_views_are_the_attention_and_the_cosines(tmp_path):
    model, _, batch = built("leam", "classification", tmp_path)
    highlight, heat = model.views(batch.select(np.array([1])))
    torch.testing.assert_close((highlight.weights, heat.weights.T), attend(model, highlight.tokens)[1:])
    assert heat.rows == model.schema.labels
