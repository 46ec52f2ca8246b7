"""From text vectors to a task's logits."""

import torch
from torch import Tensor, nn

from lightning_text.layers.matching import cosine
from lightning_text.ops.dropout import Dropout


class TextHead(nn.Module):
    def __init__(self, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(width, outputs)

    def forward(self, vector: Tensor) -> Tensor:
        return self.output(self.dropout(vector))


class PairHead(nn.Module):
    """The matching vector of Mou et al. (2016). The difference is signed, since entailment has a direction."""

    def __init__(self, width: int, outputs: int, dropout: float, hidden_size: int = 256, norm: bool = False) -> None:
        super().__init__()
        self.hidden = nn.Linear(4 * width, hidden_size)
        self.norm = nn.LayerNorm(hidden_size, elementwise_affine=False) if norm else nn.Identity()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(hidden_size, outputs)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        matching = torch.cat([first, second, first * second, first - second], -1)
        return self.output(self.dropout(self.norm(self.hidden(matching)).tanh()))


class ScoreHead(nn.Module):
    """From one bounded score, such as a cosine: two logits for cross-entropy, or the one output of regression."""

    def __init__(self, outputs: int = 2) -> None:
        super().__init__()
        self.outputs = outputs
        self.log_scale = nn.Parameter(torch.tensor(1.5))  # A log, so that a higher score always stays better.
        self.bias = nn.Parameter(torch.tensor(0.0))

    def forward(self, score: Tensor) -> Tensor:
        scaled = self.log_scale.exp() * (score - 0.5) + self.bias
        return torch.stack([torch.zeros_like(score), scaled][-self.outputs :], -1)


class SimilarityHead(PairHead):
    """A pair's score starts from the cosine of its vectors, which a few thousand pairs could not teach a layer."""

    def __init__(self, width: int, outputs: int, dropout: float, hidden_size: int = 256, norm: bool = False) -> None:
        super().__init__(width, outputs, dropout, hidden_size, norm)
        self.from_cosine = ScoreHead(outputs)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return super().forward(first, second) + self.from_cosine(cosine(first, second))


class CosineHead(nn.Module):
    """In a search, a pair's score is the cosine of its vectors, so that the answers can be encoded in advance."""

    def __init__(self, *sizes: object) -> None:
        super().__init__()

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return cosine(first, second)
