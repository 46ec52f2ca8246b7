"""Kim (2014), Convolutional Neural Networks for Sentence Classification."""

from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.data.vectors import Pretrained, load_vectors
from lightning_text.errors import UserError
from lightning_text.layers.convolution import MaxConvolution
from lightning_text.layers.embedding import Embedder, Table
from lightning_text.models.views import Highlight, View
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.ragged import Ragged, combine


class TextCNN(TextModel):
    """Convolutional sentence classifier (Kim, 2014): each filter keeps its best match anywhere in the text."""

    name = "textcnn"

    def __init__(
        self,
        variant: Literal["rand", "static", "non_static", "multichannel"] = "non_static",
        filters: int = 100,
        widths: tuple[int, ...] = (3, 4, 5),
        narrow: bool = False,
        max_norm: float | None = 3.0,
        second_vectors: str | None = None,
        separate_filters: bool = False,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            variant: Word vectors are random, pretrained and frozen, pretrained and trained, or one table of each.
            filters: Filters of each width.
            widths: The filters' widths, in tokens.
            narrow: Keep windows inside the text instead of padding both of its ends.
            max_norm: After each step, shrink any row of the output weight to this L2 norm. null turns it off.
            second_vectors: For multichannel: other vectors for the frozen channel, named as in --data.vectors.
            separate_filters: For multichannel: give each channel filter weights of its own.
        """
        super().__init__(**kwargs)
        self.reads_vectors = variant != "rand"  # type: ignore[misc]
        for option in ("second_vectors", "separate_filters"):
            if self.options[option] and variant != "multichannel":
                raise UserError(f"--model.{option} needs --model.variant multichannel, not {variant}.")
        if self.options.freeze_embeddings and variant in ("rand", "multichannel"):
            raise UserError(f"--model.freeze_embeddings does not apply to {variant}. Use --model.variant static.")
        if max_norm == 0:
            raise UserError("--model.max_norm must be above 0, or null to turn it off.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        if not self.options.second_vectors:
            return {}
        second = self._second_vectors()
        return {"second": second.vectors.name, "extra": second.table(self.schema.vocabulary.extra_words)[0].half()}

    def build_encoder(self) -> int:
        options = self.options
        if options.variant in ("static", "multichannel") and not self.schema.vectors:
            raise UserError(f"--model.variant {options.variant} needs pretrained vectors. Name some in --data.vectors.")
        for module in self.embedder.modules():
            if isinstance(module, Table) and options.variant == "static":
                module.requires_grad_(False)
        width = self._add_fixed_channel() if options.variant == "multichannel" else self.embedder.width
        self.convolution = MaxConvolution(width, options.filters, options.widths, options.narrow)
        return options.filters * len(options.widths)

    def initialize(self, data: TextDataModule) -> None:
        if self.reads_vectors:
            super().initialize(data)
        if self.options.second_vectors:
            self.fixed.load(*self._second_vectors().table(self.schema.vocabulary.words))
        elif self.options.variant == "multichannel" and isinstance(self.embedder, Embedder):
            self.fixed.load_state_dict(self.embedder.state_dict())  # Words with no vector start alike too.
        for weight in self.convolution.parameters():
            nn.init.uniform_(weight, -0.01, 0.01) if weight.dim() > 1 else nn.init.zeros_(weight)
        for weight in () if self.search_role == "vectors" else self._output.parameters():
            nn.init.zeros_(weight)

    def encode(self, text: Text) -> Tensor:
        return self.convolution(self._channels(text)).relu()  # ReLU is monotonic, so it can follow the maximum.

    def after_update(self) -> None:
        if self.options.max_norm is not None and self.search_role != "vectors":  # A cosine has no weights.
            self._output.weight.renorm_(2, 0, self.options.max_norm)

    def pretrained(self) -> list[str]:
        return super().pretrained() + ([self.assets["second"]] if self.options.second_vectors else [])

    def views(self, batch: Batch) -> list[View]:
        if self.schema.pairs:  # A pair's logit is not a sum over filters.
            return super().views(batch)
        credit = self.encode(batch.text)[0] * self._output.weight[self.task.explained_output(self(batch))]
        return self._at_winning_windows("Share of the logit, by winning window", batch.text, credit, 0)

    def text_views(self, text: Text, side: int) -> list[View]:
        return self._at_winning_windows("Filter responses, at their winning windows", text, self.encode(text)[0], side)

    def _at_winning_windows(self, title: str, text: Text, credit: Tensor, side: int) -> list[View]:
        return [Highlight(title, text.tokens()[0], self.convolution.share_out(self._channels(text), credit), side)]

    @property
    def _output(self) -> nn.Linear:
        return cast(nn.Linear, self.head.output)

    def _add_fixed_channel(self) -> int:
        """Make the frozen table, and return the width that the filters see."""
        if self.options.second_vectors:
            size, width = len(self.schema.vocabulary), self.assets["extra"].shape[1]
            self.fixed = Embedder(size, width, self._second_extra, frozen=True, dropout=self.options.embedding_dropout)
        else:
            self.fixed = self.word_table(frozen=True, dropout=self.options.embedding_dropout)
        if self.options.separate_filters:
            return self.embedder.width + self.fixed.width
        if self.embedder.width != self.fixed.width:
            raise UserError(
                f"Channels of widths {self.embedder.width} and {self.fixed.width} cannot share filters. "
                "Add --model.separate_filters true."
            )
        return self.fixed.width

    def _channels(self, text: Text) -> Ragged:
        """Adding two channels' responses equals convolving their sum, or with separate filters their concatenation."""
        trained = self.embedder(text)
        if self.options.variant != "multichannel":
            return trained
        if self.options.separate_filters:
            return combine(trained, self.fixed(text), lambda first, second: torch.cat([first, second], 1))
        return combine(trained, self.fixed(text), torch.add)

    def _second_extra(self) -> Tensor:
        return self.assets["extra"]

    def _second_vectors(self) -> Pretrained:
        assert self.options.second_vectors
        try:
            return Pretrained(load_vectors(self.options.second_vectors))
        except UserError as error:
            raise UserError(str(error).replace("--data.vectors", "--model.second_vectors")) from error
