"""Trains one of `lt-run auto`'s peers within a time budget. Runs in that peer's own environment, without this package.

Usage: auto_peers.py fasttext|model2vec|setfit|autointent ROWS.json SECONDS SEED
ROWS.json has `train`, `val` and `test` lists of [text, label], and the `encoder` to start from.
"""

import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Predict = Callable[[list[str]], list[str]]
_TIMED_TEXTS = 100
_LARGEST_ENCODER = "sentence-transformers/all-mpnet-base-v2"  # Of those in the portfolio of `lt-run auto`


def train_fasttext(data: dict[str, Any], seconds: int, seed: int) -> Predict:
    """Its autotune, on text that is lower-cased and split at punctuation as its tutorial does."""
    import fasttext

    def tidy(text: str) -> str:
        return " ".join(re.sub(r"([.!?,'/()\":;])", r" \1 ", text.lower()).split())

    with tempfile.TemporaryDirectory() as folder:
        files = {split: Path(folder, f"{split}.txt") for split in ("train", "val")}
        for split, file in files.items():
            file.write_text("".join(f"__label__{label} {tidy(text)}\n" for text, label in data[split]), "utf-8")
        search = {"autotuneValidationFile": str(files["val"]), "autotuneDuration": seconds, "seed": seed}
        model = fasttext.train_supervised(str(files["train"]), thread=os.cpu_count(), verbose=0, **search)
    return lambda texts: [best.removeprefix("__label__") for (best,) in model.predict(list(map(tidy, texts)))[0]]


def train_model2vec(data: dict[str, Any], seconds: int, seed: int) -> Predict:
    """Static vectors distilled from the encoder, then its own classifier, which stops early on validation."""
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    classifier = StaticModelForClassification.from_static_model(model=distill(data["encoder"]))
    (texts, labels), (val_texts, val_labels) = (map(list, zip(*data[split])) for split in ("train", "val"))
    classifier.fit(texts, labels, X_val=val_texts, y_val=val_labels, device="cpu", random_seed=seed)
    pipeline = classifier.to_pipeline()
    return lambda texts: list(map(str, pipeline.predict(texts, use_multiprocessing=False)))


def train_setfit(data: dict[str, Any], seconds: int, seed: int) -> Predict:
    """Contrastive steps for most of the budget, then its logistic head. It trains on the validation rows too."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    rows = Dataset.from_dict(dict(zip(("text", "label"), map(list, zip(*data["train"], *data["val"])))))

    def trained(steps: int) -> tuple[Any, float]:
        model, started = SetFitModel.from_pretrained(data["encoder"]), time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
            arguments = TrainingArguments(folder, max_steps=steps, num_iterations=20, seed=seed, **quiet)
            Trainer(model, arguments, rows).train()
        return model, time.perf_counter() - started

    (_, short), (_, long) = trained(5), trained(45)  # Only to learn how many steps fit, and so not counted
    model, _ = trained(int((0.9 * seconds - short) / ((long - short) / 40)))
    return lambda texts: list(map(str, model.predict(texts, show_progress_bar=False)))


def train_autointent(data: dict[str, Any], seconds: int, seed: int) -> Predict:
    """Its classic-light preset, refitted on all rows. The preset's own encoder is too slow for ten minutes on a CPU."""
    from autointent import Dataset, Pipeline
    from autointent.configs import HPOConfig, LoggingConfig, SentenceTransformerEmbeddingConfig

    names = sorted({label for _, label in data["train"]})
    rows = {
        split: [{"utterance": text, "label": names.index(label)} for text, label in data[ours]]
        for split, ours in (("train", "train"), ("validation", "val"))
    }
    if len({row["label"] for row in rows["validation"]}) < len(names):  # It refuses such a split, so it makes its own.
        rows["train"] += rows.pop("validation")
    pipeline = Pipeline.from_preset("classic-light", seed + 1)  # It refuses seed 0.
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=_LARGEST_ENCODER, device="cpu"))
    pipeline.set_config(HPOConfig(**pipeline.hpo_config.model_dump() | {"timeout": 0.7 * seconds}))
    with tempfile.TemporaryDirectory() as folder:
        pipeline.set_config(LoggingConfig(project_dir=folder))
        pipeline.fit(Dataset.from_dict(rows), refit_after=True)
    return lambda texts: ["" if label is None else names[label] for label in pipeline.predict(texts)]


def main(peer: str, rows: str, seconds: str, seed: str) -> None:
    data, started = json.loads(Path(rows).read_bytes()), time.perf_counter()
    predict = globals()[f"train_{peer}"](data, int(seconds), int(seed))
    spent, (texts, labels) = time.perf_counter() - started, map(list, zip(*data["test"]))
    accuracy = statistics.fmean(guess == label for guess, label in zip(predict(texts), labels, strict=True))
    times = []
    for text in texts[:_TIMED_TEXTS]:
        started = time.perf_counter()
        predict([text])
        times.append(time.perf_counter() - started)
    print(json.dumps({"test": accuracy, "seconds": spent, "milliseconds": 1000 * statistics.median(times)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
