import torch
import torch.nn.functional as F

from lightning_text.models.parts.label_centres import Examples, Hints, fit_linear, helpful_hints

CLASSES, WIDTH = 10, 32
CENTRES = torch.eye(CLASSES, WIDTH)


def drawn(rows, noise, seed):
    labels, random = torch.arange(rows) % CLASSES, torch.Generator().manual_seed(seed)
    vectors = CENTRES[labels] + noise * torch.randn(rows, WIDTH, generator=random)
    return Examples(F.normalize(vectors), labels, torch.ones(rows))


def accuracy(rows, hints):
    test = drawn(1000, 0.2, 9)
    return (F.linear(test.vectors, *fit_linear(rows, hints, CLASSES)).argmax(1) == test.labels).float().mean()


def test_unlabelled_text_corrects_rough_names():
    names, pool = drawn(CLASSES, 0.4, 0), drawn(1000, 0.2, 1).vectors
    assert accuracy(names[:0], Hints(names, pool[:0])) < 0.75 < 0.95 < accuracy(names[:0], Hints(names, pool))


def test_hints_are_kept_when_they_help():
    hints = Hints(drawn(CLASSES, 0.1, 0), drawn(500, 0.2, 1).vectors)
    assert helpful_hints(drawn(30, 0.2, 2), hints, CLASSES) is hints


def test_misleading_names_are_left_out():
    right, rows = drawn(CLASSES, 0.0, 0), drawn(30, 0.2, 2)
    wrong = Examples(right.vectors, right.labels.roll(1), 3 * right.weights)
    hints = Hints(wrong, drawn(500, 0.2, 1).vectors)
    kept = helpful_hints(rows, hints, CLASSES)
    assert not len(kept.names.labels) and accuracy(rows, kept) > accuracy(rows, hints) + 0.1


def test_wrong_labels_are_not_learnt_by_heart():
    rows, names = drawn(200, 0.2, 2), drawn(CLASSES, 0.1, 0)
    wrong = torch.arange(200) % 7 < 2
    rows.labels[wrong] = torch.randint(CLASSES, (int(wrong.sum()),), generator=torch.Generator().manual_seed(0))
    hints = Hints(names, drawn(500, 0.2, 1).vectors)
    assert accuracy(rows, helpful_hints(rows, hints, CLASSES)) > accuracy(rows, hints) + 0.1
