"""Peters et al. (2018), Deep contextualized word representations: pretraining the biLM."""

from dataclasses import asdict, fields
from typing import Any

import torch
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.ops.batch import Batch
from lightning_text.pretrained.bilm import BiLMSizes
from lightning_text.pretrained.language_model import LanguageModel
from lightning_text.tasks.base import Task
from lightning_text.tasks.language_modelling import LanguageModelling


class ELMoPretraining(Model):
    """ELMo's bidirectional language model (Peters et al., 2018). Its run folder can be given to --model.elmo."""

    name = "elmo_pretrain"
    tasks = ("text",)
    home_task = "text"
    limit = "It is a language model, and learns from text alone."
    zero_options = ("highways",)

    def __init__(
        self,
        hidden_size: int = 512,
        projection_size: int = 128,
        layers: int = 2,
        cell_clip: float | None = 3.0,
        projection_clip: float | None = 3.0,
        skip_connections: bool = True,
        char_dim: int = 16,
        filter_widths: tuple[int, ...] = (1, 2, 3, 4),
        filter_counts: tuple[int, ...] = (32, 32, 64, 128),
        highways: int = 1,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        """Set the architecture. The defaults are a small model; the paper's has 4096 cells projected to 512.

        Args:
            hidden_size: LSTM cells per layer and direction.
            projection_size: The width of token vectors and of each direction's output. ELMo vectors are twice this.
            layers: LSTM layers per direction.
            cell_clip: The bound on the cell state; null for none.
            projection_clip: The bound on the projected state; null for none.
            skip_connections: Add a layer's input to its output, from the second layer up.
            char_dim: The width of character vectors.
            filter_widths: The character filters' widths, in bytes.
            filter_counts: Filters of each of those widths.
            highways: Highway layers after the filters.
            dropout: Dropout on the LSTMs' inputs and on the top output.
        """
        super().__init__(**kwargs)
        if len(filter_widths) != len(filter_counts):
            raise UserError("--model.filter_counts needs one number for each of --model.filter_widths.")
        if max(filter_widths) > BiLMSizes.max_characters:
            raise UserError(f"--model.filter_widths must be at most {BiLMSizes.max_characters}, a token's length.")
        for option in ("class_weights", "label_smoothing"):
            if self.options[option]:
                raise UserError(f"--model.{option} does not apply to a language model. Leave it out.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        chosen = {field.name: self.options[field.name] for field in fields(BiLMSizes) if field.name in self.options}
        return {"bilm": asdict(BiLMSizes(**chosen))}

    def build_task(self) -> Task:
        return LanguageModelling()

    def build_layers(self) -> None:
        sizes = BiLMSizes(**self.assets["bilm"])
        self.language_model = LanguageModel(sizes, self.schema.vocabulary.counts, self.options.dropout)

    def row_ids(self) -> dict[str, Tensor]:
        markers = torch.tensor([2**40, 2**40 + 1])  # They follow the words, however many there are.
        ids = torch.cat([torch.arange(len(self.schema.vocabulary)), markers])
        return super().row_ids() | {f"language_model.output.{name}": ids for name in ("weight", "bias")}

    def forward(self, batch: Batch) -> Tensor:
        return self.language_model(batch.text)
