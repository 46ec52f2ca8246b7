"""Vaswani et al. (2017), Attention Is All You Need: the encoder, trained from scratch as a classifier."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.errors import UserError
from lightning_text.layers.embedding import Embedder, Table
from lightning_text.layers.self_attention import EncoderLayer, rollout, sinusoids
from lightning_text.models.views import Highlight, View
from lightning_text.models.words import WordModel
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.ragged import Layout, Ragged
from lightning_text.tasks.heads import TextHead
from lightning_text.text.lexicon import Indices
from lightning_text.text.tokens import spans


class Transformer(WordModel):
    """Transformer encoder (Vaswani et al., 2017), trained from scratch. It reads a pair as one sequence."""

    name = "transformer"

    def __init__(
        self,
        hidden_size: int = 512,
        layers: int = 6,
        heads: int = 8,
        feedforward_size: int = 2048,
        pooling: Literal["mean", "cls"] = "mean",
        pre_norm: bool = False,
        positions: Literal["sinusoidal", "learned"] = "sinusoidal",
        dropout: float = 0.1,
        embedding_dim: int = 512,
        **kwargs: Any,
    ) -> None:
        """Set the architecture. The defaults are the paper's base model.

        Args:
            hidden_size: The width of every layer's input and output.
            layers: Encoder layers.
            heads: Attention heads, which share hidden_size equally.
            feedforward_size: The inner width of the feed-forward blocks.
            pooling: The mean over positions, or the output at a learned first token.
            pre_norm: Normalise each block's input, and the top output, instead of each block's sum.
            positions: Fixed sinusoids, or a learned vector for each position.
            dropout: Dropout on the input and on each block's output.
            embedding_dim: The width of word vectors. Pretrained ones, and any other width, are projected.
        """
        super().__init__(embedding_dim=embedding_dim, **kwargs)
        if hidden_size % heads:
            raise UserError(f"--model.heads {heads} must divide --model.hidden_size {hidden_size}.")

    def build_layers(self) -> None:
        options, pairs = self.options, self.schema.pairs
        width, first = options.hidden_size, options.pooling == "cls"
        self.embedder = self.build_embedder()
        projected = self.schema.vectors or not isinstance(self.embedder, Embedder) or self.embedder.width != width
        self.projection = nn.Linear(self.embedder.width, width) if projected else None
        for module in self.embedder.modules():
            if isinstance(module, Table) and not projected:  # Larger ones, once scaled, would drown the positions.
                nn.init.normal_(module.weight[1:], std=width**-0.5)
        self.markers = nn.Parameter(torch.randn(first + pairs, width)) if first or pairs else None  # CLS, separator
        self.segments = nn.Embedding(2, width) if pairs else None
        longest = first + pairs + (1 + pairs) * self.schema.tokenizer.max_length
        self.places = nn.Embedding(longest, width) if options.positions == "learned" else None
        if self.places is not None:
            nn.init.normal_(self.places.weight, std=0.02)  # Small, since late positions may never be trained.
        settings = width, options.heads, options.feedforward_size, options.dropout, options.pre_norm
        self.layers = nn.ModuleList(EncoderLayer(*settings) for _ in range(options.layers))
        self.norm = nn.LayerNorm(width) if options.pre_norm else nn.Identity()
        self.head = TextHead(width, self.task.outputs, dropout=0)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self._pooled(batch))

    def embed(self, text: Text) -> Tensor:
        return self._pooled(Batch.of(text))

    def _pooled(self, batch: Batch) -> Tensor:
        x, _ = self._sequence(batch)
        for layer in self.layers:
            x = layer(x)
        x = x.map(self.norm)
        return x.first() if self.options.pooling == "cls" else x.mean()

    def views(self, batch: Batch) -> list[View]:
        (x, slots), attention = self._sequence(batch), []
        for layer in self.layers.children():
            assert isinstance(layer, EncoderLayer)
            attention.append(layer.weights(x)[0])
            x = layer(x)
        flow = rollout(attention)
        shares = flow[0] if self.options.pooling == "cls" else flow.mean(0)
        texts = [batch.text] if batch.pair is None else batch.sides
        return [
            Highlight("Attention rollout", text.tokens()[0], shares[x.layout.tensor(slots[side])], side)
            for side, text in enumerate(texts)
        ]

    def _sequence(self, batch: Batch) -> tuple[Ragged, list[Indices]]:
        """Each row as [CLS] text [separator pair], and where each side's words lie in it."""
        words = self.embedder(batch.text if batch.pair is None else batch.both)
        scale = self.options.hidden_size**0.5
        words = words.map(self.projection or (lambda vectors: vectors * scale))
        first, sizes = int(self.options.pooling == "cls"), batch.text.sizes
        second = 0 * sizes if batch.pair is None else 1 + batch.pair.sizes
        layout = Layout(first + sizes + second, batch.text.device)
        ends = layout.starts + first + sizes
        slots = [spans(layout.starts + first, sizes), spans(ends + 1, np.maximum(second - 1, 0))]
        x = words.values
        if self.markers is not None:
            sources = np.full(layout.total, len(x) + first)  # The separator, wherever nothing else goes
            sources[layout.starts] = len(x)
            sources[np.concatenate(slots)] = np.arange(len(x))
            x = torch.cat([x, self.markers]).index_select(0, layout.tensor(sources))
        if self.segments is not None:
            x = x + self.segments(layout.tensor(np.arange(layout.total) > np.repeat(ends, layout.sizes)).long())
        places = sinusoids(layout.longest, x) if self.places is None else self.places.weight
        x = x + places.index_select(0, layout.positions)
        return Ragged(x, layout).dropout(self.options.dropout, self.training), slots
