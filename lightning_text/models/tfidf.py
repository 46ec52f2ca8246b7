"""TF-IDF with a linear model, on both texts of a pair or on the hypothesis alone."""

import logging
import math
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.models.baseline import Baseline
from lightning_text.models.parts.tfidf_linear import fit_logistic
from lightning_text.models.parts.tfidf_svm import Machines, platt
from lightning_text.models.views import Highlight, View
from lightning_text.ops.bags import weighted_bags
from lightning_text.ops.batch import Batch
from lightning_text.ops.tracing import fed
from lightning_text.progress_lines import Progress
from lightning_text.tasks.base import ClassWeights, Evaluation
from lightning_text.text.characters import Characters
from lightning_text.text.feeds.counts import TfidfRows
from lightning_text.text.word_counts import Statistics

log = logging.getLogger(__name__)


class TFIDF(Baseline):
    """TF-IDF of words, bigrams and runs of characters, with a linear model. Each text of a pair has its own block."""

    name = "tfidf"
    reads: ClassVar[tuple[str, ...]] = ("text", "pair")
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
            class_weights: balanced, or a weight for each class. For multi-label data they weigh the positives.
            character_ngrams: Also use the runs of 1 to this many characters that two or more training rows have.
            max_characters: Take those runs from about this many characters at the start of each text.
            classifier: Logistic regression, or support vector machines with probabilities fitted on validation.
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
        # Two classes need one score, and the first then gets its negative.
        scores = 1 if self.task.outputs == 2 and not self.schema.multilabel else self.task.outputs
        self.weight = nn.Parameter(torch.zeros(self.vectorizer.width, scores), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(scores), requires_grad=False)
        self.register_buffer("chosen_c", torch.tensor(0.0))

    def initialize(self, data: TextDataModule) -> None:
        train, svm = data.split("train"), self.options.classifier == "svm"
        log.info("Fitting %s to %s features.", self.name or type(self).__name__, f"{self.vectorizer.width:,}")
        problem = (self._matrix(train), *self._targets(train))
        fit = Machines(*problem, self.seed).fit if svm else partial(fit_logistic, *problem, seed=self.seed)
        if len(self.candidates) == 1 and not svm:
            self._keep(*fit(self.candidates[0]), self.candidates[0])
            return
        val = data.split("val")
        held_out, best = self._matrix(val), -math.inf
        for c in self.candidates:
            weight, bias = fit(c)
            score = self._validate(val, torch.from_numpy(held_out @ weight + bias))
            if score > best:
                best = score
                self._keep(weight, bias, c)
            if svm and (score < best or score == 1):
                break
        if len(self.candidates) > 1:
            log.info("Chose --model.c %g on validation.", self.chosen_c.item())
        if svm:
            self._calibrate(val, torch.from_numpy(held_out @ self.weight.numpy()) + self.bias)

    def forward(self, batch: Batch) -> Tensor:
        return self._logits(weighted_bags(self.weight, *fed(self.features, *batch.texts)) + self.bias)

    def views(self, batch: Batch) -> list[View]:
        label = 1 if self.schema.task == "qa" else int(self(batch).argmax())
        column = self.weight[:, label] if self.weight.shape[1] > 1 else self.weight[:, 0] * (2 * label - 1)
        views: list[View] = []
        for name, shares in self.vectorizer.shares(batch.text, batch.pair, column.cpu().double().numpy()).items():
            tokens = getattr(batch, name).tokens()[0]
            views.append(Highlight("TF-IDF times weight", tokens, torch.from_numpy(shares), int(name == "pair")))
        return views

    def _keep(self, weight: np.ndarray, bias: np.ndarray, c: float) -> None:
        self.weight.copy_(torch.from_numpy(weight))
        self.bias.copy_(torch.from_numpy(bias))
        self.chosen_c.fill_(c)

    def _calibrate(self, val: Split, margins: Tensor) -> None:
        """Rescale the margins to give the least validation log loss (Platt 1999). The likeliest label stays so."""
        labels, margins = torch.tensor(val.labels), margins.double()
        # As if one more row had been wrong, so that a validation split with no errors does not give certainty.
        doubt = 2 / (labels.numel() + 2)

        def loss(scale: float, shift: float) -> float:
            logits = self._logits(margins * scale + shift)
            if self.schema.multilabel:
                return F.binary_cross_entropy_with_logits(logits, labels.double() * (1 - doubt) + doubt / 2).item()
            return F.cross_entropy(logits, labels, label_smoothing=doubt).item()

        scale, shift = platt(loss, shifted=self.schema.multilabel or len(self.bias) > 1)
        self.weight.mul_(scale)
        self.bias.mul_(scale).add_(shift)

    def _logits(self, scores: Tensor) -> Tensor:
        if self.schema.multilabel:
            return scores
        # One class against the rest: the softmax of these is each class's probability over their sum.
        return F.logsigmoid(torch.cat([-scores, scores], 1) if scores.shape[1] == 1 else scores)

    def _matrix(self, split: Split) -> Any:
        from scipy import sparse

        parts, progress = [], Progress()
        for batch in split.batches():
            values, columns, starts = self.vectorizer(batch.text, batch.pair)
            arrays = (values, columns.astype(np.int32), starts.astype(np.int32))
            parts.append(sparse.csr_array(arrays, (len(batch), self.vectorizer.width)))
            progress(f"Found the features of {batch.rows[-1] + 1:,} of {len(split):,} rows.")
        return sparse.vstack(parts, format="csr")

    def _targets(self, train: Split) -> tuple[np.ndarray, np.ndarray]:
        """[N, scores] each: whether a row has the label, and how much that row weighs."""
        labels, task = train.labels, getattr(self.task, "pointwise", self.task)
        assert labels is not None
        weights = np.ones(task.outputs, dtype=np.float32) if task.weights is None else np.asarray(task.weights)
        if self.schema.multilabel:
            return labels, np.where(labels, weights, 1)
        if task.weights is None:
            weights /= np.bincount(labels, minlength=task.outputs).clip(1) ** self.options.balance
            weights /= weights[labels].mean()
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
