"""The LightningModule under every model: its options, the hooks that a model fills in, and what Lightning calls."""

import inspect
from typing import Any, ClassVar, Literal, Self, cast

import pytorch_lightning as pl
import torch
from torch import Tensor

from lightning_text.config.constraints import Options, check_options
from lightning_text.data.loaders import Negatives
from lightning_text.data.modules import TextDataModule
from lightning_text.data.prepared import DataNeeds
from lightning_text.data.schema import Schema
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.layers.embedding import Table
from lightning_text.layers.features import FeatureLayer
from lightning_text.models.support.building import build_for_trainer, build_from_data, restore, to_saved
from lightning_text.models.support.evaluator import Evaluator
from lightning_text.models.support.features import join_features
from lightning_text.models.support.optimization import Optimization
from lightning_text.models.support.training_steps import TrainingSteps
from lightning_text.models.views import View
from lightning_text.ops.batch import Batch, Text
from lightning_text.optim.optimizer import clip_gradients
from lightning_text.optim.schedule import Schedule
from lightning_text.pretrained.word_input import WordInput
from lightning_text.store.files import CHECKPOINT_KEY
from lightning_text.tasks.base import ClassWeights, Evaluation, Task
from lightning_text.tasks.choosing import task_for
from lightning_text.tasks.heads import CosineHead
from lightning_text.tasks.retrieval import Retrieval
from lightning_text.text.schema import TaskName
from lightning_text.text.search import SearchRole, SearchSettings


