"""Times one predictor on one core, from raw text to its answer. Runs in that predictor's own environment.

Usage: predictors.py lightning_text|transformers|pipeline|fasttext|model2vec MODEL ROWS.json SECONDS
       predictors.py command PROGRAM ARGUMENT...
"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

Rows = list[list[str]]
Predict = Callable[[list[str]], list[Any]]
_UNTRAINED = ("transformers", "pipeline")  # Their last layer is random, which costs the same.
_BATCH = 32


def open_lightning_text(model: str, train: Rows) -> Predict:
    import lightning_text

    predictor = lightning_text.load(model)
    return lambda texts: [record["label"] for record in predictor.records(texts)]


def open_transformers(model: str, train: Rows) -> Predict:
    """A bare loop over batches of similar length."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSequenceClassification.from_pretrained(model)

    @torch.inference_mode()
    def predict(texts: list[str]) -> list[Any]:
        texts = sorted(texts, key=len)
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        inputs = (tokenizer(batch, padding=True, truncation=True, return_tensors="pt") for batch in batches)
        return [row for batch in inputs for row in network(**batch).logits.softmax(1).tolist()]

    return predict


def open_pipeline(model: str, train: Rows) -> Predict:
    from transformers import pipeline

    classify = pipeline("text-classification", model, device="cpu")
    return lambda texts: classify(texts, batch_size=min(_BATCH, len(texts)), top_k=None)


def open_fasttext(model: str, train: Rows) -> Predict:
    """sst2 comes with spaces around its tokens, so the library needs no tokeniser here."""
    import fasttext

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        shuffled = random.Random(0).sample(train, len(train))  # The library learns in the order of the file.
        file.writelines(f"__label__{label} {text.lower()}\n" for text, label in shuffled)
        file.flush()
        trained = fasttext.train_supervised(file.name, dim=10, wordNgrams=2, epoch=5, lr=0.5, thread=1, verbose=0)

    def predict(texts: list[str]) -> list[Any]:
        labels, _ = trained.predict([text.lower() for text in texts], k=-1)
        return [best.removeprefix("__label__") for best, *_ in labels]

    return predict


def open_model2vec(model: str, train: Rows) -> Predict:
    """Its static vectors under logistic regression, which is applied in numpy to spare it scikit-learn's checks."""
    from model2vec import StaticModel
    from sklearn.linear_model import LogisticRegressionCV

    encoder, (texts, labels) = StaticModel.from_pretrained(model), zip(*train)
    head = LogisticRegressionCV(max_iter=1000).fit(encoder.encode(list(texts)), labels)

    def predict(texts: list[str]) -> list[Any]:
        margins = encoder.encode(texts, use_multiprocessing=False) @ head.coef_[0] + head.intercept_[0]
        return head.classes_[(margins > 0).astype(int)].tolist()

    return predict


def timed(predict: Predict, batches: list[list[str]], seconds: float) -> list[tuple[float, list[Any]]]:
    """Each call's seconds for one row, and its answers, until the time is used up."""
    calls, deadline = [], time.perf_counter() + seconds
    for batch in batches:
        started = time.perf_counter()
        answers = predict(batch)
        calls.append(((time.perf_counter() - started) / len(batch), answers))
        assert len(answers) == len(batch)
        if time.perf_counter() > deadline:
            break
    return calls


def measure(kind: str, model: str, rows: str, seconds: str) -> dict[str, float]:
    """No text is seen twice: validation goes one at a time, then the test split and as many training rows at once."""
    with open(rows) as file:  # noqa: PTH123
        splits = json.load(file)
    predict = globals()[f"open_{kind}"](model, splits["train"])
    train, val, test = ([text for text, _ in splits[name]] for name in ("train", "val", "test"))
    predict(train[:_BATCH]), predict(train[:1])
    size = len(test) // 3 if kind in _UNTRAINED else len(test)
    more = [train[start : start + size] for start in range(_BATCH, len(train) - size, size)]
    alone = timed(predict, [[text] for text in val], float(seconds))
    together = timed(predict, [test[:size], *more], float(seconds))
    single, row = (statistics.median(cost for cost, _ in calls) for calls in (alone, together))
    right = [guess == label for guess, (_, label) in zip(together[0][1], splits["test"])]
    accuracy = {} if kind in _UNTRAINED else {"test_accuracy": statistics.fmean(right)}
    return {"single_ms": 1000 * single, "rows_per_s": 1 / row} | accuracy


def command(*argv: str) -> dict[str, float]:
    """From this small process, because a child's peak memory starts at its parent's."""
    started = time.perf_counter()
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        assert process.stdout and "label" in json.loads(process.stdout.readline())
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"first_answer_s": seconds, "peak_mb": peak / 1e6}


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(json.dumps(command(*sys.argv[2:]) if sys.argv[1] == "command" else measure(*sys.argv[1:])))
