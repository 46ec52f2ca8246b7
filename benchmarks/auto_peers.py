"""Trains one of `lt-run auto`'s peers within a time budget. Runs in that peer's own environment, without this package.

Usage: auto_peers.py fasttext|model2vec|setfit ROWS.json SECONDS SEED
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
