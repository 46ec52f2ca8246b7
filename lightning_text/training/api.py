"""`lightning_text.fit`: a model's name and some data in, a run out."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from lightning_text import training
from lightning_text.config.run_config import Layer, RunConfig, StrPath
from lightning_text.data.frames import dataset_name
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.store.files import shipped
from lightning_text.store.run import Run


def fit(
    model: StrPath | type[Model],
    data: Any = None,
    *,
    options: Mapping[str, Any] | None = None,
    run_dir: StrPath | None = None,
    callbacks: Sequence[pl.Callback] = (),
) -> Run:
    """Train as `lt-run fit` does.

    Args:
        model: The name of a shipped config, such as textcnn; a config file; or a model class.
        data: A DataFrame, a `datasets.Dataset`, a dict of those by split, or anything that `--data.dataset` takes.
        options: The command's options without their dashes, such as {"trainer.max_epochs": 3}.
        run_dir: The new run folder. Default: runs/<model>-<dataset>-<time>.
        callbacks: Lightning callbacks.
    """
    settings = dict(options or {})
    if data is not None:
        settings["data.dataset"] = dataset_name(data)
    resume, init_from, trust = (settings.pop(key, None) for key in ("ckpt_path", "init_from", "trust"))
    return training.fit(RunConfig([_recipe(model), settings], run_dir, resume, init_from, trust is True), callbacks)


def _recipe(model: Any) -> Layer:
    if isinstance(model, type) and issubclass(model, Model):
        if "<locals>" in model.__qualname__:
            raise UserError(f"Define {model.__name__} at the top of a module, so that its runs can be opened again.")
        return {"model": {"class_path": f"{model.__module__}.{model.__qualname__}"}}
    if not isinstance(model, str | os.PathLike):
        raise UserError("Give a model's name, config file or class. A model object trains with Lightning's Trainer.")
    if Path(model).suffix:
        return model
    try:
        return shipped(f"configs/{model}.yaml")
    except UserError:
        names = sorted(path.stem for path in shipped("configs/han.yaml").parent.glob("*.yaml"))
        raise UserError(f"There is no model '{model}'. The models are: {', '.join(names)}.") from None
