"""TF-IDF with a linear model, on both texts of a pair or on the hypothesis alone."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.baseline import Baseline
from lightning_text.models.parts.tfidf_fitting import LinearFit
from lightning_text.models.views import Highlight, View
from lightning_text.ops.bags import weighted_bags
from lightning_text.ops.batch import Batch
from lightning_text.ops.tracing import fed
from lightning_text.tasks.base import ClassWeights
from lightning_text.tasks.classification import Classification
from lightning_text.text.characters import Characters
from lightning_text.text.feeds.counts import TfidfRows
from lightning_text.text.task_kinds import KINDS
from lightning_text.text.word_counts import Statistics


class TFIDF(Baseline):
    """TF-IDF of words, bigrams and runs of characters, with a linear model. Each text of a pair has its own block."""

    name = "tfidf"
    reads: ClassVar[tuple[str, ...]] = ("text", "pair")
    own_features = True  # They are further columns of the same linear model.
    chosen_c: Tensor

    def __init__(
        self,
        bigrams: bool = True,
        max_features: int = 500_000,
        c: float | tuple[float, ...] = (1.0, 10.0, 100.0, 1000.0),
        class_weights: ClassWeights = None,
        character_ngrams: int | None = None,
        max_characters: int = 1000,
        classifier: Literal["logistic", "svm"] = "logistic",
        balance: float = 0.0,
        max_weights: int | None = None,
    ) -> None:
        """Set the features and the regularisation.

        Args:
            bigrams: Use pairs of neighbouring words as well as words.
            max_features: For each text, keep this many of the commonest word features, and as many of characters.
            c: The inverse strength of the L2 penalty. Of several, the best on validation is used.
            class_weights: balanced, a weight for each class, or some by name. With several labels they weigh positives.
            character_ngrams: Also use the runs of 1 to this many characters that two or more training rows have.
            max_characters: Take those runs from about this many characters at the start of each text.
            classifier: Logistic regression, or support vector machines with probabilities fitted on validation.
                For scores, either is ridge regression.
            balance: Without class weights, weigh a one-label row by its class's rarity to this power. 1 is balanced.
            max_weights: Keep fewer features where features times classes would be more than this.
        """
        super().__init__()
        self.gaps = (0, 1) if bigrams else (0,)
        self.candidates = sorted(np.atleast_1d(c).tolist())
        if not self.candidates or not all(0 < value < math.inf for value in self.candidates):
            raise UserError(f"--model.c must be a positive number or a list of them, not {c!r}.")

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        train, options = data.split("train"), self.options
        names = [name for name in self.reads if name in train.columns]
        characters = Characters(options.character_ngrams, options.max_characters) if options.character_ngrams else None
        most = options.max_features
        if options.max_weights:
            blocks = len(names) * (2 if characters else 1)
            most = min(most, max(options.max_weights // (blocks * max(len(self.schema.labels), 1)), 1))
        gathered = {}
        for name in names:
            gathered[name] = Statistics.gather((getattr(batch, name) for batch in train.batches()), self.gaps, most)
            if characters:
                texts = (getattr(batch, name) for batch in train.batches())
                gathered[f"{name} characters"] = Statistics.gather(texts, characters, most, 2) | characters._asdict()
        return gathered

    def build_layers(self) -> None:
        self.features = TfidfRows(self.assets, self.options.bigrams)
        self.vectorizer = self.features.vectorizer
        self.blocks = self.vectorizer.blocks
        self.one_label = isinstance(self.task.per_row, Classification)
        # Two classes need one score, and the first then gets its negative.
        scores = 1 if self.one_label and self.task.outputs == 2 else self.task.outputs
        self.weight = nn.Parameter(torch.zeros(self.vectorizer.width, scores), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(scores), requires_grad=False)
        self.register_buffer("chosen_c", torch.tensor(0.0))

    def initialize(self, data: TextDataModule) -> None:
        LinearFit(self).run(data)

    def forward(self, batch: Batch) -> Tensor:
        scores = weighted_bags(self.weight, *fed(self.features, *batch.texts)) + self.bias
        if self.feature_layer is not None:
            scores = scores + self.feature_layer(batch.features)[:, -len(self.bias) :]
        return self.logits(scores)

    def views(self, batch: Batch) -> list[View]:
        label = self.task.explained_output(self(batch)) if KINDS[self.schema.kind].has_classes else 1
        column = self.weight[:, label] if self.weight.shape[1] > 1 else self.weight[:, 0] * (2 * label - 1)
        views: list[View] = []
        for name, shares in self.vectorizer.shares(batch.text, batch.pair, column.cpu().double().numpy()).items():
            tokens = getattr(batch, name).tokens()[0]
            views.append(Highlight("TF-IDF times weight", tokens, torch.from_numpy(shares), int(name == "pair")))
        return views

    def logits(self, scores: Tensor) -> Tensor:
        if not self.one_label:
            return scores
        # One class against the rest: the softmax of these is each class's probability over their sum.
        return F.logsigmoid(torch.cat([-scores, scores], 1) if scores.shape[1] == 1 else scores)


class HypothesisOnly(TFIDF):
    """Hypothesis only: TF-IDF on the second text alone, which shows how much of the label its wording gives away."""

    name = "hypothesis_only"
    tasks = ("nli", "paraphrase", "pair_regression")
    home_task = "nli"
    limit = "It reads the second text of a labelled pair."
    reads = ("pair",)
