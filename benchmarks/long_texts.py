"""Compare reading long texts whole with cutting them, into benchmarks/results/long_texts.json.

The synthetic set hides one deciding sentence among 1,000 words of random sentences from bbc. The real sets are sampled,
so that all of this takes about a quarter of an hour on one core.
"""

import argparse
import csv
import json
import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import lightning_text
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.store.files import write_json
from lightning_text.text.sentences import split_sentences

RESULTS = Path(__file__).parent / "results" / "long_texts.json"
QUIET = {"wandb": False, "trainer.enable_progress_bar": False}
WORDS, VALIDATION_ROWS, TEST_ROWS = 1000, 24, 40  # The test rows are for each place.
PLACES = {"start": 0.0, "middle": 0.5, "end": 1.0}
# Training rows, and the options that give so few of them enough steps, or keep their steps affordable
SYNTHETIC = {
    "frozen_encoder": (160, {"data.min_batches": 30}),
    "bert_small": (160, {"data.batch_size": 4, "trainer.max_epochs": 2}),
    "piece_cnn": (800, {"data.batch_size": 16, "data.min_batches": 1}),
}
SAMPLE = {"data.max_train_rows": 400, "data.max_held_out_rows": 400, "data.val_fraction": 0}
REAL = {
    ("frozen_encoder", "imdb"): {"data.min_batches": 30},
    ("frozen_encoder", "20newsgroups"): {"data.min_batches": 30},
    ("frozen_encoder", "bbc"): {"data.min_batches": 30},
    ("bert_small", "imdb"): {"data.batch_size": 16, "trainer.max_epochs": 2},
}
OPENINGS = [
    "Please note that",
    "By the way,",
    "I should add that",
    "Unfortunately",
    "As I said on the phone,",
    "Since Monday",
    "Once again",
]
PROBLEMS = {
    "billing": [
        "my card was charged twice",
        "the invoice shows the wrong amount",
        "an extra fee appeared on my bill",
        "the refund has not reached my bank",
        "you took a payment that I never approved",
        "the price on the receipt is too high",
    ],
    "delivery": [
        "the parcel has not arrived",
        "the courier left my package at the wrong address",
        "my shipment is stuck at the depot",
        "the tracking number shows no progress",
        "the driver missed the delivery slot",
        "my order was lost in the post",
    ],
    "account": [
        "I cannot log in",
        "my password is rejected",
        "my account has been locked",
        "the sign-in code never comes",
        "someone changed my username",
        "the reset link for my login has expired",
    ],
    "repair": [
        "the battery does not charge",
        "the screen of the device is cracked",
        "the motor overheats and stops",
        "the power button is broken",
        "the machine leaks water",
        "the charger gives off sparks",
    ],
}
ENDINGS = [
    "and I need help.",
    "so please look into it.",
    "which is a real nuisance.",
    "and nobody has replied.",
    "for the second time.",
]


def documents(split: str, places: list[float]) -> list[tuple[str, str]]:
    """A text and its label for each place, from 0 to 1. Each split has its own filler, from that split of bbc."""
    rng, articles = random.Random(f"{split} {places[0]}"), load_corpus(Source("bbc")).splits[split]["text"].to_pylist()
    sentences = (sentence.strip() for article in articles for sentence in split_sentences(article))
    filler, rows = [each for each in sentences if 5 < len(each.split()) < 40 and each.endswith(".")], []
    for row, place in enumerate(places):
        label, text, words = list(PROBLEMS)[row % len(PROBLEMS)], [], 0
        while words < WORDS:
            text.append(rng.choice(filler))
            words += len(text[-1].split())
        text.insert(round(place * len(text)), " ".join(map(rng.choice, (OPENINGS, PROBLEMS[label], ENDINGS))))
        rows.append((" ".join(text), label))
    return rows


def synthetic(recipe: str, long_texts: str, scratch: Path) -> dict[str, Any]:
    """Test accuracy by the place of the deciding sentence. In training it may be anywhere."""
    (rows, options), rng = SYNTHETIC[recipe], random.Random(0)
    for split, count in (("train", rows), ("val", VALIDATION_ROWS)):
        with (scratch / f"{split}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *documents(split, [rng.random() for _ in range(count)])])
    data = {"data.dataset": str(scratch), "data.test_fraction": 0, "test": False}
    with tempfile.TemporaryDirectory() as folder:
        model, found = lightning_text.load(train(recipe, long_texts, Path(folder), options | data)), {}
    for name, place in PLACES.items():
        texts, labels = zip(*documents("test", [place] * TEST_ROWS))
        found[name] = fmean(given == label for given, label in zip(model.predict(texts), labels))
    return {"train_rows": rows, "test_rows": TEST_ROWS} | found


def real(recipe: str, dataset: str, long_texts: str, scratch: Path) -> dict[str, Any]:
    result = train(recipe, long_texts, scratch, SAMPLE | REAL[recipe, dataset] | {"data.dataset": dataset}).result
    return {"accuracy": result["test"]["accuracy"], "rows": result["rows"], "truncated": result["truncated"]}


def train(recipe: str, long_texts: str, folder: Path, options: dict[str, Any]) -> Any:
    chosen = {"model.long_texts": long_texts, "seed_everything": 0}
    return lightning_text.fit(recipe, options=QUIET | options | chosen, run_dir=folder / "run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="measure only the cases whose name has this text")
    only, results = parser.parse_args().only, json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    for recipe, dataset in [*((recipe, "synthetic") for recipe in SYNTHETIC), *REAL]:
        for how in ("whole", "cut"):
            if only in (name := f"{dataset} {recipe} {how}"):
                with tempfile.TemporaryDirectory() as folder:
                    scratch = Path(folder)
                    found = real(recipe, dataset, how, scratch) if dataset != "synthetic" else None
                    results[name] = found or synthetic(recipe, how, scratch)
                print(name, results[name], flush=True)
                write_json(RESULTS, results)


if __name__ == "__main__":
    main()
