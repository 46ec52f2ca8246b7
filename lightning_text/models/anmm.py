"""Yang, Ai, Guo and Croft (2016), aNMM: Ranking Short Answer Texts with Attention-Based Neural Matching Model."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.parts.anmm_matching import binned_cosines, unit_words, value_shared_sums
from lightning_text.models.views import Bars, HeatMap, Highlight, View
from lightning_text.models.words import PairModel
from lightning_text.ops.batch import Batch
from lightning_text.ops.ragged import Ragged
from lightning_text.ops.tracing import fed
from lightning_text.tasks.base import Task
from lightning_text.tasks.blended_ranking import BlendedRanking
from lightning_text.tasks.ranking import Ranking
from lightning_text.text.feeds.counts import QueryLikelihood, TokenIdf
from lightning_text.text.word_counts import Statistics

_BARS = 20


class ANMM1(PairModel):
    """aNMM-1 (Yang et al., 2016): word similarities weighted by their value, and attention over the question."""

    name = "anmm1"
    tasks = ("paraphrase", "qa", "pair_regression")
    home_task = "qa"
    limit = "Its output is one score for a pair of texts, which can separate two classes and no more."

    def __init__(
        self,
        bins: int = 600,
        gate: Literal["attention", "idf"] = "attention",
        query_likelihood: bool = False,
        mu: float = 10.0,
        ranking_loss: Literal["pointwise", "pairwise"] = "pairwise",
        margin: float = 1.0,
        negatives: int | None = None,
        hardest_negative: bool = False,
        freeze_embeddings: bool = True,
        **kwargs: Any,
    ) -> None:
        """Set the model and its loss.

        Args:
            bins: The ranges of similarity that each share a weight. The last is for the same word.
            gate: Weigh the question's words by learned attention or by their IDF.
            query_likelihood: Add a multiple of the query likelihood, chosen on validation, to each QA score.
            mu: The Dirichlet smoothing of the query likelihood.
            ranking_loss: For QA: cross-entropy on each pair, or a hinge between a correct and a wrong answer.
            margin: The hinge's margin.
            negatives: Wrong answers drawn for each correct one; null takes all of the question's own.
            hardest_negative: Learn only from the best-scored wrong answer drawn.
            freeze_embeddings: Keep pretrained vectors as they are. Without pretrained vectors the table is trained.
        """
        super().__init__(
            ranking_loss=ranking_loss,
            margin=margin,
            negatives=negatives,
            hardest_negative=hardest_negative,
            freeze_embeddings=freeze_embeddings,
            **kwargs,
        )
        if bins < 2:
            raise UserError("--model.bins must be at least 2: the last bin is for the same word.")
        if not mu:
            raise UserError("--model.mu must be above 0, or one missing word would make the likelihood 0.")
        if self.options.embedding_dropout:
            raise UserError("--model.embedding_dropout does not apply: it would move similarities to other bins.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        counts = self.options.gate == "idf" or self.options.query_likelihood
        return {"words": Statistics.gather_distinct(data.split("train").columns.values())} if counts else {}

    def build_task(self) -> Task:
        task = super().build_task()
        if not self.options.query_likelihood:
            return task
        if self.schema.task == "retrieval":
            raise UserError("--model.query_likelihood does not apply to a search, which mixes in its first stage.")
        if not isinstance(task, Ranking):
            raise UserError("--model.query_likelihood applies only to ranking answers, not to labelled pairs.")
        return BlendedRanking(task)

    def build_matcher(self) -> None:
        # Every weight starts from U(0, 1), as in the authors' code.
        self.bin_weights = nn.Parameter(torch.rand(self.options.bins, self.options.get("nodes", 1)))
        self.attention = nn.Parameter(torch.rand(self.embedder.width, 1)) if self.options.gate == "attention" else None
        self.head = self.score_head()
        if self.assets:
            self.idf = TokenIdf(self.assets["words"])
            self.likelihood = QueryLikelihood(self.assets["words"], self.options.mu)

    def combine(self, sums: Tensor) -> Tensor:
        """[T, nodes] to each question word's signal before its sigmoid, [T]."""
        return sums[:, 0]

    def forward(self, batch: Batch) -> Tensor:
        _, signals, gates = self._read(batch)
        return self.head(signals.sum(gates))

    def scores(self, batch: Batch) -> Tensor:
        if isinstance(self.task, BlendedRanking) and batch.contests is None:
            return self.task.blend(self.tuning_scores(batch))
        return super().scores(batch)

    def tuning_scores(self, batch: Batch) -> Tensor:
        scores = super().scores(batch)
        if not isinstance(self.task, BlendedRanking):
            return scores
        return torch.stack([scores, batch.text.layout.tensor(self.query_likelihood(batch), scores.dtype)], 1)

    def query_likelihood(self, batch: Batch) -> np.ndarray:
        """[B]: the log probability of each question under its answer's smoothed unigram distribution."""
        return fed(self.likelihood, *batch.sides)

    def views(self, batch: Batch) -> list[View]:
        cosines, signals, gates = self._read(batch)
        (question,), (answer,) = (text.tokens() for text in batch.sides)
        # What a sum of 1 in each bin, and nothing else, adds to a signal.
        weights = self.combine(self.bin_weights) - self.combine(torch.zeros_like(self.bin_weights))
        ranges = torch.arange(len(weights) - 1).tensor_split(min(_BARS, len(weights) - 1))
        edges = [2 * int(part[0]) / (len(weights) - 1) - 1 for part in ranges] + [1.0]
        names = [f"{low:.2f} to {high:.2f}" for low, high in pairwise(edges)] + ["same word"]
        return [
            Highlight("Share of the score", question, gates * signals.values),
            Highlight("Question attention" if self.attention is not None else "Share of the IDF", question, gates),
            HeatMap("Word similarity", question, answer, cosines.padded()),
            Bars("Weight by similarity", names, torch.stack([*(weights[part].mean() for part in ranges), weights[-1]])),
        ]

    def _read(self, batch: Batch) -> tuple[Ragged, Ragged, Tensor]:
        """The cosines P, and each question word's signal h and gate g."""
        question, answer = (unit_words(self.embedder, text) for text in batch.sides)
        cosines, bins = binned_cosines(batch.sides, question, answer, self.options.bins, precise=not self.training)
        with torch.autocast(self.device.type, enabled=False):
            signals = self.combine(value_shared_sums(cosines, bins, self.bin_weights)).sigmoid()
            logits: Ragged
            if (attention := self.attention) is not None:
                logits = question.map(lambda words: words @ attention[:, 0])
            else:  # The softmax of these is each word's share of the question's IDF.
                idf = question.layout.tensor(fed(self.idf, batch.text), signals.dtype)
                logits = question.like(idf.clamp(min=1e-8).log())
        return cosines, question.like(signals), logits.softmax()


class ANMM2(ANMM1):
    """aNMM-2 (Yang et al., 2016): several sets of value-shared weights, joined by a hidden layer."""

    name = "anmm2"

    def __init__(self, bins: int = 200, nodes: int = 10, **kwargs: Any) -> None:
        """Set the sizes.

        Args:
            bins: The ranges of similarity that each share a weight. The last is for the same word.
            nodes: The sets of value-shared weights.
        """
        super().__init__(bins=bins, **kwargs)

    def build_matcher(self) -> None:
        super().build_matcher()
        self.node_weights = nn.Parameter(torch.rand(self.options.nodes, 1))

    def combine(self, sums: Tensor) -> Tensor:
        return sums.sigmoid() @ self.node_weights[:, 0]
