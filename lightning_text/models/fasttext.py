"""Joulin, Grave, Bojanowski and Mikolov (2016), Bag of Tricks for Efficient Text Classification."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.layers.embedding import Table
from lightning_text.models.base import Model
from lightning_text.models.parts.fasttext_huffman import HierarchicalSoftmax
from lightning_text.models.parts.fasttext_ngrams import used_buckets, word_shares
from lightning_text.models.views import View
from lightning_text.ops.bags import ngram_rows, sum_bags
from lightning_text.ops.batch import Batch, Text
from lightning_text.tasks.classification import Classification
from lightning_text.text.feeds.counts import NgramRows
from lightning_text.text.ngrams import unpack_buckets

MAX_BUCKETS = 10**9


class FastText(Model):
    """fastText (Joulin et al., 2016): a linear classifier on the mean vector of words and hashed n-grams."""

    name = "fasttext"

    def __init__(
        self,
        embedding_dim: int | None = 10,
        ngrams: int = 2,
        char_ngrams: list[int] | None = None,
        buckets: int | None = None,
        softmax: Literal["flat", "hierarchical"] = "flat",
        min_ngram_count: int = 1,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            embedding_dim: The width of the vectors of words and n-grams. null takes one for each label, from 10
                to 500: a narrower vector cannot keep many labels apart.
            ngrams: The longest word n-gram; 1 uses words alone.
            char_ngrams: Also use character n-grams of these lengths, such as [3, 4, 5, 6].
            buckets: What n-grams are hashed into. Default: 10 million, or 100 million beyond bigrams.
            softmax: A flat one, or a Huffman tree over the labels.
            min_ngram_count: Give a vector only to buckets that training uses this often. An n-gram that occurs once
                lets the model learn its row by heart instead of the words that rows share.
        """
        super().__init__(**kwargs)
        hashing = ngrams > 1 or char_ngrams
        if buckets and not hashing:
            raise UserError("--model.buckets needs n-grams to hash: set --model.ngrams or --model.char_ngrams.")
        self.buckets = buckets or (10**8 if ngrams > 2 else 10**7 if hashing else 1)
        if self.buckets > MAX_BUCKETS:
            raise UserError(f"--model.buckets must be at most {MAX_BUCKETS}, not {buckets}.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        """Only the buckets that the training split uses get a row: no other would ever be trained."""
        seen = used_buckets(data.split("train"), self.options, self.buckets)
        if origin := self.origin_assets:
            if origin["buckets"] != self.buckets:
                raise UserError(f"--model.buckets is fixed at {origin['buckets']} by the run that this starts from.")
            seen |= origin["seen"]
        width = self.options.embedding_dim or origin.get("width") or min(max(len(self.schema.labels), 10), 500)
        return {"buckets": self.buckets, "seen": seen, "width": width}

    def row_ids(self) -> dict[str, Tensor]:
        buckets = torch.from_numpy(unpack_buckets(self.assets["seen"].cpu().numpy()))
        return {"table.weight": torch.cat([torch.arange(len(self.schema.vocabulary)), 2**32 + buckets])}

    def build_layers(self) -> None:
        schema = self.schema
        width = self.options.embedding_dim or self.assets["width"]
        if self.options.softmax == "hierarchical" and schema.multilabel:
            raise UserError(
                f"--model.softmax hierarchical picks one label, and {schema.dataset} has several per text. Use flat."
            )
        if self.options.softmax == "hierarchical" and not schema.labels:
            raise UserError(f"--model.softmax hierarchical picks a label, and {schema.dataset} has scores. Use flat.")
        settings = self.options.ngrams, self.options.char_ngrams, self.buckets
        self.features = NgramRows(len(schema.vocabulary), *settings, self.assets["seen"].numpy())
        weight = torch.empty(self.features.bucket_rows.end, width).uniform_(-1 / width, 1 / width)
        self.table = Table(len(weight), width, _weight=weight)
        width *= 4 if schema.pairs else 1
        self.output: HierarchicalSoftmax | nn.Linear
        if self.options.softmax == "hierarchical":
            self.output = HierarchicalSoftmax(width, schema.label_counts)
        else:
            self.output = nn.Linear(width, self.task.outputs, bias=False)
            nn.init.zeros_(self.output.weight)

    def encode(self, text: Text) -> Tensor:
        rows, sizes, counts = ngram_rows(self.table, self.features, text)
        sums = sum_bags(self.table, rows, sizes).unflatten(0, (-1, len(text)))  # [kinds of feature, B, width]
        return sums.sum(0) / text.layout.tensor(counts)[:, None]

    def embed(self, text: Text) -> Tensor:
        return self.encode(text)

    def forward(self, batch: Batch) -> Tensor:
        return self.output(self.vectors(batch))

    def loss(self, batch: Batch) -> Tensor:
        one_target = isinstance(self.task, Classification) and not self.options.label_smoothing
        if self.schema.features or not (one_target and isinstance(self.output, HierarchicalSoftmax)):
            return super().loss(batch)
        assert batch.labels is not None and isinstance(self.task, Classification)
        # Only the nodes on the path to the true label are scored.
        return self.task.weighted_mean(-self.output.log_likelihood(self.vectors(batch), batch.labels), batch)

    def views(self, batch: Batch) -> list[View]:
        return word_shares(self, batch)

    def vectors(self, batch: Batch) -> Tensor:
        if batch.pair is None:
            return self.encode(batch.text)
        # The output is linear, so a signed difference would add nothing to the two means.
        first, second = self.encode(batch.both).chunk(2)
        return torch.cat([first, second, first * second, (first - second).abs()], 1)
