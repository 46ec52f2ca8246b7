"""Training speed: `lt-run fit` against a bare stock-PyTorch loop on the same rows."""

import json
import resource
import sys
import tempfile
import time
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import nn

from benchmarks import stock_pairs, stock_texts
from lightning_text.data import TextDataModule
from lightning_text.data.loaders import ContestLoader, Negatives, Shard, TrainLoader
from lightning_text.models.registry import find_model
from lightning_text.training.fit import fit

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WARM_UP = 2  # The baseline's first steps are not timed. Ours are.


@dataclass(frozen=True)
class Case:
    """Both sides use the model's default (paper) sizes and dropout, 300-wide vectors and Adam."""

    model: str
    dataset: str
    batch_size: int
    stock: Any
    options: dict[str, Any] = field(default_factory=dict)  # Of the DataModule
    vectors: str | None = "spacy_lg"  # Ours starts from these.

    @property
    def name(self) -> str:
        return f"{self.model} on {self.dataset}"

    @property
    def data(self) -> dict[str, Any]:
        return {"dataset": self.dataset, "batch_size": self.batch_size} | self.options


TEXT_CASES = [
    Case("textcnn", "sst2", 50, stock_texts.TextCNN),
    Case("textcnn", "imdb", 50, stock_texts.TextCNN, {"max_length": 400, "min_count": 6}),
    Case("bilstm", "sst2", 64, stock_texts.BiLSTM),
    Case("bigru", "sst2", 64, stock_texts.BiGRU),
    Case("han", "imdb", 64, stock_texts.HAN, {"max_length": 2000, "min_count": 6}),
]
PAIR_CASES = [
    Case("esim", "sick", 32, stock_pairs.ESIM),
    Case("drcn", "sick", 64, stock_pairs.DRCN),
    Case("mwan", "sick", 64, stock_pairs.MwAN),
    Case("abcnn3", "sick", 64, stock_pairs.ABCNN3),
    Case("ap_cnn", "wikiqa", 20, stock_pairs.APCNN, {"max_length": 200}),
]


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def ours(
    case: Case, seconds: int, seed: int, precision: str = "32-true", device: torch.device = DEVICE, wandb: bool = True
) -> dict[str, float]:
    """One epoch of the real command, or its first `seconds`, with batching, logging and W&B on the clock."""
    recipe = {"optimizer": "adam", "lr": 1e-3, "schedule": "constant", "weight_decay": 0, "embedding_dim": 300}
    trainer = {"max_epochs": 1, "max_time": {"seconds": seconds}, "limit_val_batches": 1, "precision": precision}
    config = {
        "model": {"class_path": find_model(case.model).class_path, "init_args": recipe},
        "data": case.data | {"vectors": case.vectors},
        "trainer": trainer | {"accelerator": device.type},
        "wandb": wandb,
        "seed_everything": seed,
    }
    with tempfile.TemporaryDirectory() as folder:
        result = fit(["--config", json.dumps(config), "--test=false", f"--run_dir={folder}"])
    return {"rows_per_s": result["train_rows_per_s"], "peak_mb": peak_mb()}


def stock(
    case: Case, seconds: int, seed: int, improved: bool = False, device: torch.device = DEVICE
) -> dict[str, float]:
    """The bare loop. `improved` adds length buckets, SparseAdam for the word table and fused Adam for the rest."""
    torch.manual_seed(seed)
    data = TextDataModule(**case.data)
    model = case.stock(len(data.schema.vocabulary), len(data.schema.labels)).to(device)
    kind = ContestLoader if data.schema.task == "qa" else TrainLoader
    loader = kind(data.split("train"), case.batch_size, bucket=improved, seed=seed, epoch=int, shard=Shard())
    batches = iter(loader.against(Negatives(50, "question")) if isinstance(loader, ContestLoader) else loader)
    optimizers = _optimizers(model, improved)

    def step(batch: Any) -> float:
        inputs = batch.labels, *model.inputs(batch)
        started = time.perf_counter()
        model.zero_grad()
        loss = model.loss(*(tensor.to(device) for tensor in inputs))
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        assert loss.isfinite()  # Which also waits for a GPU
        return time.perf_counter() - started

    for batch in islice(batches, _WARM_UP):
        step(batch)
    rows, elapsed = 0, 0.0
    for batch in batches:
        rows, elapsed = rows + len(batch), elapsed + step(batch)
        if elapsed > seconds:
            break
    return {"rows_per_s": rows / elapsed, "peak_mb": peak_mb()}


def _optimizers(model: Any, improved: bool) -> list[torch.optim.Optimizer]:
    weights: list[nn.Parameter] = [weight for weight in model.parameters() if weight.requires_grad]
    if not improved:
        return [torch.optim.Adam(weights)]
    table = model.embed.weight
    dense = torch.optim.Adam([weight for weight in weights if weight is not table], fused=True)
    model.embed.sparse = True
    return [dense, torch.optim.SparseAdam([table])] if table.requires_grad else [dense]
