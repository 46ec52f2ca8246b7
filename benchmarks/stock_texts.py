"""The baseline's one-text models: stock PyTorch layers on padded batches."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from lightning_text.ops.batch import Batch, Text

WIDTH = 300


def padded(text: Text, sizes: Any = None) -> tuple[Tensor, Tensor]:
    """Ids [B, L] and lengths [B]; `sizes` cuts the tokens into other rows, such as sentences."""
    lengths = torch.from_numpy(text.sizes if sizes is None else sizes)
    ids = torch.from_numpy(text.lexicon.ids[text.forms])
    return pad_sequence(list(ids.split(lengths.tolist())), batch_first=True), lengths


def mask_of(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def masked_max(x: Tensor, mask: Tensor) -> Tensor:
    return x.masked_fill(~mask[..., None], -torch.inf).max(1).values


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -torch.inf).softmax(-1)


def recur(rnn: nn.Module, x: Tensor, lengths: Tensor) -> Tensor:
    packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(rnn(packed)[0], batch_first=True)[0]


class Attention(nn.Module):
    def __init__(self, width: int, hidden: int, query: bool = False) -> None:
        super().__init__()
        self.project, self.context = nn.Linear(width, hidden, bias=not query), nn.Linear(hidden, 1, bias=False)
        self.query = nn.Linear(width, hidden, bias=False) if query else None

    def forward(self, x: Tensor, mask: Tensor, query: Tensor | None = None) -> Tensor:
        hidden = self.project(x) if self.query is None else self.project(x) + self.query(query)[:, None]
        return (masked_softmax(self.context(hidden.tanh())[..., 0], mask)[:, None] @ x)[:, 0]


class Stock(nn.Module):
    """`inputs` turns a batch into padded tensors before the clock starts."""

    input_dropout = 0.0

    def __init__(self, words: int, frozen: bool = False) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, WIDTH).requires_grad_(not frozen)
        nn.init.uniform_(self.embed.weight, -0.25, 0.25)

    def dropped(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.input_dropout, self.training)

    def inputs(self, batch: Batch) -> tuple[Tensor, ...]:
        return padded(batch.text) if batch.pair is None else (*padded(batch.text), *padded(batch.pair))

    def loss(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        return F.cross_entropy(self(*inputs), labels)


class TextCNN(Stock):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.convolutions = nn.ModuleList(nn.Conv1d(WIDTH, 100, width, padding=width - 1) for width in (3, 4, 5))
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(300, classes))

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        x, pooled = (self.embed(ids) * mask_of(lengths)[..., None]).mT, []
        for width, convolution in enumerate(self.convolutions, 3):
            pooled.append(convolution(x).masked_fill(~mask_of(lengths + width - 1)[:, None], -torch.inf).max(2).values)
        return self.head(torch.cat(pooled, 1).relu())


class BiLSTM(Stock):
    cell: Any = nn.LSTM

    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.rnn = self.cell(WIDTH, 150, bidirectional=True)
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(300, classes))

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        state = self.rnn(
            pack_padded_sequence(self.dropped(self.embed(ids)), lengths.cpu(), True, enforce_sorted=False)
        )[1]
        return self.head(torch.cat(list(state[0] if isinstance(state, tuple) else state), 1))


class BiGRU(BiLSTM):
    cell = nn.GRU


class HAN(Stock):
    """Encodes only the real sentences."""

    def __init__(self, words: int, classes: int) -> None:
        super().__init__(words)
        self.words, self.sentences = nn.GRU(WIDTH, 50, bidirectional=True), nn.GRU(100, 50, bidirectional=True)
        self.word_attention, self.sentence_attention = Attention(100, 100), Attention(100, 100)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(100, classes))

    def inputs(self, batch: Batch) -> tuple[Tensor, ...]:
        return *padded(batch.text, batch.text.sentence_sizes), torch.from_numpy(batch.text.sentence_counts)

    def forward(self, ids: Tensor, lengths: Tensor, counts: Tensor) -> Tensor:
        sentences = self.word_attention(recur(self.words, self.embed(ids), lengths), mask_of(lengths))
        documents = pad_sequence(list(sentences.split(counts.tolist())), batch_first=True)
        return self.head(self.sentence_attention(recur(self.sentences, documents, counts), mask_of(counts)))
