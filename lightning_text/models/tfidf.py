"""TF-IDF with a linear model, on both texts of a pair or on the hypothesis alone."""

import logging
import math
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models.baseline import Baseline
from lightning_text.models.parts.tfidf_linear import fit_logistic, tfidf, token_shares
from lightning_text.models.views import Highlight, View
from lightning_text.ops.batch import Batch, Text
from lightning_text.tasks.base import ClassWeights, Evaluation
from lightning_text.text.word_counts import Statistics

log = logging.getLogger(__name__)


class TFIDF(Baseline):
    """TF-IDF of words and bigrams, with logistic regression. Each text of a pair has its own block of features."""

    name = "tfidf"
    reads: ClassVar[tuple[str, ...]] = ("text", "pair")
    chosen_c: Tensor

    def __init__(
        self,
        bigrams: bool = True,
        max_features: int = 500_000,
        c: float | tuple[float, ...] = (1.0, 10.0, 100.0, 1000.0),
        class_weights: ClassWeights = None,
    ) -> None:
        """Set the features and the regularisation.

        Args:
            bigrams: Use pairs of neighbouring words as well as words.
            max_features: For each text, keep this many features: those found in the most training rows.
            c: The inverse strength of the L2 penalty. Of several, the best on validation is used.
            class_weights: balanced, or a weight for each class. For multi-label data they weigh the positives.
        """
        super().__init__()
        self.gaps = (0, 1) if bigrams else (0,)
        self.candidates = sorted(np.atleast_1d(c).tolist())
        if not self.candidates or not all(0 < value < math.inf for value in self.candidates):
            raise UserError(f"--model.c must be a positive number or a list of them, not {c!r}.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        train, most = data.split("train"), self.options.max_features
        return {
            name: Statistics.gather((getattr(batch, name) for batch in train.batches()), self.gaps, most)
            for name in self.reads
            if name in train.columns
        }

    def build_layers(self) -> None:
        self.blocks = {name: Statistics(gathered) for name, gathered in self.assets.items()}
        self.sizes = [len(block) for block in self.blocks.values()]
        # Two classes need one score, and the first then gets its negative.
        scores = 1 if self.task.outputs == 2 and not self.schema.multilabel else self.task.outputs
        self.weight = nn.Parameter(torch.zeros(sum(self.sizes), scores), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(scores), requires_grad=False)
        self.register_buffer("chosen_c", torch.tensor(0.0))

    def initialize(self, data: TextDataModule) -> None:
        train = data.split("train")
        features, (targets, weights) = self._matrix(train), self._targets(train)
        val = data.split("val") if len(self.candidates) > 1 else None
        held_out, best = None if val is None else self._matrix(val), -math.inf
        for c in self.candidates:
            weight, bias = fit_logistic(features, targets, weights, c, self.seed)
            score = 0 if val is None else self._validate(val, torch.from_numpy(held_out @ weight + bias))
            if score > best:
                best = score
                self.weight.copy_(torch.from_numpy(weight))
                self.bias.copy_(torch.from_numpy(bias))
                self.chosen_c.fill_(c)
        if val is not None:
            log.info("Chose --model.c %g on validation.", self.chosen_c.item())

    def forward(self, batch: Batch) -> Tensor:
        scores: Tensor = self.bias
        for (name, block), weight in zip(self.blocks.items(), self.weight.split(self.sizes)):
            text: Text = getattr(batch, name)
            values, columns, starts = map(text.layout.tensor, tfidf(text, block, self.gaps))
            values = values.to(weight.dtype)
            scores = scores + F.embedding_bag(columns, weight, starts[:-1], mode="sum", per_sample_weights=values)
        return self._logits(scores)

    def views(self, batch: Batch) -> list[View]:
        label = 1 if self.schema.task == "qa" else int(self(batch).argmax())
        views: list[View] = []
        for (name, block), weight in zip(self.blocks.items(), self.weight.split(self.sizes)):
            text: Text = getattr(batch, name)
            column = weight[:, label] if weight.shape[1] > 1 else weight[:, 0] * (2 * label - 1)
            shares = torch.from_numpy(token_shares(text, block, self.gaps, column.cpu().double().numpy()))
            views.append(Highlight("TF-IDF times weight", text.tokens()[0], shares, int(name == "pair")))
        return views

    def _logits(self, scores: Tensor) -> Tensor:
        if self.schema.multilabel:
            return scores
        # One class against the rest: the softmax of these is each class's probability over their sum.
        return F.logsigmoid(torch.cat([-scores, scores], 1) if scores.shape[1] == 1 else scores)

    def _matrix(self, split: Split) -> Any:
        from scipy import sparse

        def rows(text: Text, block: Statistics) -> Any:
            values, columns, starts = tfidf(text, block, self.gaps)
            parts = (values, columns.astype(np.int32), starts.astype(np.int32))
            return sparse.csr_array(parts, (len(text), len(block)))

        blocks = self.blocks.items()
        grid = [[rows(getattr(batch, name), block) for name, block in blocks] for batch in split.batches()]
        return sparse.block_array(grid, format="csr")

    def _targets(self, train: Split) -> tuple[np.ndarray, np.ndarray]:
        """[N, scores] each: whether a row has the label, and how much that row weighs."""
        labels, task = train.labels, getattr(self.task, "pointwise", self.task)
        assert labels is not None
        weights = np.ones(task.outputs) if task.weights is None else np.asarray(task.weights)
        if self.schema.multilabel:
            return labels, np.where(labels, weights, 1.0)
        targets = labels[:, None] == np.arange(task.outputs)[-len(self.bias) :]
        return targets, np.broadcast_to(weights[labels, None], targets.shape)

    def _validate(self, val: Split, scores: Tensor) -> float:
        assert val.labels is not None
        rows, scores = np.arange(len(val)), self.task.scores(self._logits(scores))
        evaluation = Evaluation(rows, scores.numpy(), val.labels, rows if val.groups is None else val.groups)
        self.task.tune(evaluation)
        return self.task.metrics(evaluation)[self.task.metric_names[0]]


class HypothesisOnly(TFIDF):
    """Hypothesis only: TF-IDF on the second text alone, which shows how much of the label its wording gives away."""

    name = "hypothesis_only"
    tasks = ("nli", "paraphrase")
    home_task = "nli"
    limit = "It reads the second text of a labelled pair."
    reads = ("pair",)
