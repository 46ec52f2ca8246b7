"""Test accuracy on CLINC150 from label names, one row for each label, rounds of `suggest`, and random rows.

    python -m benchmarks.few_labels

The 15,000 training texts are the unlabelled text, and their published labels stand in for a person's answers.
"""

import csv
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import lightning_text
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.models.support.few_labels import cached_vectors

ROUNDS, EACH_ROUND, RANDOM_ROWS, DRAWS, SEED = 5, 150, 1500, 5, 0


def write(path: Path, rows: list[dict[str, str]]) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def measure(folder: Path) -> None:
    corpus = load_corpus(Source("clinc"))
    train, test = (
        [{"text": row["text"], "label": corpus.labels[row["label"]]} for row in corpus.splits[name].to_pylist()]
        for name in ("train", "test")
    )
    random.Random(SEED).shuffle(train)
    truth = {row["text"]: row["label"] for row in train}
    pool = write(folder / "pool.csv", [{"text": text} for text in truth])
    labels = write(folder / "labels.csv", [{"label": label} for label in corpus.labels])
    # Every labelled row is trained on.
    options = {"data.labels": str(labels), "unlabelled": str(pool), "data.val_fraction": 0, "data.test_fraction": 0}

    def fit(name: str, data: Path | None) -> lightning_text.Run:
        return lightning_text.fit("frozen_encoder", data, options=options | {"wandb": False}, run_dir=folder / name)

    def report(name: str, run: lightning_text.Run) -> None:
        model = lightning_text.load(run).model  # Every run has the same encoder, so test is embedded once.
        predicted = model.logits(torch.from_numpy(cached_vectors(model, [row["text"] for row in test]))).argmax(1)
        accuracy = np.mean([model.schema.labels[label] == row["label"] for label, row in zip(predicted, test)])
        print(json.dumps({"labelled": name, "test_accuracy": round(float(accuracy), 4)}), flush=True)

    report("none", run := fit("names", None))
    for draw in range(DRAWS):  # Which row a label gets matters a good deal.
        one_each = list({row["label"]: row for row in train[: len(train) - 2000 * draw]}.values())
        report(f"one row for each label, draw {draw}", fit(f"one{draw}", write(folder / f"one{draw}.csv", one_each)))
    for number in range(1, ROUNDS + 1):
        path = lightning_text.suggest(run, pool, folder / f"rounds/round{number}.csv", count=EACH_ROUND)
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row | {"label": truth[row["text"].removeprefix("'")]} for row in csv.DictReader(file)]
        run = fit(f"round{number}", write(path, rows).parent)
    report(f"{ROUNDS * EACH_ROUND} suggested rows", run)
    report(f"{RANDOM_ROWS} random rows", fit("random", write(folder / "random.csv", train[:RANDOM_ROWS])))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        measure(Path(scratch))
