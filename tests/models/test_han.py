import numpy as np
import pytest
import torch

from tests.support import built, word_vectors


def pool(module, states, kind):
    if kind != "att":
        return states.mean(0) if kind == "ave" else states.max(0).values
    weights = (torch.tanh(states @ module.project.weight.T + module.project.bias) @ module.context.weight[0]).softmax(0)
    return weights @ states


@pytest.mark.parametrize(("pooling", "cell"), [("att", "gru"), ("att", "lstm"), ("ave", "gru"), ("max", "gru")])
def test_equals_the_equations(tmp_path, pooling, cell):
    model, _, batch = built("han", "classification", tmp_path, pooling=pooling, cell=cell)
    assert batch.text.sentence_counts.tolist() == [1, 2] * 6
    logits = model(batch)
    for row, text in enumerate(batch.text.strings()):
        sentences = []
        for tokens in model.schema.tokenizer(text)[0]:
            states = model.word_encoder.core(word_vectors(model.embedder, model.schema, tokens))[0]
            sentences.append(pool(model.word_pooling, states, pooling))
        document = pool(model.sentence_pooling, model.sentence_encoder.core(torch.stack(sentences))[0], pooling)
        torch.testing.assert_close(logits[row], model.head.output(document))


def test_word_weights_are_scaled_by_the_root_of_their_sentence(tmp_path):
    model, _, batch = built("han", "classification", tmp_path)
    (view,) = model.views(batch.select(np.array([1])))
    totals = torch.stack([part.sum() for part in view.weights.split(view.sentence_sizes)])
    torch.testing.assert_close(totals**2, view.sentence_weights)
    assert view.sentence_weights.sum().item() == pytest.approx(1)
