"""What a model can show of how it read one example. Rendering is `inference`'s job."""

from dataclasses import dataclass

from torch import Tensor


@dataclass
class Highlight:
    """A weight for each token of one text. Negative weights count against the predicted label."""

    title: str  # Says what kind of weight this is, such as "Word attention".
    tokens: list[str]
    weights: Tensor  # [tokens]
    side: int = 0  # 1 for the second text of a pair
    sentence_sizes: list[int] | None = None
    sentence_weights: Tensor | None = None  # [sentences]


@dataclass
class HeatMap:
    """A weight for each pair of words, or of words and labels."""

    title: str
    rows: list[str]
    columns: list[str]
    weights: Tensor  # [rows, columns]


@dataclass
class Bars:
    """A few named values, such as layer weights."""

    title: str
    names: list[str]
    weights: Tensor  # [names]


View = Highlight | HeatMap | Bars
