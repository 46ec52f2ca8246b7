"""Synthetic requests of four kinds, and quick runs trained on them."""

import csv
import json
from random import Random

import lightning_text

TOPICS = {
    "bank": ["balance", "transfer", "loan", "savings", "deposit", "interest"],
    "food": ["pizza", "recipe", "dinner", "noodles", "bake", "soup"],
    "music": ["song", "album", "playlist", "volume", "jazz", "singer"],
    "travel": ["flight", "hotel", "visa", "luggage", "airport", "train"],
}
FILLERS = ["please", "my", "the", "can", "you", "help", "with", "today", "about", "i", "need", "a", "now", "some"]
OFF_TOPIC = ["who painted this ceiling", "explain photosynthesis", "how tall are giraffes", "天气怎么样", ""]


def request(rng, *topics):
    words = rng.sample(FILLERS, rng.randint(4, 7)) + [word for topic in topics for word in rng.sample(TOPICS[topic], 2)]
    return " ".join(rng.sample(words, len(words)))


def requests(rows, ambiguous=0.25, seed=0):
    """(text, label). An ambiguous request has the words of two topics, so that any model gets half of those wrong."""
    rng = Random(seed)
    drawn = (rng.sample(list(TOPICS), 1 + (rng.random() < ambiguous)) for _ in range(rows))
    return [(request(rng, *topics), topics[0]) for topics in drawn]


def tagged(rows):
    """(text, labels). A request with the words of `bank` has that label only half the time."""
    rng = Random(0)
    drawn = (rng.sample(list(TOPICS), rng.randint(1, 2)) for _ in range(rows))
    return [
        (request(rng, *topics), json.dumps([each for each in topics if each != "bank" or rng.random() < 0.5]))
        for topics in drawn
    ]


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def trained(folder, rows, model="fasttext", header=("text", "label"), **options):
    """A run in `folder`/run, of the rows in `folder`/data.csv."""
    settings = {"wandb": False, "trainer.enable_progress_bar": False, "trainer.max_epochs": 3}
    settings |= {"data.val_fraction": 0.3, "data.test_fraction": 0.3}
    if model == "fasttext":  # Not the shipped recipe, whose changes should not move these tests' figures
        model = lightning_text.FastText
        settings |= {"model.optimizer": "adagrad", "model.lr": 0.1, "model.ngrams": 1, "data.batch_size": 128}
    data = write_csv(folder / "data.csv", rows, header)
    return lightning_text.fit(model, data, options=settings | options, run_dir=folder / "run")
