"""Making a model's layers, from data or from a checkpoint, and what a checkpoint must hold for that."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.data.schema import Schema
from lightning_text.errors import UserError
from lightning_text.layers.features import FeatureLayer
from lightning_text.models.support.features import start_features
from lightning_text.store.migrations import FORMAT, upgraded_model
from lightning_text.text.task_kinds import KINDS, trains_on

if TYPE_CHECKING:
    from lightning_text.models.base import Model


def build_from_data(model: "Model", data: TextDataModule) -> None:
    data.follow(model)
    model.schema = schema = data.schema
    if not trains_on(model.tasks, schema.kind):
        raise UserError(
            f"{model.name or type(model).__name__} cannot train on {schema.dataset}, which has "
            f"{KINDS[schema.kind].description}. {model.limit or 'It is made for other tasks.'} "
            "`lt-run list models` shows which model does what."
        )
    model.seed = torch.initial_seed() % 2**32
    data.split("train")  # Tokenising is not part of the model's cost.
    started = time.perf_counter()
    model.word_input.locate(data)
    assemble(model, model.gather(data))
    try:
        # Loading may take long, so it waits until the layers have accepted every option.
        cached_seconds = model.word_input.load(model)
        model.initialize(data)
        start_features(model, data.split("train"))
    except BaseException:
        model.built = False  # Or a second attempt would train from weights that were never set.
        raise
    model.build_seconds = time.perf_counter() - started + cached_seconds


def build_for_trainer(model: "Model") -> None:
    if not model.built:
        data = getattr(model.trainer, "datamodule", None)
        if not isinstance(data, TextDataModule):
            raise UserError("Pass a lightning_text DataModule to the Trainer, or first call model.build(data).")
        with torch.device("cpu"):  # Lightning has made the GPU torch's default device, but the data is on the host.
            model.cpu().build(data)  # It has also set `model.device`, and moves the layers only later.
    model.seed = model.trainer.strategy.broadcast(model.seed)  # Ranks must shuffle alike to shard the batches.


def to_saved(model: "Model") -> dict[str, Any]:
    """The plain data from which `restore` makes the same layers."""
    return {
        "format": FORMAT,
        "class_path": f"{type(model).__module__}.{type(model).__qualname__}",
        "schema": model.schema.to_plain(model.save_extra_vectors),
        "assets": model.assets,
        "seed": model.seed,
        "build_seconds": model.build_seconds,
    } | model.word_input.saved()


def restore(model: "Model", saved: dict[str, Any]) -> None:
    """Make the layers that a checkpoint's weights fit, unless the model has them already."""
    saved = upgraded_model(saved)
    schema = Schema.from_plain(saved["schema"])
    model.word_input.restore(saved)
    model.seed, model.build_seconds = saved["seed"], saved["build_seconds"]
    if not (model.built and model.schema.matches(schema)):
        model.schema = schema
        assemble(model, saved["assets"])


def assemble(model: "Model", assets: dict[str, Any]) -> None:
    # A checkpoint takes tensors but no arrays, and `load_from_checkpoint` may have put them on a GPU.
    model.assets = apply_to_collection(assets, (np.ndarray, Tensor), lambda array: torch.as_tensor(array).cpu())
    model.task = model.build_task()
    model.build_layers()
    if model.schema.features:
        model.feature_layer = FeatureLayer(model.schema.features, model.task.outputs).requires_grad_(model.by_gradient)
    model.built = True


def outside_resources(model: "Model") -> list[str]:
    """What the model started from, then any teacher and what that started from."""
    return list(dict.fromkeys([*model.pretrained(), *model.schema.taught_by]))
