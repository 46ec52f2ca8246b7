"""Hierarchical softmax: a label's probability is a product of binary choices down a Huffman tree."""

import heapq
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.ops.ragged import at_least_float32


def huffman_paths(counts: Sequence[int]) -> list[list[tuple[int, int]]]:
    """For each label, the inner nodes above it and the turn taken at each: -1 left, +1 right."""
    paths: list[list[tuple[int, int]]] = [[] for _ in counts]
    trees = [(count, label, [label]) for label, count in enumerate(counts)]
    heapq.heapify(trees)
    for node in range(len(counts) - 1):
        left, right = heapq.heappop(trees), heapq.heappop(trees)
        for turn, tree in ((-1, left), (1, right)):
            for label in tree[2]:
                paths[label].append((node, turn))
        heapq.heappush(trees, (left[0] + right[0], len(counts) + node, left[2] + right[2]))
    return paths


class HierarchicalSoftmax(nn.Module):
    nodes: Tensor  # [K, depth]
    signs: Tensor  # [K, depth], 0 past the end of a path

    def __init__(self, width: int, counts: Sequence[int]) -> None:
        super().__init__()
        paths = nn.utils.rnn.pad_sequence([torch.tensor(path) for path in huffman_paths(counts)], batch_first=True)
        self.register_buffer("nodes", paths[..., 0].clone())
        self.register_buffer("signs", paths[..., 1].clone())
        self.weight = nn.Parameter(torch.zeros(len(counts) - 1, width))

    def forward(self, vectors: Tensor) -> Tensor:
        """Log-probabilities [B, K]."""
        turns = F.linear(vectors, self.weight).index_select(1, self.nodes.flatten())
        return _along(turns.unflatten(1, self.nodes.shape), self.signs)

    def log_likelihood(self, vectors: Tensor, labels: Tensor) -> Tensor:
        """[B]: the log-probability of each row's label, from its own path alone."""
        return _along((self._path(labels) * vectors[:, None]).sum(2), self.signs[labels])

    def directions(self, labels: Tensor) -> Tensor:
        """[B, width]: the sum of the node vectors on each label's path, signed towards the label."""
        return (self._path(labels) * self.signs[labels][..., None]).sum(1)

    def _path(self, labels: Tensor) -> Tensor:  # [B, depth, width]
        return F.embedding(self.nodes[labels], self.weight)


def _along(turns: Tensor, signs: Tensor) -> Tensor:
    return (F.logsigmoid(signs * at_least_float32(turns)) * signs.abs()).sum(-1)
