"""The base of models that read raw text with a Hugging Face encoder and its own tokeniser."""

import logging
from pathlib import Path
from typing import Any

from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.models.base import Model
from lightning_text.ops.batch import Text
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

    def initialize(self, data: TextDataModule) -> None:
        self.encoder.load_state_dict(hub_encoder.fetch_weights(self.options["encoder"]))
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
