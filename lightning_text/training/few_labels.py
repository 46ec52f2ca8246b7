"""`--data.labels` and `--unlabelled` in a training that has no teacher."""

import logging

from lightning_text.config.settings import Settings
from lightning_text.data.modules import TextDataModule
from lightning_text.data.unlabelled import read_unlabelled
from lightning_text.errors import UserError
from lightning_text.models.base import Model

log = logging.getLogger(__name__)


def offer_unlabelled(settings: Settings, model: Model, data: TextDataModule) -> None:
    """Set `data.unlabelled` if this model is to be fitted from the labels' names and any unlabelled text."""
    corpus, path = data.corpus, settings["unlabelled"]
    plain = corpus.task == "classification" and not (corpus.multilabel or settings["data.feature_columns"])
    if model.learns_from_names and plain and not settings["init_from"]:
        if path:
            data.unlabelled = read_unlabelled(path, data)
        elif settings["data.labels"]:
            data.unlabelled = []
    elif path:
        raise UserError(
            "--unlabelled needs --teacher, a trained run to learn from. Only a new frozen_encoder does without one, "
            "on single texts with one label each and no feature columns."
        )
    elif corpus.name_rows == len(corpus.splits["train"]):
        log.warning("This model learns little from names alone. configs/frozen_encoder.yaml is made for that.")
