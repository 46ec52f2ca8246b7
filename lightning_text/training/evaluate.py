"""`lt-run validate` and `lt-run test`: score a trained model on its own data or on other labelled data."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Literal

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models.base import Model
from lightning_text.training.answering import Share, coverage_and_precision, refusals, without_copies
from lightning_text.training.checkpoints import load_model
from lightning_text.training.command import Command, absolute_if_path, for_other_data
from lightning_text.training.held_out import check_overlap, without_shared_rows
from lightning_text.training.messages import describe_shared
from lightning_text.training.out_of_scope import score_with_out_of_scope, with_label

log = logging.getLogger(__name__)
# These made the run's vocabulary, which the checkpoint now fixes.
_FIXED = (
    *("tokenizer", "tokenizer_version", "lowercase", "max_length"),
    *("min_count", "max_vocabulary", "max_extra_words", "vectors"),
)


def evaluate(name: Literal["validate", "test"], argv: Sequence[str]) -> dict[str, float]:
    """Run the command with these arguments, and return its metrics."""
    typed = Command(name, argv).config
    if not typed.ckpt_path:
        raise UserError(f"Name the run to score: lt-run {name} --ckpt_path RUN")
    if option := next((arg for arg in argv if arg.startswith("--model")), None):
        raise UserError(f"{option.partition('=')[0]} cannot change a trained model. Leave it out of `lt-run {name}`.")
    model, checkpoint = load_model(typed.ckpt_path, typed.trust)
    saved = for_other_data(dict(checkpoint.get("datamodule_hyper_parameters", {})), typed.data.dataset)

    command = Command(name, ["--config", json.dumps({"data": saved}), *argv])
    for key in _FIXED:
        if key in saved and command.config.data[key] != saved[key]:
            raise UserError(f"--data.{key} is fixed by the trained model, at {saved[key]!r}. Leave it out.")
    for key, value in (command.config.model.init_args if command.config.get("model") else {}).items():
        if json.dumps(value) != json.dumps(model.options.get(key)):
            raise UserError(f"model.{key} is fixed by the trained model. `lt-run {name}` needs no --config.")
    model.mixed_precision_evaluation = command.config.trainer.precision is not None
    command.config.trainer.enable_checkpointing = False
    with redirect_stdout(sys.stderr):
        outside = command.config.out_of_scope_label
        _, data = command.build(model, None if outside is None else with_label(model, outside))
        trainer, split = command.new_trainer(), "val" if name == "validate" else "test"
        data.require_split(split)
        own = absolute_if_path(saved.get("dataset"), "dataset")
        check_overlap(model.schema, data.corpus, split, own_dataset=data.options.dataset == own)
        data.leave_out_trained_rows()
        rows = data.split(split)
        if trainer.is_global_zero:
            for note in data.corpus.notes:
                log.info("%s", note)
            if cut := model.count_truncated(rows):
                log.warning("Rows longer than the model reads, and so cut: %s.", f"{cut:,}")
        if outside is None:
            getattr(trainer, name)(model, datamodule=data, verbose=False)
            metrics, shares = _scored(model, data, split)
        else:
            metrics, shares = score_with_out_of_scope(model.to(trainer.strategy.root_device), data, split, outside)
    for key, found in shares.items() if trainer.is_global_zero else ():
        log.info("%s: %s", key, found)
    return metrics | {key: found.value for key, found in shares.items()}


def _scored(model: Model, data: TextDataModule, split: str) -> tuple[dict[str, float], dict[str, Share]]:
    if model.evaluation is None:
        raise UserError("No rows were scored: check --trainer.limit_val_batches and --trainer.limit_test_batches.")
    table, shares = data.corpus.splits[split], {}
    if (refused := refusals(model.eval(), model.evaluation, table)) is not None:
        shares = coverage_and_precision(model.task.decoder, *without_copies(table, model.evaluation, refused))
    describe_shared(without_shared_rows(model, data.corpus, split, model.evaluation))
    return model.evaluation.metrics, shares
