"""The LightningModule under every model: its options, the hooks that a model fills in, and what Lightning calls."""

import math
import time
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import pytorch_lightning as pl
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from lightning_text.data.loaders import MOST_CELLS, Negatives, TrainLoader
from lightning_text.data.modules import TextDataModule
from lightning_text.data.prepared import DataNeeds
from lightning_text.data.schema import Schema
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.layers.embedding import Table
from lightning_text.layers.features import FeatureLayer
from lightning_text.models.features import join_features, start_features
from lightning_text.models.pieces import cut, joint_loss
from lightning_text.models.scoring import records_of
from lightning_text.models.tallies import Losses, from_all_ranks, require_finite, split_loss
from lightning_text.models.views import View
from lightning_text.ops.batch import Batch, Text
from lightning_text.ops.precision import full_precision
from lightning_text.optim.assembly import build_optimizer, scale_rates
from lightning_text.optim.optimizer import clip_gradients
from lightning_text.optim.schedule import Schedule, lr_factor
from lightning_text.options import Options, check_options
from lightning_text.pretrained.word_input import WordInput
from lightning_text.store.files import CHECKPOINT_KEY
from lightning_text.store.migrations import FORMAT, upgraded_model
from lightning_text.tasks.base import LOWER_IS_BETTER, ClassWeights, Evaluation, Task
from lightning_text.tasks.calibration import CalibratedTask
from lightning_text.tasks.classification import Classification, MultiLabel
from lightning_text.tasks.ranking import Ranking
from lightning_text.tasks.regression import Regression
from lightning_text.text.schema import TaskName

