"""Wang, Li, Wang, Zhang, Shen, Zhang, Henao and Carin (2018), Joint Embedding of Words and Labels."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.views import HeatMap, Highlight, View
from lightning_text.models.words import TextModel
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.convolutions import strongest_channel
from lightning_text.ops.ragged import Ragged, at_least_float32
from lightning_text.tasks.heads import TextHead
from lightning_text.text.lexicon import UNKNOWN


class LEAM(TextModel):
    """Label-embedding attentive model (Wang et al., 2018): attends to the phrases that resemble some label."""

    name = "leam"
    tasks = ("classification", "multilabel", "nli", "paraphrase", "qa")
    limit = "It attends with a vector for each label, and a score has no labels."
    missing_spread = 0.01
    zero_options = ("radius",)

    def __init__(
        self,
        variant: Literal["window", "linear", "full_conv"] = "window",
        radius: int | None = None,
        hidden_size: int | None = 300,
        label_penalty: float | None = None,
        class_names: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            variant: What smooths the word-label cosines: one window for all labels, nothing, or a full convolution.
            radius: Words on each side of the window's centre. Default: 50, or 27 for full_conv.
            hidden_size: The width of the classifier's hidden layer on single texts; null leaves the layer out.
            label_penalty: The weight of the loss that classifies each label embedding. Default: 1. Not for pairs.
            class_names: Words for each label, in label order, to start its embedding from. Default: the data's own.
        """
        super().__init__(**kwargs)
        if radius is not None and variant == "linear":
            raise UserError("--model.radius does not apply to --model.variant linear, which has no window.")
        self.radius = (27 if variant == "full_conv" else 50) if radius is None else radius

    def build_encoder(self) -> int:
        options, schema, classes = self.options, self.schema, self.task.outputs
        if options.class_names is not None and len(options.class_names) != classes:
            raise UserError(f"--model.class_names needs one name for each of {schema.labels}.")
        if options.label_penalty and schema.pairs:
            raise UserError(f"--model.label_penalty needs single texts, and {schema.dataset} has pairs.")
        self.label_vectors = nn.Embedding(classes, self.embedder.width)
        if options.variant != "linear":
            channels = classes if options.variant == "full_conv" else 1
            # The window starts by passing each word's own cosines: a random one can leave every ReLU dead.
            self.window = nn.Parameter(nn.init.dirac_(torch.empty(channels, channels, 2 * self.radius + 1)))
            self.window_bias = nn.Parameter(torch.zeros(classes))
        return self.embedder.width

    def build_head(self, width: int) -> nn.Module:
        hidden, dropout = self.options.hidden_size, self.options.dropout
        if self.schema.pairs or hidden is None:
            return super().build_head(width)
        output = TextHead(hidden, self.task.outputs, dropout)
        return nn.Sequential(nn.Dropout(dropout), nn.Linear(width, hidden), nn.ReLU(), output)

    @torch.no_grad()
    def initialize(self, data: TextDataModule) -> None:
        super().initialize(data)
        for label, name in enumerate(self.options.class_names or self.schema.label_words):
            if len(vectors := self._name_vectors(name, data)):
                context = self.embedder.width - vectors.shape[1]  # A label's name has no ELMo features.
                self.label_vectors.weight[label] = F.pad(vectors.mean(0), (0, context))

    def encode(self, text: Text) -> Tensor:
        words = self.embedder(text)
        return words.sum(self._attention(self._cosines(words)))  # [B, E]

    def loss(self, batch: Batch) -> Tensor:
        loss, penalty = super().loss(batch), self.options.label_penalty
        if self.schema.pairs or penalty == 0:
            return loss
        logits = at_least_float32(self.head(self.label_vectors.weight))  # [K, K]
        own = torch.eye(len(logits), dtype=logits.dtype, device=logits.device)
        measure = F.binary_cross_entropy_with_logits if self.schema.multilabel else F.cross_entropy
        return loss + (penalty or 1.0) * measure(logits, own, reduction="sum") / len(logits)

    def text_views(self, text: Text, side: int) -> list[View]:
        cosines, tokens = self._cosines(self.embedder(text)), text.tokens()[0]
        return [
            Highlight("Label attention", tokens, self._attention(cosines), side),
            HeatMap("Cosine of each label and word", self.schema.labels, tokens, cosines.values.T),
        ]

    def _cosines(self, words: Ragged) -> Ragged:  # [T, K]
        labels = F.normalize(self.label_vectors.weight, eps=1e-8)
        # Dividing the K products costs less than normalising the E features.
        return words.map(lambda rows: F.linear(rows, labels) / rows.norm(dim=1, keepdim=True).clamp(min=1e-8))

    def _attention(self, cosines: Ragged) -> Tensor:  # [T]
        if self.options.variant == "linear":
            return cosines.like(cosines.values.max(1).values).softmax()
        return strongest_channel(cosines, self.window, self.window_bias).map(torch.relu).softmax()

    def _name_vectors(self, name: str, data: TextDataModule) -> Tensor:
        """The starting vectors of a name's words. A number, such as the label 0, is not a name."""
        sentences, _ = self.schema.tokenizer(name.replace("_", " "))
        words = [word for sentence in sentences for word in sentence if any(map(str.isalpha, word))]
        if data.pretrained is not None:
            vectors, found = data.pretrained.table(words)
            return vectors[found]
        ids = self.schema.vocabulary.ids(words)
        return self.word_rows[torch.from_numpy(ids[ids != UNKNOWN])]
