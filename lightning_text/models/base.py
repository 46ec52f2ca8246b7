"""The LightningModule under every model: its options, building from data, and checkpoint contents."""

import time
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from lightning_text.data.loaders import Negatives
from lightning_text.data.modules import TextDataModule
from lightning_text.data.schema import Schema
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.files import CHECKPOINT_KEY, FORMAT
from lightning_text.layers.embedding import Table
from lightning_text.models.optimizing import Optimizing
from lightning_text.models.views import View
from lightning_text.ops.batch import Batch
from lightning_text.optim.schedule import Schedule
from lightning_text.options import check_options
from lightning_text.tasks.base import ClassWeights, Task
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.ranking import Ranking
from lightning_text.text.schema import TaskName

_KIND_WORDS = {
    "classification": "single texts with one label",
    "multilabel": "single texts with several labels",
    "nli": "pairs with more than two classes",
    "paraphrase": "pairs with two classes",
    "qa": "answers to rank",
    "text": "unlabelled text",
}


class Model(Optimizing):
    """A model gets its sizes from the data, so its layers are made in `build_layers`, not in `__init__`.

    A new model is built by `gather`, `build_layers` and `initialize`; a saved one by `build_layers` alone.
    """

    name: ClassVar[str] = ""
    tasks: ClassVar[tuple[str, ...]] = ("classification", "multilabel", "nli", "paraphrase", "qa")
    home_task: ClassVar[TaskName] = "classification"  # Used where a file's columns do not decide.
    limit: ClassVar[str] = ""  # Why the other tasks are out of reach
    reads_vectors: ClassVar[bool] = False  # Whether --data.vectors means anything to it
    baseline: ClassVar[bool] = False
    by_gradient: ClassVar[bool] = True  # False: `initialize` does all the fitting.
    zero_options: ClassVar[tuple[str, ...]] = ()  # Whole-number options that may be 0

    def __init__(
        self,
        optimizer: Literal["adam", "adamw", "sgd", "adagrad", "adadelta", "rmsprop"] = "adam",
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        rho: float | None = None,
        eps: float | None = None,
        embedding_lr: float | None = None,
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
            embedding_lr: The learning rate of embedding tables, if not lr.
            schedule: How the rate changes. inverse_epoch is lr / epoch; plateau decays when validation stalls.
            warmup: Steps of linear warm-up, or their share of all steps if below 1.
            plateau_decay: The plateau schedule's factor.
            class_weights: balanced, or a weight for each class. For multi-label data they weigh the positives.
            label_smoothing: The share of each target that is spread evenly.
            ranking_loss: For QA: cross-entropy on each pair, or a hinge between a correct and a wrong answer.
            margin: The hinge's margin.
            negatives: Wrong answers drawn for each correct one; null takes all of the question's own.
            negative_source: Draw them from the question's own candidates or from all training answers.
            hardest_negative: Learn only from the best-scored wrong answer drawn.
        """
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.options: Any = self.hparams
        check_options(type(self), self.options, "model", self.zero_options)
        if negatives is None and negative_source == "all":
            raise UserError("--model.negative_source all needs a number in --model.negatives.")
        self.built = False
        self.build_seconds = 0.0
        self.origin_assets: dict[str, Any] = {}  # For `gather`: those of the trained model that this one starts from
        self.save_extra_vectors = True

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

    # Building

    @property
    def negatives(self) -> Negatives | None:
        """What the DataModule must draw for a pairwise loss, if that is the loss."""
        if self.schema.task != "qa" or self.options.ranking_loss != "pairwise":
            return None
        return Negatives(self.options.negatives, self.options.negative_source)

    def build_task(self) -> Task:
        kind = MultiLabel if self.schema.multilabel else Classification
        task = kind(self.schema, self.options.class_weights, self.options.label_smoothing)
        if self.schema.task == "qa" and isinstance(task, Classification):
            return Ranking(task, self.options.margin)
        return task

    def build(self, data: TextDataModule) -> None:
        """Make new layers for this data, unless there are some already."""
        if self.built:
            return
        data.follow(self)
        self.schema = data.schema
        if self.schema.kind not in self.tasks:
            raise UserError(
                f"{self.name or type(self).__name__} cannot train on {self.schema.dataset}, which has "
                f"{_KIND_WORDS[self.schema.kind]}. {self.limit or 'It is made for other tasks.'} "
                "`lt-run list models` shows which model does what."
            )
        self.seed = torch.initial_seed() % 2**32
        data.split("train")  # Tokenising is not part of the model's cost.
        started = time.perf_counter()
        self._assemble(self.gather(data))
        self.initialize(data)
        self.build_seconds = time.perf_counter() - started

    def restore(self, saved: dict[str, Any]) -> None:
        """Make the layers that a checkpoint's weights fit, unless these are they."""
        if saved["format"] > FORMAT:
            raise UserError(f"This checkpoint has format {saved['format']}, newer than {FORMAT}. Upgrade to open it.")
        schema = Schema.from_plain(saved["schema"])
        self.seed, self.build_seconds = saved["seed"], saved.get("build_seconds", 0.0)
        if not (self.built and self.schema.matches(schema)):
            self.schema = schema
            self._assemble(saved["assets"])

    def _assemble(self, assets: dict[str, Any]) -> None:
        # A checkpoint takes tensors but no arrays, and `load_from_checkpoint` may have put them on a GPU.
        self.assets = apply_to_collection(assets, (np.ndarray, Tensor), lambda array: torch.as_tensor(array).cpu())
        self.task = self.build_task()
        self.build_layers()
        self.built = True

    def configure_model(self) -> None:
        # `load_from_checkpoint` calls this with no trainer, before `on_load_checkpoint`.
        if self._trainer is None:
            return
        if not self.built:
            data = getattr(self.trainer, "datamodule", None)
            if not isinstance(data, TextDataModule):
                raise UserError("Pass a lightning_text DataModule to the Trainer, or first call model.build(data).")
            with torch.device("cpu"):  # Lightning calls this with the GPU as torch's default; data is on the host.
                self.build(data)
        self.seed = self.trainer.strategy.broadcast(self.seed)  # Ranks must shuffle alike to shard the batches.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[CHECKPOINT_KEY] = {
            "format": FORMAT,
            "class_path": f"{type(self).__module__}.{type(self).__qualname__}",
            "schema": self.schema.to_plain(self.save_extra_vectors),
            "assets": self.assets,
            "seed": self.seed,
            "build_seconds": self.build_seconds,
            "plateau": list(self.plateau),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.restore(checkpoint[CHECKPOINT_KEY])
        self.plateau = tuple(checkpoint[CHECKPOINT_KEY]["plateau"])
