"""What surrounds the training steps: start-up, a run's overhead, preparing data, and growth with size."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pytorch_lightning as pl
import torch

from benchmarks.training import DEVICE, peak_mb
from lightning_text.data import TextDataModule
from lightning_text.data.corpus import SPLITS, Source
from lightning_text.data.sources import load_corpus
from lightning_text.data.split import Split
from lightning_text.layers.embedding import Table
from lightning_text.layers.recurrent import Recurrent
from lightning_text.models.registry import find_model
from lightning_text.ops.ragged import Layout, Ragged
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.training import RunConfig, fit


def start_up(*argv: str) -> dict[str, float]:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("lt-run"), *argv], check=True, capture_output=True)
    return {"seconds": time.perf_counter() - started}


def refusal(option: str) -> dict[str, float]:
    started = time.perf_counter()
    argv = [str(Path(sys.executable).with_name("lt-run")), "fit", "--config=configs/han.yaml", option]
    assert subprocess.run(argv, capture_output=True).returncode == 2
    return {"seconds": time.perf_counter() - started}


def loading_kernels() -> dict[str, float]:
    """What numba and the cached kernels of a recurrence add to the first step of a process."""
    layer, x = Recurrent(64, 64), Ragged(torch.ones(100, 64, requires_grad=True), Layout([100]))
    assert "numba" not in sys.modules
    started = time.perf_counter()
    layer(x.dropout(0.5, True)).values.sum().backward()
    return {"seconds": time.perf_counter() - started}


class _StepClock(pl.Callback):
    seconds = started = 0.0

    def _start(self, *args: Any, **kwargs: Any) -> None:
        self.started = time.perf_counter()

    def _stop(self, *args: Any, **kwargs: Any) -> None:
        self.seconds += time.perf_counter() - self.started

    on_train_batch_start = on_validation_batch_start = on_test_batch_start = _start
    on_train_batch_end = on_validation_batch_end = on_test_batch_end = _stop


def overhead(*more: str) -> dict[str, float]:
    """The share of a 10-epoch TextCNN run on trec that lies outside training and evaluation steps."""
    import wandb  # noqa: F401  Imports are set aside.

    clock, data = _StepClock(), ["--data.dataset=trec", "--data.vectors=spacy_lg"]
    with tempfile.TemporaryDirectory() as folder:
        argv = ["--config=configs/textcnn.yaml", *data, "--trainer.max_epochs=10", "--patience=null", *more]
        started = time.perf_counter()
        fit(RunConfig.typed([*argv, f"--run_dir={folder}"]), [clock])
        total = time.perf_counter() - started
    return {"seconds": total, "outside_steps": 1 - clock.seconds / total}


def prepare(dataset: str, cache: str) -> dict[str, float]:
    """From files to batches that are ready to slice: parse, split, tokenise, count the vocabulary."""
    os.environ["LT_CACHE_DIR"] = cache
    started, own, process = time.perf_counter(), 0, psutil.Process()
    data = TextDataModule(dataset, max_length=2000, min_count=6)
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lambda: sum(len(data.split(name)) for name in SPLITS))
        while not wait([rows], 0.05).done:  # The peak counts mapped files too, which the system drops when it must.
            memory = process.memory_info()
            own = max(own, memory.rss - getattr(memory, "shared", 0))
    seconds = time.perf_counter() - started
    return {"rows": rows.result(), "seconds": seconds, "peak_mb": peak_mb(), "peak_without_files_mb": own / 2**20}


def write_reviews(path: Path, copies: int) -> None:
    """A CSV of imdb's 50,000 reviews, `copies` times over, each made distinct by its number."""
    reviews = pa.concat_tables(load_corpus(Source("imdb")).splits.values()).to_pylist()
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([f"{row['text']} {copy}", row["label"]] for copy in range(copies) for row in reviews)
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(rows)


def long_texts(name: str, length: int) -> dict[str, float]:
    """A forward and backward pass over 32 texts of `length` tokens, made by joining reviews."""
    data = TextDataModule("imdb", max_length=2000, min_count=6)
    model = find_model(name).load()()
    model.build(data)
    model.to(DEVICE)
    for table in model.modules():
        if isinstance(table, Table):
            table.sparse = DEVICE.type == "cpu"  # As in training; a dense gradient would hide the growth.
    reviews = data.corpus.splits["val"]["text"].to_pylist()
    schema = replace(data.schema, tokenizer=Tokenizer(max_length=length))
    texts = [" ".join(reviews[start : start + 30]) for start in range(0, 32 * 30, 30)]
    batch = Split.from_strings(schema, texts).batch(np.arange(32))
    batch.labels = data.split("val").batch(batch.rows).labels
    assert batch.text.sizes.min() == length
    with torch.profiler.profile(profile_memory=True) as profile:  # Also the warm-up
        model.loss(batch.to(DEVICE)).backward()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    held = np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"])
    started = time.perf_counter()
    for _ in range(3):
        model.zero_grad()
        model.loss(batch.select(np.arange(32)).to(DEVICE)).backward()
    return {"seconds": (time.perf_counter() - started) / 3, "tensor_mb": held.max() / 2**20}
