import numpy as np
import pytest
import torch

from lightning_text.errors import UserError
from lightning_text.tasks.base import Evaluation
from tests.support import built, word_vectors

END = GO = 3


class Plain:
    """The decoder of one example."""

    def __init__(self, model, batch, row):
        texts = [batch.text] if batch.pair is None else batch.sides
        self.model, self.score = model, model.options.score
        self.texts = [model.encoder.core(word_vectors(model.embedder, model.schema, t.tokens()[row]))[0] for t in texts]
        self.state = torch.tanh(model.start(torch.cat([states[0, 16:] for states in self.texts])))

    def context(self):
        attention, contexts = self.model.attention, []
        for states in self.texts:
            if self.score == "concat":
                hidden = attention.query.weight @ self.state + states @ attention.key.weight.T
                scores = hidden.tanh() @ attention.energy.weight[0]
            else:
                scores = states @ (self.state if self.score == "dot" else self.state @ attention.key.weight)
            self.weights = scores.softmax(0)
            contexts.append(self.weights @ states)
        first, second = contexts[0], contexts[-1]
        return first if len(contexts) == 1 else torch.cat([first, second, first * second, first - second])

    def step(self, previous):
        model, label = self.model, self.model.label_vectors.weight[previous]
        if model.options.style == "luong":
            self.state = model.decoder(label, self.state)
            return model.output(torch.tanh(model.combine(torch.cat([self.context(), self.state]))))
        context = self.context()
        self.state = model.decoder(torch.cat([label, context]), self.state)
        return model.output(torch.cat([self.state, context]))

    def generate(self):
        labels, probabilities, weights = [], [], []
        while len(labels) < 2:  # The most that a training row has
            logits = self.step(labels[-1] if labels else GO)
            logits[labels] = -torch.inf
            probabilities.append(logits.softmax(0)[:END])
            if logits.argmax() == END:
                break
            labels.append(logits.argmax().item())
            weights.append(self.weights)
        return labels, torch.stack(probabilities).amax(0), weights


def generator(folder, **options):
    """An untrained model whose rows stop after different numbers of labels."""
    model, _, batch = built("seq2seq_attn", "multilabel", folder, **options)
    with torch.no_grad():
        model.output.weight.mul_(5)
        model.label_vectors.weight[:GO] = model.label_vectors.weight[GO] + 0.05 * torch.randn(3, 32)
        model.output.bias.sub_(torch.stack([Plain(model, batch, row).step(GO) for row in range(12)]).mean(0))
    return model, batch


@pytest.mark.parametrize("style", ["bahdanau", "luong"])
@pytest.mark.parametrize("score", ["concat", "dot", "general"])
def test_the_loss_is_teacher_forced_over_real_steps(tmp_path, score, style):
    model, _, batch = built("seq2seq_attn", "multilabel", tmp_path, score=score, style=style)
    batch.labels[:, 0] &= torch.arange(12) % 4 != 2  # Some rows have no label.
    model.schema.label_counts, order = [5, 1, 9], [2, 0, 1]
    model.task, losses = model.build_task(), []
    for row, hot in enumerate(batch.labels):
        plain, labels = Plain(model, batch, row), [label for label in order if hot[label]]
        losses += [-plain.step(before).log_softmax(0)[label] for before, label in zip([GO, *labels], [*labels, END])]
    torch.testing.assert_close(model.loss(batch), torch.stack(losses).mean())


@pytest.mark.parametrize("kind", ["classification", "nli"])
def test_one_label_takes_one_step_with_no_end(tmp_path, kind):
    model, _, batch = built("seq2seq_attn", kind, tmp_path)
    expected = torch.stack([Plain(model, batch, row).step(0) for row in range(12)])
    assert expected.shape == (12, 3)
    torch.testing.assert_close(model(batch), expected)


def test_predictions_are_the_freely_generated_labels(tmp_path):
    model, batch = generator(tmp_path)
    expected = [sorted(Plain(model, batch, row).generate()[0]) for row in range(12)]
    assert {len(labels) for labels in expected} == {0, 1, 2}
    model.task.tune(Evaluation.of(batch, model.scores(batch).detach()))
    batch.labels = None
    assert [np.flatnonzero(row).tolist() for row in model.task.chosen(model.scores(batch).detach().numpy())] == expected


def test_a_threshold_applies_to_each_labels_highest_probability(tmp_path):
    model, batch = generator(tmp_path, decision="threshold")
    scores = model.scores(batch).detach()
    torch.testing.assert_close(scores, torch.stack([Plain(model, batch, row).generate()[1] for row in range(12)]))
    model.task.tune(Evaluation.of(batch, scores))
    assert model.task.threshold != 0.5
    with pytest.raises(UserError, match=r"--model\.decision"):
        built("seq2seq_attn", "classification", tmp_path, decision="threshold")


def test_each_generated_label_shows_its_attention(tmp_path):
    model, batch = generator(tmp_path)
    row = next(row for row in range(12) if len(Plain(model, batch, row).generate()[0]) == 2)
    labels, _, weights = Plain(model, batch, row).generate()
    highlight, heat = model.views(batch.select(np.array([row])))
    assert heat.rows == [model.schema.labels[label] for label in labels]
    torch.testing.assert_close(heat.weights, torch.stack(weights))
    torch.testing.assert_close(highlight.weights, torch.stack(weights).mean(0))