_KIND_WORDS = {
    "classification": "single texts with one label",
    "multilabel": "single texts with several labels",
    "nli": "pairs with more than two classes",
    "paraphrase": "pairs with two classes",
    "qa": "answers to rank",
    "regression": "single texts with a score",
    "pair_regression": "pairs with a score",
    "text": "unlabelled text",
}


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
    limit: ClassVar[str] = ""  # Why the other tasks are out of reach
    reads_vectors: ClassVar[bool] = False  # Whether --data.vectors means anything to it
    baseline: ClassVar[bool] = False
    by_gradient: ClassVar[bool] = True  # False: `initialize` does all the fitting.
    zero_options: ClassVar[tuple[str, ...]] = ()  # Whole-number options that may be 0
    own_features = False  # True: `forward` adds what `feature_layer` gives. Otherwise that is added to its result.

    schema: Schema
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
        self.plateau: tuple[float, int] = (-math.inf, 0)  # The best validation score, and times it was not beaten
        self._scored: list[Evaluation] = []
        self._losses = Losses()
        self._total_steps = math.inf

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

    def explained_label(self, batch: Batch) -> int:
        """The output that the views of a one-row batch are about: the label that is given, or else the highest."""
        if isinstance(self.task, Classification):  # A rare class need not be the likeliest.
            return int(self.task.decoder.class_ids(self.scores(batch).detach().cpu().numpy())[0])
        return int(self(batch).argmax())

    def outside_resources(self) -> list[str]:
        """What it started from, then any teacher and what that started from."""
        return list(dict.fromkeys([*self.pretrained(), *self.schema.taught_by]))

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

    def with_features(self, logits: Tensor, batch: Batch) -> Tensor:
        """`self(batch)` does this itself. A `loss` that computes its logits another way must call it."""
        if self.feature_layer is None or batch.features is None:
            return logits
        return self.feature_layer.join(logits, batch.features)

    # Building

    @property
    def negatives(self) -> Negatives | None:
        """What the DataModule must draw for a pairwise loss, if that is the loss."""
        if self.schema.task != "qa" or self.options.ranking_loss != "pairwise":
            return None
        return Negatives(self.options.negatives, self.options.negative_source)

    @property
    def data_needs(self) -> DataNeeds:
        if not self.built:
            return DataNeeds(self.home_task, self.reads_vectors)
        return DataNeeds(self.home_task, self.reads_vectors, self.schema, self.negatives, self.seed)

    @property
    def piece_limits(self) -> tuple[float, float]:
        """The most tokens, and padded cells, of the pairs that are trained on at once."""
        word_by_word = "classification" not in self.tasks
        return (2**16, MOST_CELLS) if word_by_word else (2**18, math.inf)

    def build_task(self) -> Task:
        if self.schema.task == "regression":
            if self.options.class_weights is not None:
                raise UserError("Regression has no classes for --model.class_weights. Use --data.weight_column.")
            return Regression(self.schema)
        kind = MultiLabel if self.schema.multilabel else Classification
        task = kind(self.schema, self.options.class_weights, self.options.label_smoothing)
        if isinstance(task, MultiLabel) and self.options.label_prior:
            task.start_from_base_rates(self.schema)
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
        self.word_input.locate(data)
        self._assemble(self.gather(data))
        try:
            # After the layers have accepted every option, since it may take long, and before `initialize` runs them.
            saved_seconds = self.word_input.load(self)
            self.initialize(data)
            start_features(self, data.split("train"))
        except BaseException:
            self.built = False  # Or a second attempt would train from weights that were never set.
            raise
        self.build_seconds = time.perf_counter() - started + saved_seconds

    def restore(self, saved: dict[str, Any]) -> None:
        """Make the layers that a checkpoint's weights fit, unless these are they."""
        saved = upgraded_model(saved)
        schema = Schema.from_plain(saved["schema"])
        self.word_input.restore(saved)
        self.seed, self.build_seconds = saved["seed"], saved["build_seconds"]
        if not (self.built and self.schema.matches(schema)):
            self.schema = schema
            self._assemble(saved["assets"])

    def _assemble(self, assets: dict[str, Any]) -> None:
        # A checkpoint takes tensors but no arrays, and `load_from_checkpoint` may have put them on a GPU.
        self.assets = apply_to_collection(assets, (np.ndarray, Tensor), lambda array: torch.as_tensor(array).cpu())
        self.task = self.build_task()
        self.build_layers()
        if self.schema.features:
            self.feature_layer = FeatureLayer(self.schema.features, self.task.outputs).requires_grad_(self.by_gradient)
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
                self.cpu().build(data)  # It has also set `self.device`, and moves the layers only later.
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
        } | self.word_input.saved()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.restore(checkpoint[CHECKPOINT_KEY])
        self.plateau = tuple(checkpoint[CHECKPOINT_KEY]["plateau"])

    # Training

    @property
    def train_loss(self) -> float | None:
        """The mean loss of this epoch so far, on this rank."""
        return self._losses.mean(self.global_step)

    def configure_optimizers(self) -> Any:
        if self.options.schedule in ("linear", "cosine") or 0 < self.options.warmup < 1:
            self._total_steps = self.trainer.estimated_stepping_batches
            if not 0 <= self._total_steps < math.inf:
                raise UserError("This --model.schedule or --model.warmup needs an end: set --trainer.max_epochs.")
        # NCCL is not known to take sparse gradients; the optimiser treats dense ones the same way.
        sparse = self.device.type == "cpu" and self.trainer.world_size == 1
        stated = self.options.lr if self.options.embedding_lr is None else self.options.embedding_lr
        table_lr = self.auto_table_lr() if stated == "auto" else stated
        return build_optimizer(self, self.options, table_lr, sparse, self.own_rates())

    def on_train_epoch_start(self) -> None:
        self._losses = Losses()
        if isinstance(self.task, CalibratedTask):
            self.task.calibration = None  # It was fitted to the weights as they were.
        # Each epoch has its own random stream, so only a run that stops within one needs `epoch_state`.
        stream = np.random.SeedSequence([self.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(stream.generate_state(1)[0]))
        if cast(Any, self.trainer).overfit_batches and isinstance(loader := self.trainer.train_dataloader, TrainLoader):
            loader.epoch = lambda: 0
        for optimizer in self.trainer.optimizers:
            self._set_rates(optimizer, self.global_step, self.current_epoch)

    def epoch_state(self) -> dict[str, Tensor]:
        """What this rank has changed since the epoch began, apart from the weights."""
        self._losses.settle(self.global_step)
        state = {"losses": torch.tensor(self._losses.read, dtype=torch.float64), "cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            state[self.device.type] = torch.get_device_module(self.device).get_rng_state(self.device)
        return state

    def load_epoch_state(self, state: dict[str, Tensor]) -> None:
        self._losses.read = state["losses"].tolist()
        torch.set_rng_state(state["cpu"])
        if self.device.type != "cpu" and self.device.type in state:
            torch.get_device_module(self.device).set_rng_state(state[self.device.type], self.device)

    def training_step(self, batch: Batch, batch_idx: int) -> Any:
        if batch.contests is not None and self.options.hardest_negative:
            batch = self._hardest(batch)
        loss = self._loss_in_pieces(batch)
        self._losses.waiting.append(loss.detach())
        # Reading a loss waits for the GPU, and logging costs more than a small step: do both rarely.
        if (self.global_step + 1) % (getattr(self.trainer, "log_every_n_steps", 0) or 50) == 0:
            self.log("train_loss", self._losses.settle(self.global_step), batch_size=len(batch))
        return self.word_input.penalised(loss, self)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning's own clipping raises on sparse gradients.
        if gradient_clip_val:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            clip_gradients(weights, gradient_clip_val, "value" if gradient_clip_algorithm == "value" else "norm")

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        self._set_rates(optimizer, self.global_step, epoch)
        optimizer.step(closure=optimizer_closure)
        with torch.no_grad():
            self.after_update()
        # LearningRateMonitor reads a step's rate before the step.
        self._set_rates(optimizer, self.global_step + 1, epoch + self.trainer.is_last_batch)

    def _set_rates(self, optimizer: Any, step: int, epoch: int) -> None:
        if self.trainer.lr_scheduler_configs:  # Such as the one that Lightning's lr_find puts in
            return
        options = self.options
        decayed = options.plateau_decay ** self.plateau[1]
        factor = lr_factor(
            options.schedule, step=step, steps=self._total_steps, warmup=options.warmup, epoch=epoch, decayed=decayed
        )
        scale_rates(optimizer, factor)

    def on_train_epoch_end(self) -> None:
        self._losses.settle(self.global_step)

    def _loss_in_pieces(self, batch: Batch) -> Tensor:
        pieces = cut(batch, *self.piece_limits)
        if len(pieces) == 1:
            return self.loss(batch)
        scaler = getattr(self._trainer and self.trainer.precision_plugin, "scaler", None)
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return joint_loss(self.loss, self.task, pieces, weights, scaler.get_scale() if scaler else 1.0)

    def _hardest(self, batch: Batch) -> Batch:
        assert isinstance(self.task, Ranking)
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        with torch.no_grad():
            scores = torch.cat([self.scores(piece) for piece in cut(batch, *self.piece_limits, contests=False)])
        torch.clear_autocast_cache()  # Or the real pass would reuse its gradient-free copies of the weights.
        for module, mode in modes:
            module.training = mode
        return self.task.hardest(scores, batch)

    # Scoring. Metrics are computed once per split.

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._scored.append(self._score(batch))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._scored.append(self._score(batch))

    def predict_step(self, batch: Batch, batch_idx: int) -> list[dict[str, Any]]:
        """The records of `lt-run predict`, each with its `row` in the split."""
        records = zip(batch.rows.tolist(), records_of(self, batch, self._score(batch).scores))
        return [{"row": row} | record for row, record in records if row >= 0]  # Others only fill an idle rank's batch.

    def on_validation_epoch_end(self) -> None:
        metrics = self._evaluate("val")
        if self._tunes:
            name = self.task.metric_names[0]
            score, (best, misses) = -metrics[name] if name in LOWER_IS_BETTER else metrics[name], self.plateau
            self.plateau = (score, misses) if score > best else (best, misses + 1)
            assert self.evaluation is not None
            self.val_loss = split_loss(self.evaluation, self.schema.task == "qa")
            # The names that callbacks are usually told to monitor
            losses = {"val_loss": self.val_loss, "train_loss": self.train_loss}
            known = {name: loss for name, loss in losses.items() if loss is not None}
            self.log_dict(known, logger=False, sync_dist=True)

    def on_test_epoch_end(self) -> None:
        self._evaluate("test")

    @property
    def _tunes(self) -> bool:
        """Whether this is one of training's own validations, which may change the model."""
        return self.trainer.state.fn == "fit" and not self.trainer.sanity_checking

    def _score(self, batch: Batch) -> Evaluation:
        score = self.tuning_scores if self._tunes else self.scores
        with full_precision(self.device, keep_autocast=self.mixed_precision_evaluation):
            return Evaluation.of(batch, score(batch))

    def _evaluate(self, split: str) -> dict[str, float]:
        parts, self._scored = self._scored, []
        self.evaluation = evaluation = from_all_ranks(parts, self.trainer.world_size)
        require_finite(evaluation.scores, f"output on the {split} split", self.global_step)
        if self._tunes:
            self.task.tune(evaluation)
        evaluation.metrics = self.task.metrics(evaluation)
        # Every rank holds the same values, so the maximum is just that value.
        logged = {f"{split}_{name}": value for name, value in evaluation.metrics.items()}
        self.log_dict(logged, sync_dist=True, reduce_fx="max")
        return evaluation.metrics