class Model(pl.LightningModule):
    """A model gets its sizes from the data, so its layers are made in `build_layers`, not in `__init__`.

    A new model is built by `gather`, `build_layers` and `initialize`; a saved one by `build_layers` alone.
    """

    name: ClassVar[str] = ""
    tasks: ClassVar[tuple[str, ...]] = (
        "classification",
        "multilabel",
        "nli",
        "paraphrase",
        "qa",
        "regression",
        "pair_regression",
    )
    home_task: ClassVar[TaskName] = "classification"  # Used where a file's columns do not decide.
    limit: ClassVar[str] = ""  # Why it cannot do the other tasks
    reads_vectors: ClassVar[bool] = False  # Whether it uses --data.vectors
    cut_at_max_length: ClassVar[bool] = True  # False: it reads the raw strings, and says itself what it cuts.
    baseline: ClassVar[bool] = False
    by_gradient: bool = True  # False: `initialize` does all the fitting.
    learns_from_names: ClassVar[bool] = False  # It can be fitted from the labels' names and `data.unlabelled`.
    zero_options: ClassVar[tuple[str, ...]] = ()  # Whole-number options that may be 0
    validates_before_training: ClassVar[bool] = False  # Its starting weights compete to be the best checkpoint.
    own_features = False  # True: `forward` adds what `feature_layer` gives. Otherwise that is added to its result.
    trust = False  # Whether it may import other packages' model classes, for the runs that it contains

    schema: Schema
    assets: dict[str, Any]
    task: Task
    seed: int

    def __init__(
        self,
        optimizer: Literal["adam", "adamw", "sgd", "adagrad", "adadelta", "rmsprop"] = "adam",
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        rho: float | None = None,
        eps: float | None = None,
        embedding_lr: float | Literal["auto"] | None = None,
        schedule: Schedule = "constant",
        warmup: float = 0.0,
        plateau_decay: float = 0.85,
        class_weights: ClassWeights = None,
        label_smoothing: float = 0.0,
        ranking_loss: Literal["pointwise", "pairwise"] = "pointwise",
        margin: float = 0.5,
        negatives: int | None = 50,
        negative_source: Literal["question", "all"] = "question",
        hardest_negative: bool = True,
        label_prior: bool = False,
    ) -> None:
        """Set how the model is trained.

        Args:
            optimizer: The update rule. Embedding tables are updated only in the rows a batch used.
            lr: The learning rate, before the schedule.
            weight_decay: L2 decay (decoupled for adamw) on weight matrices; never on biases or embedding tables.
            momentum: For sgd and rmsprop.
            betas: For adam and adamw.
            rho: The averaging rate of adadelta (default 0.95) and rmsprop (default 0.9).
            eps: The optimiser's epsilon, if not torch's default.
            embedding_lr: The learning rate of embedding tables, if not lr. auto: a multiple of lr for a word table that
                starts at random, and `pretrained_lr` for one of pretrained vectors.
            schedule: How the rate changes. inverse_epoch is lr / epoch; plateau decays when validation stalls.
            warmup: Steps of linear warm-up, or their share of all steps if below 1.
            plateau_decay: The plateau schedule's factor.
            class_weights: balanced, a weight for each class, or some by name, as in {urgent: 3}; the rest then weigh 1.
                For multi-label data they weigh the positives.
            label_smoothing: The share of each target that is spread evenly. Regression has no classes to spread it on.
            ranking_loss: For QA: cross-entropy on each pair, or a hinge between a correct and a wrong answer.
            margin: The hinge's margin.
            negatives: Wrong answers drawn for each correct one; null takes all of the question's own.
            negative_source: Draw them from the question's own candidates or from all training answers.
            hardest_negative: Learn only from the best-scored wrong answer drawn.
            label_prior: For multi-label data, add each label's log odds in train to its logit. With many rare labels,
                a model otherwise spends its first epochs, and often its features, on learning to say no.
        """
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.options: Options[Self] = cast(Any, self.hparams)
        check_options(type(self), self.options, "model", self.zero_options)
        if negatives is None and negative_source == "all":
            raise UserError("--model.negative_source all needs a number in --model.negatives.")
        self.built = False
        self.build_seconds = 0.0
        self.origin_assets: dict[str, Any] = {}  # For `gather`: those of the trained model that this one starts from
        self.save_extra_vectors = True
        self.word_input = WordInput()
        self.feature_layer: FeatureLayer | None = None
        self.register_forward_hook(join_features)
        self.evaluation: Evaluation | None = None  # The split that was scored last
        self.val_loss: float | None = None  # Of training's latest validation
        self.mixed_precision_evaluation = False
        self.training_steps, self.optimization, self.evaluator = TrainingSteps(), Optimization(), Evaluator()

    @classmethod
    def option_defaults(cls) -> dict[str, Any]:
        """The options that its constructor takes, with those that it passes on to a base class."""
        defaults: dict[str, Any] = {}
        for constructor in (vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base)):
            own = inspect.signature(constructor).parameters
            defaults = {name: each.default for name, each in own.items()} | defaults
            if all(each.kind is not each.VAR_KEYWORD for each in own.values()):
                break
        return defaults

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_current_fx_name":  # Lightning sets it forty times a step, and a module's checks are slow.
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    # What a model implements

    def gather(self, data: TextDataModule) -> dict[str, Any]:
        """Plain values and tensors that `build_layers` needs beyond the schema. Saved, and kept as `self.assets`."""
        return {}

    def build_layers(self) -> None:
        raise NotImplementedError

    def initialize(self, data: TextDataModule) -> None:
        """Set starting weights that depend on the training split or on pretrained files."""

    def forward(self, batch: Batch) -> Tensor:
        """Logits [B, task.outputs], or for a pairwise ranking loss optionally one score [B]."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """Override to add a paper's further loss terms."""
        if isinstance(self.task, Retrieval) and self.search_role == "vectors":
            return self.task.in_batch_loss(self.embed, batch)
        return self.task.loss(self(batch), batch)

    def scores(self, batch: Batch) -> Tensor:
        """Probabilities [B, K], or ranking or regression scores [B]."""
        return self.task.scores(self(batch))

    def tuning_scores(self, batch: Batch) -> Tensor:
        """What the task's `tune` takes on validation, where that is more than the scores."""
        return self.scores(batch)

    def embed(self, text: Text) -> Tensor:
        """[B, width]: a vector for each text."""
        raise UserError(
            f"{self.name or type(self).__name__} makes no vector for a text on its own. "
            "Models that encode one text at a time do, such as textcnn, bilstm, fasttext and bert."
        )

    @property
    def search_role(self) -> SearchRole:
        """It is "vectors" if a pair's score rises with the cosine of what `embed` gives. It can then fill an index."""
        return "vectors" if isinstance(getattr(self, "head", None), CosineHead) else "reranker"

    def own_rates(self) -> dict[torch.nn.Module, float]:
        """The layers that learn at another rate than `lr`."""
        return {}

    def auto_table_lr(self) -> float:
        """What `embedding_lr auto` stands for."""
        return self.options.lr

    def after_update(self) -> None:
        """Enforce constraints on the weights after an optimiser step."""

    def views(self, batch: Batch) -> list[View]:
        """The model's own account of a one-row batch, most telling first. Empty if it has none."""
        return []

    def pretrained(self) -> list[str]:
        """The outside resources that the weights started from."""
        return []

    def count_truncated(self, split: Split) -> int:
        """The rows of which the model reads only a part."""
        return len(split.truncated)

    def row_ids(self) -> dict[str, Tensor]:
        """For each weight with a row per word or feature, rising ids that match its rows to another run's."""
        tables = ((name, module) for name, module in self.named_modules() if isinstance(module, Table))
        return {f"{name}.weight": torch.arange(len(table.weight)) for name, table in tables}

    def build_task(self) -> Task:
        """The head's width, the loss and the metrics. The data decides, unless a paper needs a task of its own."""
        return task_for(self.schema, self.options)

    # What callers use

    def build(self, data: TextDataModule) -> None:
        """Make new layers for this data, unless there are some already."""
        if not self.built:
            build_from_data(self, data)

    @property
    def data_needs(self) -> DataNeeds:
        if not self.built:
            return DataNeeds(self.home_task, self.reads_vectors)
        negatives = self.task.negatives
        if isinstance(self.task, Retrieval) and self.search_role == "vectors":
            negatives = Negatives(self.options.negatives, self.options.negative_source, in_batch=True)
        return DataNeeds(self.home_task, self.reads_vectors, self.schema, negatives, self.seed)

    @property
    def search_settings(self) -> SearchSettings:
        weight = round(self.task.mix_weight.item(), 6) if isinstance(self.task, Retrieval) else 0.0
        return SearchSettings(self.search_role, weight)

    @property
    def train_loss(self) -> float | None:
        """The mean loss of this epoch so far, on this rank."""
        return self.training_steps.mean_loss(self)

    # What Lightning calls. The work is done in `support`.

    def configure_model(self) -> None:
        if self._trainer is not None:  # `load_from_checkpoint` calls this with none, before `on_load_checkpoint`.
            build_for_trainer(self)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        metrics = [metric.spec for metric in self.task.added_metrics.values()]
        checkpoint[CHECKPOINT_KEY] = to_saved(self) | {"plateau": list(self.optimization.plateau), "metrics": metrics}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint[CHECKPOINT_KEY]
        restore(self, saved)
        self.optimization.plateau = tuple(saved["plateau"])
        self.task.add_metrics(saved.get("metrics"))

    def configure_optimizers(self) -> Any:
        return self.optimization.build_optimizer(self)

    def on_train_epoch_start(self) -> None:
        self.training_steps.start_epoch(self)
        self.optimization.start_epoch(self)

    def training_step(self, batch: Batch, batch_idx: int) -> Any:
        return self.training_steps.step(self, batch)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning's own clipping raises on sparse gradients.
        if gradient_clip_val:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            clip_gradients(weights, gradient_clip_val, "value" if gradient_clip_algorithm == "value" else "norm")

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        self.optimization.step(self, optimizer, optimizer_closure, epoch)

    def on_train_epoch_end(self) -> None:
        self.training_steps.read_losses(self)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.evaluator.add(self, batch)

    def on_validation_epoch_end(self) -> None:
        self.evaluator.finish(self, "val")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.evaluator.add(self, batch)

    def on_test_epoch_end(self) -> None:
        self.evaluator.finish(self, "test")

    def predict_step(self, batch: Batch, batch_idx: int) -> list[dict[str, Any]]:
        """The records of `lt-run predict`, each with its `row` in the split."""
        return self.evaluator.predict(self, batch)
