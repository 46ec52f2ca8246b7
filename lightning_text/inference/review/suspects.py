"""Training rows whose label the other rows contradict."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lightning_text.data.corpus import Corpus
from lightning_text.inference.review.out_of_fold import WRONG
from lightning_text.reports.formats import Table
from lightning_text.reports.spreadsheets import csv_bytes
from lightning_text.text.records import Decoder
from lightning_text.text.roles import of_kind

_LISTED = 0.1  # The suspicion that is worth a look


@dataclass(frozen=True)
class Row:
    """A labelled row, and where the user finds it. Built-in data has no lines, and `row` counts within its split."""

    file: str
    line: int | None
    row: int
    text: str
    text_pair: str | None
    label: str | list[str]
    features: dict[str, str]

    @classmethod
    def of(cls, corpus: Corpus, split: str, row: int) -> "Row":
        (cells,) = corpus.splits[split].slice(row, 1).to_pylist()
        place: dict[str, Any] = {"file": f"{corpus.name} [{split}]", "line": None, "row": row}
        if split in corpus.places:
            (place,) = corpus.places[split].slice(row, 1).to_pylist()
        ids = cells["label"]
        label = [corpus.labels[index] for index in sorted(ids)] if corpus.multilabel else corpus.labels[ids]
        features = {corpus.columns[role]: cells[role] for role in of_kind("feature", cells) if cells[role]}
        return cls(**place, text=cells["text"], text_pair=cells.get("pair"), label=label, features=features)


@dataclass(frozen=True)
class Suspect:
    row: Row
    suggested: str | list[str]
    suspicion: float


def ranked(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The suspect rows, the likeliest mistake first; the labels suggested for them; and the suspicion of each."""
    if labels.ndim == 1:
        suggested, given = probabilities.argmax(1), probabilities[np.arange(len(labels)), labels]
        suspicion = np.where(suggested != labels, _chance_wrong(given, probabilities.shape[1] - 1), 0)
    else:
        each = _chance_wrong(np.where(labels, probabilities, 1 - probabilities), 1)
        suggested, suspicion = labels ^ (each > _LISTED), each.max(1)
    rows = np.argsort(-suspicion, kind="stable")[: np.count_nonzero(suspicion > _LISTED)]
    return rows, suggested[rows], suspicion[rows]


def _chance_wrong(given: np.ndarray, others: int) -> np.ndarray:
    """Bayes' rule, from the probability of the given label, if a wrong label is any of the `others` alike."""
    given = given.astype(np.float64)
    wrong = WRONG * (1 - given) / others
    return wrong / (wrong + (1 - WRONG) * given)


def find_suspects(corpus: Corpus, probabilities: np.ndarray, labels: np.ndarray) -> list[Suspect]:
    rows, suggested, suspicion = ranked(probabilities, labels)
    found = zip(rows.tolist(), Decoder("label", corpus.labels).names(suggested), suspicion.tolist())
    return [Suspect(Row.of(corpus, "train", row), label, strength) for row, label, strength in found]


def as_csv(suspects: list[Suspect], pairs: bool) -> bytes:
    texts = ["text", "text_pair"] if pairs else ["text"]
    names = ["file", "line", "row", *texts, "label", "suggested_label", "suspicion"]
    rows = []
    for suspect in suspects:
        cells = asdict(suspect.row) | {"suggested_label": suspect.suggested, "suspicion": round(suspect.suspicion, 3)}
        rows.append([cells[name] for name in names])
    return csv_bytes(Table(names, rows))
