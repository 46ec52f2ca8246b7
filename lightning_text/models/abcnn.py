"""Yin, Schütze, Xiang and Zhou (2016), ABCNN: Attention-Based Convolutional Neural Network for Sentence Pairs."""

import logging
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Literal, cast

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.layers.matching import without_shared_words
from lightning_text.models.parts.abcnn_features import Feature, PairFeatures
from lightning_text.models.parts.abcnn_network import GRID, Block, Network, Similarity, Standardiser
from lightning_text.models.parts.abcnn_settings import choose_settings
from lightning_text.models.parts.abcnn_training import StagedTraining, start_output
from lightning_text.models.support.features import with_features
from lightning_text.models.views import HeatMap, View
from lightning_text.models.words import PairModel
from lightning_text.ops.batch import Batch, Text
from lightning_text.text.lexicon import UNKNOWN

log = logging.getLogger(__name__)


class BCNN(PairModel):
    """BCNN (Yin et al., 2016): shared convolutions over both texts, compared after every block."""

    name = "bcnn"
    home_task = "qa"
    missing_spread = 0.01
    zero_options = ("first_block_epochs",)
    input_attention: ClassVar[bool] = False
    output_attention: ClassVar[bool] = False
    depths: Tensor  # The block that each similarity comes from
    active_blocks: Tensor  # 1 while only the first is trained

    def __init__(
        self,
        blocks: int = 2,
        filters: int = 50,
        width: int | None = None,
        max_words: int | None = None,
        similarities: list[Similarity] | None = None,
        features: list[Feature] | None = None,
        unshared_network: bool | None = None,
        swap_pairs: bool | None = None,
        untie_attention: bool = False,
        normalize_attention: bool = False,
        first_block_epochs: int = 0,
        refit: Literal["none", "logistic", "svm"] = "none",
        freeze_embeddings: bool = True,
        **kwargs: Any,
    ) -> None:
        """Set the network. An option left null takes the paper's value for the task: QA, paraphrase or NLI.

        Args:
            blocks: Convolution and pooling blocks. The paper has one or two.
            filters: The filters of each convolution.
            width: The words each filter sees. Null: 4, 3, 3.
            max_words: Cut the network's texts here. Null: 40, 60, 33 for abcnn1 and abcnn3, else no cut.
            similarities: What the output layer sees of each block. Null: cosine; closeness, grid; cosine, distance.
            features: What else it sees. Null: lengths, with word_counts; rouge; negation and unshared_lengths.
            unshared_network: Add a second network that reads the pair without its shared words. Null: for NLI.
            swap_pairs: Also train on each pair with its texts swapped. Null: for paraphrase.
            untie_attention: Give each side its own map from attention to features (abcnn1, abcnn3).
            normalize_attention: Make the pooling weights sum to 1, as the authors' code does (abcnn2, abcnn3).
            first_block_epochs: Train the first block alone for this many epochs, then freeze it and add the rest.
            refit: Before each validation, fit this classifier to the output layer's inputs, and predict with it.
                For regression, either is ridge regression.
            freeze_embeddings: Keep pretrained vectors as they are. Without pretrained vectors the table is trained.
        """
        super().__init__(freeze_embeddings=freeze_embeddings, **kwargs)
        for fault, message in (
            (untie_attention and not self.input_attention, "untie_attention applies only to abcnn1 and abcnn3"),
            (
                normalize_attention and not self.output_attention,
                "normalize_attention applies only to abcnn2 and abcnn3",
            ),
            (first_block_epochs and blocks == 1, "first_block_epochs needs --model.blocks 2 or more"),
            (refit != "none" and self.options.ranking_loss == "pairwise", "refit needs --model.ranking_loss pointwise"),
        ):
            if fault:
                raise UserError(f"--model.{message}.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        if self.schema.features and self.options.refit != "none":
            raise UserError("--model.refit does not apply with --data.feature_columns. Add --model.refit none.")
        features = choose_settings(self.schema.kind, self.options).features
        return PairFeatures.gather(features, data.split("train").columns.values())

    def build_matcher(self) -> None:
        options = self.options
        self.settings = settings = choose_settings(self.schema.kind, options)
        self.max_words = settings.max_words if self.input_attention else options.max_words
        attention: dict[str, Any] = {
            "positions": self.max_words if self.input_attention else None,
            "tied": not options.untie_attention,
            "weighted": self.output_attention,
            "normalize": options.normalize_attention,
        }
        sizes = [self.embedder.width] + [options.filters] * (options.blocks - 1)
        self.networks = nn.ModuleList(
            Network(
                [Block(size, options.filters, settings.width, **attention) for size in sizes], settings.similarities
            )
            for _ in range(1 + settings.unshared_network)
        )
        self.features = PairFeatures(settings.features, self.assets)
        per_level = sum(GRID**2 if kind == "grid" else 1 for kind in settings.similarities)
        depths = [depth for _ in self.networks for depth in range(1 + options.blocks) for _ in range(per_level)]
        self.standardiser = Standardiser(len(depths))
        inputs = len(depths) + len(self.features.names)
        self.output = nn.Linear(inputs, self.task.outputs)
        self.refitted = None if options.refit == "none" else deepcopy(self.output).requires_grad_(False)
        self.register_buffer("depths", torch.tensor(depths), persistent=False)
        self.register_buffer("active_blocks", torch.tensor(1 if options.first_block_epochs else options.blocks))

    @torch.no_grad()
    def initialize(self, data: TextDataModule) -> None:
        # One vector stands for an emptied text and for every word without a pretrained one.
        unknown = torch.empty(self.word_rows.shape[1]).uniform_(-self.missing_spread, self.missing_spread)
        self.word_rows[slice(None) if self.schema.vectors else UNKNOWN] = unknown
        super().initialize(data)
        train = data.split("train")
        self.features.standardise(train.batches())
        start_output(self, train)
        if (cut := self.count_truncated(train)) > len(train.truncated):
            log.warning("Training rows cut at --model.max_words %d: %s.", self.max_words, f"{cut:,}")

    def count_truncated(self, split: Split) -> int:
        longest = np.maximum(*(column.sizes for column in split.columns.values()))
        return len(np.union1d(split.truncated, np.flatnonzero(longest > (self.max_words or np.inf))))

    def forward(self, batch: Batch) -> Tensor:
        output = self.output if self.training or self.refitted is None else self.refitted
        return output(self.output_inputs(self.compare(batch), batch))

    def loss(self, batch: Batch) -> Tensor:
        orders = [(self.compare(batch), batch)]
        if self.settings.swap_pairs:
            swapped = replace(batch, text=batch.sides[1], pair=batch.text)
            # With tied weights the network is symmetric, so it need not run again.
            mirrored = self.compare(swapped) if self.options.untie_attention else [part.mT for part in orders[0][0]]
            orders.append((mirrored, swapped))
        logits = (with_features(self, self.output(self.output_inputs(*order)), batch) for order in orders)
        return torch.stack([self.task.loss(each, batch) for each in logits]).mean()

    def views(self, batch: Batch) -> list[View]:
        text = self._cut(batch.both)
        first, second = words = text.tokens()
        width = self.settings.width
        phrases = [[" ".join(row[max(end - width, 0) : end]) for end in range(1, len(row) + width)] for row in words]
        levels = cast(Network, self.networks[0]).levels(self.embedder(text))[: 1 + int(self.active_blocks)]
        views: list[View] = []
        for number, (below, level) in enumerate(pairwise(levels), 1):
            if self.input_attention:
                views.append(HeatMap(f"Input attention, block {number}", first, second, below.matches.values[0]))
            if grid := level.output_attention:
                views.append(HeatMap(f"Pooling attention, block {number}", phrases[0], phrases[1], grid.values[0]))
        return views

    def _cut(self, text: Text) -> Text:
        return text if self.max_words is None else text.cut(self.max_words)

    def compare(self, batch: Batch) -> list[Tensor]:
        similarities = []
        for index, network in enumerate(self.networks):
            pairs = without_shared_words(batch) if index else batch
            similarities += network(self.embedder(self._cut(pairs.both)))
        return similarities

    def output_inputs(self, similarities: list[Tensor], batch: Batch) -> Tensor:
        return torch.cat(
            [self.standardiser(similarities) * (self.depths <= self.active_blocks), self.features(batch)], 1
        )

    def configure_callbacks(self) -> Callback:
        return StagedTraining()


class ABCNN1(BCNN):
    """ABCNN-1 (Yin et al., 2016): word-by-word attention becomes a second input to each convolution."""

    name = "abcnn1"
    input_attention = True


class ABCNN2(BCNN):
    """ABCNN-2 (Yin et al., 2016): attention between the convolutions' outputs weights the pooling."""

    name = "abcnn2"
    output_attention = True


class ABCNN3(BCNN):
    """ABCNN-3 (Yin et al., 2016): attention both before each convolution and in its pooling."""

    name = "abcnn3"
    input_attention = True
    output_attention = True
