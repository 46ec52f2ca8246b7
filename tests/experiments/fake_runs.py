"""Synthetic run folders, scored by scikit-learn, so that leaderboards can be tested without training."""

import json
import zlib

import numpy as np
import yaml
from sklearn import metrics

from lightning_text.tasks.ranking_metrics import ranking_metrics

LABELS = ("a", "b", "c")


def make_run(root, model, seed=0, skill=0.8, *, dataset="toy", kind="single", rows=300, labels=LABELS, **changes):
    """`skill` is about the accuracy. `changes` go into result.json, but for `options`, `data`, `trainer` and `note`."""
    options, data, trainer = (changes.pop(name, {}) for name in ("options", "data", "trainer"))
    note, stem = changes.pop("note", None), changes.pop("folder", None)
    folder = root / (stem or f"run-{len(list(root.glob('run-*'))):03d}")
    folder.mkdir(parents=True)
    content = zlib.crc32(f"{dataset}{data.get('fold')}".encode())
    shared = np.random.default_rng(content)
    own = np.random.default_rng(zlib.crc32(f"{model}{seed}{options}".encode()))
    records, test, report = {"single": _single, "multi": _multi, "qa": _qa}[kind](shared, own, skill, rows, labels)
    config = {
        "seed_everything": seed,
        "model": {"class_path": f"lightning_text.models.{model}", "init_args": {"lr": 0.001} | options},
        "data": {"dataset": dataset, "val_fraction": 0.1} | data,
        "trainer": {"max_epochs": 5} | trainer,
        "wandb": False,
    }
    result = {
        "format": 1,
        "model": model,
        "baseline": model in ("majority", "tfidf"),
        "dataset": dataset,
        "task": "qa" if kind == "qa" else "classification",
        "multilabel": kind == "multi",
        "labels": list(labels),
        "seed": seed,
        "rows": {"train": 1000, "val": 100, "test": rows},
        "scored_rows": {"val": 100, "test": rows},
        "monitor": next(iter(test)),
        "val": dict.fromkeys(test, skill),
        "test": test,
        "report": {"test": report},
        "train_seconds": 10.0,
        "predict_rows_per_s": 5000.0,
        "parameters": 12345,
        "pretrained": [],
        "partial": [],
        "protocol": "official splits",
        "data_fingerprint": f"{content:08x}",
        "precision": "32-true",
        "hardware": {"cpu": "a CPU", "threads": 2, "gpu": None},
    } | changes
    curve = [f"{step},{skill * (1 - 0.5**step)}" for step in range(1, 6)]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "metrics.csv").write_text("\n".join([f"step,val_{next(iter(test))}", *curve]))
    (folder / "predictions.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "result.json").write_text(json.dumps(result))
    if note:
        (folder / "suite.json").write_text(json.dumps(note))
    return folder


def make_seeds(root, model, skill, seeds=3, **changes):
    return [make_run(root, model, seed, skill, **changes) for seed in range(seeds)]


def _single(shared, own, skill, rows, labels):
    truth = shared.integers(len(labels), size=rows)
    guess = np.where(own.random(rows) < skill, truth, (truth + own.integers(1, len(labels), rows)) % len(labels))
    test = {"accuracy": metrics.accuracy_score(truth, guess)}
    if len(labels) == 2:
        test["f1"] = metrics.f1_score(truth, guess)
    test |= {f"{mean}_f1": metrics.f1_score(truth, guess, average=mean) for mean in ("macro", "micro")}
    records = [{"target": labels[t], "label": labels[g]} for t, g in zip(truth, guess)]
    return records, test, {"confusion": metrics.confusion_matrix(truth, guess, labels=range(len(labels))).tolist()}


def _multi(shared, own, skill, rows, labels):
    truth = shared.random((rows, len(labels))) < 0.3
    guess = truth ^ (own.random(truth.shape) > skill)
    truth[:, -1] = guess[:, -1] = False  # A label that never occurs still counts towards macro-F1.
    test = {f"{m}_f1": metrics.f1_score(truth, guess, average=m, zero_division=0) for m in ("micro", "macro")}
    test["accuracy"] = metrics.accuracy_score(truth, guess)
    names = np.array(list(labels))
    records = [{"target": names[t].tolist(), "labels": names[g].tolist()} for t, g in zip(truth, guess)]
    columns = zip(*(c.tolist() for c in metrics.precision_recall_fscore_support(truth, guess, zero_division=0)))
    classes = {name: dict(zip(("precision", "recall", "f1", "support"), row)) for name, row in zip(labels, columns)}
    return records, test, {"classes": classes}


def _qa(shared, own, skill, rows, labels):
    groups, truth = np.arange(rows) // 5, (np.arange(rows) % 5 == 0).astype(int)
    scores = truth * 2 * skill + own.normal(size=rows)
    records = [{"group": int(g), "target": int(t), "score": s} for g, t, s in zip(groups, truth, scores.tolist())]
    return records, ranking_metrics(scores, truth, groups), {}
