"""Kim, Kang and Kwak (2019), Semantic Sentence Matching with Densely-connected Recurrent and Co-attentive Information.

Both texts pass through the same weights.
"""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.layers.alignment import Alignment
from lightning_text.layers.linear import TokenLinear
from lightning_text.layers.pooling import Pooling
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.parts.drcn_batch_norm import BatchNorm
from lightning_text.models.parts.drcn_characters import CharacterEncoder, alphabet
from lightning_text.models.support.features import with_features
from lightning_text.models.views import HeatMap, Highlight, View
from lightning_text.models.words import PairModel
from lightning_text.ops.batch import Batch
from lightning_text.ops.dropout import Dropout
from lightning_text.ops.grid import Grid
from lightning_text.ops.ragged import Ragged, at_least_float32, join
from lightning_text.optim.schedule import Schedule


def _wins(text: Ragged) -> Tensor:
    """Each word's share of the pooled features. One that the ReLU has zeroed at every word has no winner."""
    alive = text.values.any(0)
    return Pooling("max").weights(text.like(text.values[:, alive]) if alive.any() else text)


class DRCN(PairModel):
    """DRCN (Kim et al., 2019): stacked BiLSTMs with co-attention, each reading all that the earlier ones made."""

    name = "drcn"
    zero_options = ("char_filters",)

    def __init__(
        self,
        hidden_size: int = 100,
        layers: int = 5,
        connection: Literal["dense", "residual", "plain"] = "dense",
        attention: bool = True,
        autoencoder: bool | None = None,
        autoencoder_every: int = 3,
        code_size: int = 200,
        reconstruction_weight: float = 1.0,
        fixed_embeddings: bool = True,
        char_dim: int = 16,
        char_filters: int = 32,
        char_width: int = 5,
        match_flag: bool = True,
        pair_hidden_size: int = 1000,
        batch_norm: bool | None = None,
        dropout: float = 0.2,
        code_dropout: float = 0.2,
        embedding_dropout: float = 0.5,
        optimizer: Literal["adam", "adamw", "sgd", "adagrad", "adadelta", "rmsprop"] = "rmsprop",
        weight_decay: float = 1e-6,
        schedule: Schedule = "plateau",
        match_scale: float = 1.0,
        **kwargs: Any,
    ) -> None:
        """Set the architecture.

        Args:
            hidden_size: The state width per direction.
            layers: The number of BiLSTM layers.
            connection: A layer's states are concatenated with its input (dense), added to it, or passed on alone.
            attention: Also pass on each word's average of the other text, weighted by cosine.
            autoencoder: Compress the dense connections. Default: whenever the connection is dense.
            autoencoder_every: Compress after every this many layers, and after the last.
            code_size: The width that an autoencoder compresses to.
            reconstruction_weight: The weight of each autoencoder's mean squared error in the loss.
            fixed_embeddings: Read a frozen copy of the word vectors beside the trained one.
            char_dim: The width of character embeddings.
            char_filters: The width of a word's character feature; 0 leaves it out.
            char_width: The characters each filter sees.
            match_flag: Tell each word whether the other text has it too.
            pair_hidden_size: The width of the head's two hidden layers.
            batch_norm: Normalise the head's hidden layers. Default: on every task but paraphrase.
            dropout: Dropout before each layer of the head.
            code_dropout: Dropout on each autoencoder's code.
            embedding_dropout: Dropout on word vectors and the character feature.
            optimizer: The update rule.
            weight_decay: L2 decay on weight matrices; never on biases or embedding tables.
            schedule: How the learning rate changes. plateau decays it when validation stalls.
            match_scale: The match flag's value. At the paper's 1 it is lost among hundreds of inputs on small data.
        """
        super().__init__(
            embedding_dropout=embedding_dropout,
            optimizer=optimizer,
            weight_decay=weight_decay,
            schedule=schedule,
            **kwargs,
        )
        if autoencoder and connection != "dense":
            raise UserError(f"--model.autoencoder needs --model.connection dense: {connection} layers do not widen.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        # Trained character vectors only make sense with the alphabet that they were trained on.
        return {"alphabet": self.origin_assets.get("alphabet", alphabet(data.split("train").columns.values()))}

    def build_matcher(self) -> None:
        options = self.options
        self.extras = nn.ModuleDict()  # The other parts of a word's vector
        if options.fixed_embeddings:
            self.extras["fixed"] = self.word_table(frozen=True)
        if options.char_filters:
            sizes = options.char_dim, options.char_filters, options.char_width
            self.extras["characters"] = CharacterEncoder(self.assets["alphabet"], *sizes)
        parts: list[Any] = [self.embedder, *self.extras.values()]
        width, states = sum(part.width for part in parts) + options.match_flag, 2 * options.hidden_size
        if options.connection == "residual":
            self.entry, width = TokenLinear(width, states), states

        dense = options.connection == "dense"
        self.recurrences, self.encoders, self.decoders = nn.ModuleList(), nn.ModuleDict(), nn.ModuleDict()
        for layer in range(1, options.layers + 1):
            self.recurrences.append(Recurrent(width, options.hidden_size, "lstm"))
            width = states + options.attention * states + dense * width
            due = layer % options.autoencoder_every == 0 or layer == options.layers
            if dense and due and options.autoencoder is not False:
                self.encoders[str(layer)] = TokenLinear(width, options.code_size)
                self.decoders[str(layer)] = TokenLinear(options.code_size, width)
                width = options.code_size
        self.head = self._build_head(5 * width)

    def forward(self, batch: Batch) -> Tensor:
        return self._classify(self._read(batch)[0])

    def loss(self, batch: Batch) -> Tensor:
        x, _, coded = self._read(batch)
        errors = (
            F.mse_loss(at_least_float32(decoder(code)), at_least_float32(original.detach()))
            for decoder, (original, code) in zip(self.decoders.values(), coded)
        )
        logits = with_features(self, self._classify(x), batch)
        return self.task.loss(logits, batch) + self.options.reconstruction_weight * sum(errors)

    def views(self, batch: Batch) -> list[View]:
        x, alignments, _ = self._read(batch)
        (first,), (second,) = (text.tokens() for text in batch.sides)
        maps = {f"layer {n}": found.over_first.values[0] for n, found in enumerate(alignments, 1)}
        if len(maps) > 1:
            maps = {"mean of the layers": torch.stack(list(maps.values())).mean(0)} | maps
        heat: list[View] = [HeatMap(f"Co-attention, {name}", second, first, weights) for name, weights in maps.items()]
        wins: list[View] = [
            Highlight("Share of pooled features", tokens, _wins(text), side)
            for side, (tokens, text) in enumerate(zip((first, second), x.halves()))
        ]
        return heat[:1] + wins + heat[1:]

    def _build_head(self, width: int) -> nn.Module:
        options, size = self.options, self.options.pair_hidden_size
        normed = self.schema.kind != "paraphrase" if options.batch_norm is None else options.batch_norm
        head = nn.Sequential()
        for inputs in (width, size):
            norm = BatchNorm(size) if normed else nn.Identity()
            head += nn.Sequential(Dropout(options.dropout), nn.Linear(inputs, size, bias=not normed), norm, nn.ReLU())
        return head.extend([Dropout(options.dropout), nn.Linear(size, self.task.outputs)])

    def _represent(self, batch: Batch) -> Ragged:
        """[trained vector; fixed vector; character feature; match flag] for first texts and then second texts."""
        parts = [self.embedder(batch.both)]
        for extra in self.extras.values():
            parts.append(extra(batch.both).dropout(self.options.embedding_dropout, self.training))
        if self.options.match_flag:
            same = Grid.same_word(*batch.sides)
            flags = torch.cat([same.any(), same.T.any()]).to(parts[0].values.dtype)
            parts.append(parts[0].like(self.options.match_scale * flags[:, None]))
        return join(parts)

    def _read(self, batch: Batch) -> tuple[Ragged, list[Alignment], list[tuple[Tensor, Tensor]]]:
        """The top layer's output, each layer's attention, and each autoencoder's input and code."""
        options, x = self.options, self._represent(batch)
        if options.connection == "residual":
            x = x.map(self.entry)
        alignments, coded = [], []
        for layer, recurrence in enumerate(self.recurrences, 1):
            h = recurrence(x)  # [T, 2H]
            parts = [h.values + x.values[:, : recurrence.width] if options.connection == "residual" else h.values]
            if options.attention:
                alignments.append(Alignment(h, cosine=True))
                parts.append(alignments[-1].attended())
            x = x.like(torch.cat([*parts, x.values] if options.connection == "dense" else parts, 1))
            if str(layer) in self.encoders:
                code = self.encoders[str(layer)](x.values).relu()
                coded.append((x.values, code))
                x = x.like(code).dropout(options.code_dropout, self.training)
        return x, alignments, coded

    def _classify(self, x: Ragged) -> Tensor:
        p, q = x.max().chunk(2)
        return self.head(torch.cat([p, q, p + q, p - q, (p - q).abs()], 1))
