"""TF-IDF with a linear model, on both texts of a pair or on the hypothesis alone."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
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
from lightning_text.models.parts.tfidf_linear import fit_logistic, fit_ridge
from lightning_text.models.parts.tfidf_svm import Machines, platt
from lightning_text.models.views import Highlight, View
from lightning_text.ops.bags import weighted_bags
from lightning_text.ops.batch import Batch
from lightning_text.ops.tracing import fed
from lightning_text.progress_lines import Progress
from lightning_text.tasks.base import ClassWeights, Evaluation
from lightning_text.tasks.regression import Regression
from lightning_text.text.characters import Characters
from lightning_text.text.feeds.counts import TfidfRows
from lightning_text.text.lexicon import Indices
from lightning_text.text.word_counts import Statistics

log = logging.getLogger(__name__)
Solver = Callable[[float], tuple[np.ndarray, np.ndarray]]  # From c to weights and biases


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
        # Two classes need one score, and the first then gets its negative.
        scores = 1 if self.task.outputs == 2 and not self.schema.multilabel else self.task.outputs
        self.weight = nn.Parameter(torch.zeros(self.vectorizer.width, scores), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(scores), requires_grad=False)
        self.register_buffer("chosen_c", torch.tensor(0.0))

    def initialize(self, data: TextDataModule) -> None:
        train = data.split("train")
        log.info("Fitting %s to %s features.", self.name or type(self).__name__, f"{self.vectorizer.width:,}")
        problem = (self._matrix(train), *self._targets(train))
        if len(self.candidates) == 1 and not self._svm:
            self._keep(*self._solver(*problem)(self.candidates[0]), self.candidates[0])
        elif "val" in data.corpus.splits:
            val = data.split("val")
            self._keep(*self._choose(problem, self._matrix(val), _truth(val, np.arange(len(val))))[:3])
        else:  # A tenth of train stands in for validation, and is then learnt from as well.
            units = np.arange(len(train)) if train.groups is None else train.groups
            aside = np.random.default_rng(0).permutation(units.max() + 1)[units] % 10 == 0
            held, rest = np.flatnonzero(aside), np.flatnonzero(~aside)
            *_, c, scale, shift = self._choose([part[rest] for part in problem], problem[0][held], _truth(train, held))
            weight, bias = self._solver(*problem)(c)
            self._keep(weight * scale, bias * scale + shift, c)

    def forward(self, batch: Batch) -> Tensor:
        scores = weighted_bags(self.weight, *fed(self.features, *batch.texts)) + self.bias
        if self.feature_layer is not None:
            scores = scores + self.feature_layer(batch.features)[:, -len(self.bias) :]
        return self._logits(scores)

    def views(self, batch: Batch) -> list[View]:
        label = 1 if self.schema.task in ("qa", "regression") else self.explained_label(batch)
        column = self.weight[:, label] if self.weight.shape[1] > 1 else self.weight[:, 0] * (2 * label - 1)
        views: list[View] = []
        for name, shares in self.vectorizer.shares(batch.text, batch.pair, column.cpu().double().numpy()).items():
            tokens = getattr(batch, name).tokens()[0]
            views.append(Highlight("TF-IDF times weight", tokens, torch.from_numpy(shares), int(name == "pair")))
        return views

    @property
    def _svm(self) -> bool:
        return self.options.classifier == "svm" and self.schema.task != "regression"

    def _solver(self, matrix: Any, targets: np.ndarray, weights: np.ndarray) -> Solver:
        if self.schema.task == "regression":
            return partial(fit_ridge, matrix, targets, weights)
        if self._svm:
            return Machines(matrix, targets, weights, self.seed, len(self._means)).fit
        return partial(fit_logistic, matrix, targets, weights, seed=self.seed)

    def _choose(self, problem: Any, held_out: Any, truth: Evaluation) -> tuple[Any, Any, float, float, float]:
        """The weights and biases that score best on held-out rows, their c, and the scale and shift they were given."""
        fit, svm, best = self._solver(*problem), self._svm, -math.inf
        for candidate in self.candidates:
            found = fit(candidate)
            score = self._validate(truth, held_out @ found[0] + found[1])
            if score > best:
                best, c, weight, bias = score, candidate, found[0].copy(), found[1].copy()
            if svm and (score < best or score == 1):
                break
        if len(self.candidates) > 1:
            log.info("Chose --model.c %g on held-out rows.", c)
        margins = held_out @ weight + bias
        scale, shift = self._calibration(truth, margins) if svm else (1.0, 0.0)
        self._validate(truth, margins * scale + shift)  # It leaves the task tuned to these scores.
        return weight * scale, bias * scale + shift, c, scale, shift

    def _keep(self, weight: np.ndarray, bias: np.ndarray, c: float) -> None:
        words, others = np.split(weight, [self.vectorizer.width])
        self.weight.copy_(torch.from_numpy(words))
        self.bias.copy_(torch.from_numpy(bias + self._means @ others))
        if self.feature_layer is not None:
            self.feature_layer.weight[-len(bias) :] = torch.from_numpy(others.T)
        self.chosen_c.fill_(c)

    def _calibration(self, truth: Evaluation, scores: np.ndarray) -> tuple[float, float]:
        """The scale and shift of the margins with the least log loss (Platt 1999). The likeliest label stays so."""
        labels, margins = torch.tensor(truth.labels), torch.from_numpy(scores).double()
        # As if one more row had been wrong, so that a validation split with no errors does not give certainty.
        doubt = 2 / (labels.numel() + 2)

        def loss(scale: float, shift: float) -> float:
            logits = self._logits(margins * scale + shift)
            if self.schema.multilabel:
                return F.binary_cross_entropy_with_logits(logits, labels.double() * (1 - doubt) + doubt / 2).item()
            return F.cross_entropy(logits, labels, label_smoothing=doubt).item()

        return platt(loss, shifted=self.schema.multilabel or len(self.bias) > 1)

    @property
    def _means(self) -> np.ndarray:
        """What centring took from a table's features. With it back, they are as sparse as the words."""
        return np.array([mean for feature in self.schema.features for mean in feature.means], dtype=np.float32)

    def _logits(self, scores: Tensor) -> Tensor:
        if self.schema.multilabel or self.schema.task == "regression":
            return scores
        # One class against the rest: the softmax of these is each class's probability over their sum.
        return F.logsigmoid(torch.cat([-scores, scores], 1) if scores.shape[1] == 1 else scores)

    def _matrix(self, split: Split) -> Any:
        from scipy import sparse

        parts, progress = [], Progress()
        for batch in split.batches():
            values, columns, starts = self.vectorizer(batch.text, batch.pair)
            arrays = (values, columns.astype(np.int32), starts.astype(np.int32))
            part = sparse.csr_array(arrays, (len(batch), self.vectorizer.width))
            if batch.features is not None:
                part = sparse.hstack([part, sparse.csr_array(batch.features.numpy() + self._means)], format="csr")
            parts.append(part)
            progress(f"Found the features of {batch.rows[-1] + 1:,} of {len(split):,} rows.")
        return sparse.vstack(parts, format="csr")

    def _targets(self, train: Split) -> tuple[np.ndarray, np.ndarray]:
        """[N, scores] each: whether a row has the label, or its score; and how much that row weighs."""
        labels, task = train.labels, getattr(self.task, "pointwise", self.task)
        assert labels is not None
        # The solvers divide by a row's weight.
        by_row = np.float32(1) if train.weights is None else train.weights.clip(1e-9)[:, None]
        if isinstance(task, Regression):
            return task.standardised(labels)[:, None], np.ones((len(labels), 1), dtype=np.float32) * by_row
        weights = np.ones(task.outputs, dtype=np.float32) if task.weights is None else np.asarray(task.weights)
        if self.schema.multilabel:
            return labels, np.where(labels, weights, 1) * by_row
        if task.weights is None:
            weights /= np.bincount(labels, minlength=task.outputs).clip(1) ** self.options.balance
            weights /= weights[labels].mean()
        targets = labels[:, None] == np.arange(task.outputs)[-len(self.bias) :]
        return targets, np.broadcast_to(weights[labels, None] * by_row, targets.shape)

    def _validate(self, truth: Evaluation, scores: np.ndarray) -> float:
        evaluation = replace(truth, scores=self.task.scores(self._logits(torch.from_numpy(scores))).numpy())
        self.task.tune(evaluation)
        metrics = self.task.metrics(evaluation)
        # A correlation would not notice a penalty that shrinks every score towards the mean.
        return -metrics["rmse"] if "rmse" in metrics else metrics[self.task.metric_names[0]]


def _truth(split: Split, rows: Indices) -> Evaluation:
    """These rows' labels, waiting for scores."""
    return Evaluation(rows, rows, np.asarray(split.labels)[rows], rows if split.groups is None else split.groups[rows])


class HypothesisOnly(TFIDF):
    """Hypothesis only: TF-IDF on the second text alone, which shows how much of the label its wording gives away."""

    name = "hypothesis_only"
    tasks = ("nli", "paraphrase", "pair_regression")
    home_task = "nli"
    limit = "It reads the second text of a labelled pair."
    reads = ("pair",)
