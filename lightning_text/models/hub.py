"""The base of models that read raw text with a Hugging Face encoder and its own tokeniser."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.layers.self_attention import rollout
from lightning_text.models.base import Model
from lightning_text.models.views import Highlight, View
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.tracing import fed
from lightning_text.pretrained import hub_encoder
from lightning_text.pretrained.hub_pieces import pieces_feed

log = logging.getLogger(__name__)


class HubModel(Model):
    """Its `encoder` option names the encoder. `build_layers` starts with `build_encoder`."""

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        source = self.options["encoder"]
        folder = Path(source).expanduser()
        return {"name": folder.resolve().name if folder.is_dir() else source, "files": hub_encoder.fetch_files(source)}

    def build_encoder(self, joins_pairs: bool) -> int:
        """Make `self.encoder` and `self.pieces`, and return the encoder's width."""
        self.encoder, self.tokenizer = hub_encoder.rebuild(self.assets["files"])
        self.joined = joined = joins_pairs and self.schema.pairs
        wanted = (1 + joined) * self.schema.tokenizer.max_length + self.tokenizer.num_special_tokens_to_add(joined)
        self.max_pieces = min(wanted, hub_encoder.longest_input(self.encoder, self.tokenizer))
        self.pieces = pieces_feed(self.tokenizer, self.max_pieces)
        return self.encoder.config.hidden_size

    @property
    def piece_rows(self) -> Tensor:
        """The input table: a vector for each word piece."""
        return self.encoder.get_input_embeddings().weight

    def load_pretrained(self) -> None:
        self.encoder.load_state_dict(hub_encoder.fetch_weights(self.options["encoder"]))

    def initialize(self, data: TextDataModule) -> None:
        self.load_pretrained()
        if cut := self.count_truncated(data.split("train")):
            log.warning("Training rows cut at %d word pieces: %s.", self.max_pieces, f"{cut:,}")

    def count_truncated(self, split: Split) -> int:
        total = 0
        for batch in split.batches():
            inputs = [batch.texts] if self.joined else [[text] for text in batch.texts]
            cuts = ([cut for *_, cut in self.pieces.rows(*texts)] for texts in inputs)
            total += sum(map(any, zip(*cuts)))
        return total

    def pretrained(self) -> list[str]:
        return [self.assets["name"]]

    def encoder_inputs(self, *texts: Text) -> dict[str, Tensor]:
        arrays = zip(("input_ids", "token_type_ids", "attention_mask"), fed(self.pieces, *texts))
        wanted = {*self.tokenizer.model_input_names, "attention_mask"}
        return {name: texts[0].layout.tensor(array) for name, array in arrays if name in wanted}

    def attention_views(self, batch: Batch, first_token: bool) -> list[View]:
        """How much of the first token's state, or else of the mean state, flows from each word."""
        if batch.pair is not None and not self.joined:
            each = (self.attention_views(Batch.of(text), first_token) for text in batch.sides)
            return [replace(cast(Highlight, view), side=side) for side, views in enumerate(each) for view in views]
        inputs = self.encoder_inputs(*batch.texts)
        layers = [weights[0] for weights in hub_encoder.attention_weights(self.encoder, inputs)]
        # Windowed attention has no square matrix to multiply.
        if not (layers and all(w.shape[-1] == w.shape[-2] for w in layers)):
            return []
        flow = rollout(layers)
        shares = flow[0] if first_token else flow.mean(0)
        sides = enumerate(self.by_word(shares, *batch.texts))
        return [Highlight("Attention rollout", words, weights, side) for side, (words, weights) in sides]

    def by_word(self, shares: Tensor, *texts: Text) -> Iterator[tuple[list[str], Tensor]]:
        """For each text of one row: its words, and the sum of their pieces' shares. Only a fast tokeniser can tell."""
        if not self.tokenizer.is_fast:
            return
        (found,) = self.pieces.encodings(*texts)
        for side, (text,) in enumerate(self.pieces.strings(*texts)):
            places: dict[int, list[int]] = {}
            for place, (owner, word) in enumerate(zip(found.sequence_ids, found.word_ids)):
                if owner == side:
                    places.setdefault(word, []).append(place)
            words = [text[slice(*found.word_to_chars(word, side))].strip() for word in places]
            yield words, torch.stack([shares[pieces].sum() for pieces in places.values()]) if places else shares[:0]
