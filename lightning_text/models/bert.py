"""Devlin, Chang, Lee and Toutanova (2019), BERT: Pre-training of Deep Bidirectional Transformers."""

import logging
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.layers.self_attention import rollout
from lightning_text.models.base import Model
from lightning_text.models.views import Highlight, View
from lightning_text.ops import packed_bert
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.tracing import fed
from lightning_text.pretrained import hub_encoder
from lightning_text.pretrained.hub_pieces import pieces_feed
from lightning_text.tasks.heads import TextHead

log = logging.getLogger(__name__)


class BERT(Model):
    """BERT (Devlin et al., 2019), or any other Hugging Face encoder, fine-tuned with its own tokeniser."""

    name = "bert"
    zero_options = ("frozen_layers",)

    def __init__(
        self,
        encoder: str = "google-bert/bert-base-uncased",
        pooling: Literal["cls", "mean"] = "cls",
        freeze_encoder: bool = False,
        frozen_layers: int = 0,
        dropout: float = 0.1,
        lr: float = 3e-5,
        **kwargs: Any,
    ) -> None:
        """Choose the encoder.

        Args:
            encoder: A Hugging Face name, or a folder with a config, a tokeniser and weights.
            pooling: tanh(Linear) of the first token, or the mean over all pieces, which suits sentence encoders.
            freeze_encoder: Train only the pooling and output layers.
            frozen_layers: Keep the embeddings and this many of the lowest layers as they are.
            dropout: Dropout before the output layer. The encoder's own comes from its config.
            lr: The learning rate, before the schedule.
        """
        super().__init__(lr=lr, **kwargs)
        if freeze_encoder and frozen_layers:
            raise UserError("--model.frozen_layers does not apply with --model.freeze_encoder. Leave one out.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        source = self.options.encoder
        folder = Path(source).expanduser()
        return {"name": folder.resolve().name if folder.is_dir() else source, "files": hub_encoder.fetch_files(source)}

    def build_layers(self) -> None:
        self.encoder, self.tokenizer = hub_encoder.rebuild(self.assets["files"])
        width, pairs = self.encoder.config.hidden_size, self.schema.pairs
        wanted = (1 + pairs) * self.schema.tokenizer.max_length + self.tokenizer.num_special_tokens_to_add(pairs)
        self.max_pieces = min(wanted, hub_encoder.longest_input(self.encoder, self.tokenizer))
        self.pieces = pieces_feed(self.tokenizer, self.max_pieces)
        self._freeze()
        first_token, own = self.options.pooling == "cls", getattr(self.encoder, "pooler", None)
        if own is not None:
            own.requires_grad_(first_token)
        self.pooler = nn.Linear(width, width) if first_token and own is None else None
        self.head = TextHead(width, self.task.outputs, self.options.dropout)
        nn.init.normal_(self.head.output.weight, std=0.02)
        nn.init.zeros_(self.head.output.bias)
        self.train(self.training)

    def initialize(self, data: TextDataModule) -> None:
        self.encoder.load_state_dict(hub_encoder.fetch_weights(self.options.encoder))
        if cut := self.count_truncated(data.split("train")):
            log.warning("Training rows cut at %d word pieces: %s.", self.max_pieces, f"{cut:,}")

    def count_truncated(self, split: Split) -> int:
        return sum(cut for batch in split.batches() for *_, cut in self.pieces.rows(*batch.texts))

    def pretrained(self) -> list[str]:
        return [self.assets["name"]]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.options.freeze_encoder and hasattr(self, "encoder"):
            self.encoder.eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self._pooled(batch))

    def embed(self, text: Text) -> Tensor:
        return self._pooled(Batch.of(text))

    def _pooled(self, batch: Batch) -> Tensor:
        inputs = self._inputs(batch)
        mask, first_token = inputs["attention_mask"][..., None], self.options.pooling == "cls"
        states, pooled = packed_bert.encode(self.encoder, inputs, first_token)  # [B, L, d] and [B, d]
        if not first_token:
            return (states * mask).sum(1) / mask.sum(1)
        return pooled if self.pooler is None else self.pooler(states[:, 0]).tanh()

    def views(self, batch: Batch) -> list[View]:
        inputs = self._inputs(batch)
        layers = [weights[0] for weights in hub_encoder.attention_weights(self.encoder, inputs)]
        # Word boundaries need a fast tokeniser, and windowed attention has no square matrix to multiply.
        if not (self.tokenizer.is_fast and layers and all(w.shape[-1] == w.shape[-2] for w in layers)):
            return []
        flow = rollout(layers)
        shares = flow[0] if self.options.pooling == "cls" else flow.mean(0)
        views: list[View] = []
        (found,) = self.pieces.encodings(*batch.texts)
        for side, (text,) in enumerate(self.pieces.strings(*batch.texts)):
            places: dict[int, list[int]] = {}
            for place, (owner, word) in enumerate(zip(found.sequence_ids, found.word_ids)):
                if owner == side:
                    places.setdefault(word, []).append(place)
            words = [text[slice(*found.word_to_chars(word, side))].strip() for word in places]
            weights = torch.stack([shares[pieces].sum() for pieces in places.values()]) if places else shares[:0]
            views.append(Highlight("Attention rollout", words, weights, side))
        return views

    def _freeze(self) -> None:
        count = self.options.frozen_layers
        self.encoder.requires_grad_(not (self.options.freeze_encoder or count))
        if count:
            layers = hub_encoder.layer_stack(self.encoder) or nn.ModuleList()
            if count > len(layers):
                raise UserError(
                    f"--model.frozen_layers is {count}, but {self.assets['name']} has {len(layers)} separate layers. "
                    "Lower it, or use --model.freeze_encoder true."
                )
            for layer in layers[count:]:
                layer.requires_grad_(True)

    def _inputs(self, batch: Batch) -> dict[str, Tensor]:
        arrays = zip(("input_ids", "token_type_ids", "attention_mask"), fed(self.pieces, *batch.texts))
        wanted = {*self.tokenizer.model_input_names, "attention_mask"}
        return {name: batch.text.layout.tensor(array) for name, array in arrays if name in wanted}
