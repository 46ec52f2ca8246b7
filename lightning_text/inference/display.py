"""Views cut to a readable size, scaled and made safe to print. The page and the terminal both draw these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice
from typing import Any, ClassVar, NamedTuple

import regex
import torch
from torch import Tensor

from lightning_text.models.views import Bars, HeatMap, Highlight, View
from lightning_text.safe_text import printable
from lightning_text.text.scripts import SEPARATORS, UNSPACED, without_variants
from lightning_text.text.tokenizer import NEWEST_VERSION, SPACE, clean

MOST_TOKENS = 2000  # In a highlighted text
MOST_NAMES = 40  # Along one side of a heat map, or in a bar chart
MOST_LABELS = 6
MOST_CHARS = 2000  # Of a text that no view highlights
SHADES = 8
OWN, GRADIENT = "the model's own view", "gradient attribution"
_UNSPACED = regex.compile(rf"[{UNSPACED.pattern}\u3000-\u303f\uff00-\uffef]", regex.V1)
_SEARCHED = 1_000_000  # Characters


class Value(NamedTuple):
    name: str
    weight: float
    share: float  # Of the view's largest weight, from -1 to 1
    spaced: bool = False  # Whether a space comes before this word

    @property
    def shade(self) -> int:
        return round(self.share * SHADES)


class Sentence(NamedTuple):
    words: list[Value]
    weight: Value | None


@dataclass
class Passage:
    shape: ClassVar[str] = "passage"
    side: str
    sentences: list[Sentence]
    strongest: list[Value]
    note: str


@dataclass
class Matrix:
    shape: ClassVar[str] = "matrix"
    columns: list[str]
    rows: list[tuple[str, list[Value]]]
    note: str


@dataclass
class Chart:
    shape: ClassVar[str] = "chart"
    bars: list[Value]
    note: str


class Panel(NamedTuple):
    """The views of one title, such as a weight on both texts of a pair."""

    title: str
    kind: str
    parts: list[Passage | Matrix | Chart]


class Card(NamedTuple):
    place: str
    verdict: str
    probabilities: list[Value]
    texts: list[tuple[str, str]]  # Side and text, for those that no view highlights
    panels: list[Panel]
    notes: list[str]


def card(
    place: str,
    texts: list[str],
    prediction: dict[str, Any],
    own: list[View],
    gradients: Sequence[View],
    notes: list[str],
    regression: bool = False,
) -> Card:
    ranked = "score" in prediction and not regression
    sides = ["Question", "Answer"] if ranked else ["First", "Second"] if len(texts) > 1 else [""]

    def part(view: View) -> Passage | Matrix | Chart:
        if isinstance(view, Highlight):
            return _passage(view, sides[view.side], texts[view.side])
        return _matrix(view) if isinstance(view, HeatMap) else _chart(view)

    panels = [
        Panel(printable(title), kind, list(map(part, group)))
        for kind, views in ((OWN, own), (GRADIENT, gradients))
        for title, group in groupby(views, lambda view: view.title)
    ]
    panels.sort(key=lambda panel: panel.parts[0].shape != Passage.shape)  # A map is easier after reading its texts.
    shown = {view.side for view in (*own, *gradients) if isinstance(view, Highlight)}
    plain = [(sides[n], _short(text, MOST_CHARS) or "(empty)") for n, text in enumerate(texts) if n not in shown]
    if not shown:
        notes = [*notes, "This model gives no weight to single words, so there is nothing to highlight."]
    given = prediction.get("label")  # A rare class need not be the likeliest.
    likeliest = sorted(prediction.get("probabilities", {}).items(), key=lambda item: (item[0] != given, -item[1]))
    most = max(MOST_LABELS, len(prediction.get("labels", ())))
    probabilities = [Value(_short(label), value, value) for label, value in likeliest[:most]]
    return Card(printable(place), _verdict(prediction), probabilities, plain, panels, notes)


def strongest(values: list[Value], most: int) -> list[Value]:
    """The largest weights, with each name once."""
    found: dict[str, Value] = {}
    for value in sorted(values, key=lambda value: -abs(value.weight)):
        found.setdefault(value.name, value)
    return list(found.values())[:most]


def _verdict(prediction: dict[str, Any]) -> str:
    if "score" in prediction:
        return f"score {prediction['score']:.3f}"
    labels = prediction["labels"] if "labels" in prediction else [prediction["label"]]
    return ", ".join(map(printable, labels)) or "(no label)"


def _passage(view: Highlight, side: str, text: str) -> Passage:
    if not any(view.tokens):
        return Passage(side, [], [], "No words to show.")
    names = ["" if token == SPACE else printable(token) for token in view.tokens]
    values = _values(names, view.weights)
    # Of a longer text, the part that is shown has the strongest word.
    end = min(max(MOST_TOKENS, int(view.weights.abs().argmax()) + MOST_TOKENS // 2), len(values))
    start, spaces = max(end - MOST_TOKENS, 0), spaces_before(view.tokens[:end], text)
    words = (word._replace(spaced=space) for word, space in zip(values[start:], spaces[start:]))
    if view.sentence_sizes is None or view.sentence_weights is None or len(view.sentence_sizes) == 1:
        sentences = [Sentence(list(words), None)]
    else:
        weights = _values([""] * len(view.sentence_sizes), view.sentence_weights)
        sizes = (
            min(size, max(last - start, 0)) for size, last in zip(view.sentence_sizes, accumulate(view.sentence_sizes))
        )
        sentences = [Sentence(list(islice(words, size)), weight) for size, weight in zip(sizes, weights)]
    best = strongest([word for word in values if word.name and word.shade], 5)
    note = f"Showing tokens {start + 1:,} to {end:,} of {len(names):,}." if len(names) > MOST_TOKENS else ""
    return Passage(side, [sentence for sentence in sentences if sentence.words], best, note)


def _matrix(view: HeatMap) -> Matrix:
    if not view.weights.numel():
        return Matrix([], [], "No words to show.")
    rows = _largest(view.weights.abs().amax(1))
    columns = _largest(view.weights[rows].abs().amax(0))
    names, weights = [_short(view.columns[column]) for column in columns], view.weights[rows][:, columns]
    cells = iter(_values(names * len(rows), weights.flatten()))
    note = _kept((len(rows), len(view.rows), "rows"), (len(columns), len(view.columns), "columns"))
    return Matrix(names, [(_short(view.rows[row]), list(islice(cells, len(columns)))) for row in rows], note)


def _chart(view: Bars) -> Chart:
    kept = _largest(view.weights.abs())
    bars = _values([_short(view.names[index]) for index in kept], view.weights[kept])
    return Chart(bars, _kept((len(kept), len(view.names), "values")))


def _values(names: list[str], weights: Tensor) -> list[Value]:
    numbers = torch.nan_to_num(weights.double()).tolist()
    top = max(map(abs, numbers), default=0) or 1
    return [Value(name, number, number / top) for name, number in zip(names, numbers)]


def _largest(sizes: Tensor) -> list[int]:
    """The places of the largest, in their own order."""
    return sorted(sizes.argsort(descending=True, stable=True)[:MOST_NAMES].tolist())


def _kept(*axes: tuple[int, int, str]) -> str:
    cuts = [f"{kept:,} of {total:,} {noun}" for kept, total, noun in axes if kept < total]
    return f"Showing the strongest {' and '.join(cuts)}." if cuts else ""


def _short(text: str, most: int = 30) -> str:
    return printable(" ".join(text[:most].split())) + ("…" if len(text) > most else "")


def spaces_before(tokens: list[str], text: str) -> list[bool]:
    """Whether each token has white space before it. The tokens may be only some of the text's."""
    text = text[:_SEARCHED]
    # Our tokeniser reads the cleaned text; a pretrained encoder's reads it nearly as it is. Both depend on the version.
    readings = (clean(text, NEWEST_VERSION), clean(text), without_variants(text, NEWEST_VERSION), text)
    return next(filter(None, (_follow(tokens, reading) for reading in readings)), None) or _guess(tokens)


def _follow(tokens: list[str], text: str) -> list[bool] | None:
    spaces, end = [], 0
    for token in tokens:
        word = "" if token == SPACE else token
        start = text.find(word, end)
        if start < 0:
            return None
        spaces.append(any(gap.isspace() or gap in SEPARATORS for gap in text[end:start]))
        end = start + len(word)
    return spaces


def _guess(tokens: list[str]) -> list[bool]:
    return [not _UNSPACED.search(before[-1:] + token[:1]) for before, token in zip(["", *tokens], tokens)]
