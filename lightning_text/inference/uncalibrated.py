"""Finishing a run that has no probabilities to calibrate: a ranker, a regression or a search."""

import shutil
from pathlib import Path

import numpy as np

from lightning_text.data.modules import TextDataModule
from lightning_text.inference.indexing import index
from lightning_text.inference.predictor import Predictor, find_device
from lightning_text.inference.trained_on import data_options
from lightning_text.models.scoring import in_order
from lightning_text.models.support.loading import load_model, read_checkpoint
from lightning_text.models.support.searching import searched_by
from lightning_text.readers.answers import read_answers
from lightning_text.store.files import write_json
from lightning_text.store.run import read_result
from lightning_text.store.run_files import BEST, CONFIG, METRICS, PREDICTIONS, RESULT, VAL_SCORES
from lightning_text.tasks.base import Evaluation
from lightning_text.training.first_stage import use_first_stage
from lightning_text.training.held_out import score_record
from lightning_text.training.result import write_predictions


def index_own_collection(run: Path, output: Path) -> None:
    """The collection's file keeps its columns. The dataset gives only answers: its questions may be private."""
    data = TextDataModule(**data_options(read_checkpoint(run / BEST)))
    corpus, file, rows = data.corpus, data.options.collection, []
    assert corpus.collection is not None
    column = corpus.columns.get("pair", "answer")
    if file:
        read = read_answers(file, trained_column=column, max_unpacked_gb=data.options.max_unpacked_gb)
        rows = [row.fields | {column: row.text} for row in read]
    index(run, [*rows, *({column: answer} for answer in corpus.collection.to_pylist())], output, text_column=column)


def copy_with_test(run: Path, copy: Path, test: bool, device: str) -> None:
    """Copy a run without what only resuming needs. With `test`, score its test split into the copy."""
    copy.mkdir()
    for name in (BEST, CONFIG, METRICS, VAL_SCORES):
        if (run / name).is_file():
            shutil.copyfile(run / name, copy / name)
    result = read_result(run)
    if test:
        model, checkpoint = load_model(run, True)
        data = TextDataModule(**data_options(checkpoint))
        use_first_stage(data, trust=True)
        data.follow(model.float().to(find_device(device)))
        split = data.split("test")
        assert split.labels is not None
        rows = np.arange(len(split))
        if split.collection is None:
            scores = in_order(model, split, model.scores, data.options.eval_batch_size)
            groups = np.zeros_like(rows) if split.groups is None else split.groups
            scored = Evaluation(rows, scores, split.labels, groups)
        else:
            scored = searched_by(Predictor(model), split)
        write_predictions(copy / PREDICTIONS, model, scored, data.corpus, "test")
        scored.metrics = model.task.metrics(scored)
        record = score_record(model, data.corpus, {"test": scored})
        result["test"] = record["test"]
        result["scored_rows"] |= record["scored_rows"]
        result["without_shared_rows"] |= record["without_shared_rows"]
        result["report"] |= record["report"]
    write_json(copy / RESULT, result)
