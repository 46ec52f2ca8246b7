"""A synthetic help centre. A question names its article's two topics, by words that the article does not use."""

import csv
import random
from itertools import combinations

from tests.support import WORDS

ASKED, WRITTEN, FILLERS = WORDS[:8], WORDS[8:16], WORDS[16:]
TOPICS = list(combinations(range(8), 2))
ARTICLES = [f"{WRITTEN[a]} {WRITTEN[b]} {FILLERS[number]}" for number, (a, b) in enumerate(TOPICS)]
OPTIONS = {"wandb": False, "trainer.enable_progress_bar": False, "trainer.precision": "32-true", "data.max_length": 40}


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return str(path)


def pairs():
    """One question in three also has its article's own word, which BM25 can find."""
    rng, rows = random.Random(0), []
    for number, (a, b) in enumerate(TOPICS):
        for turn, filler in enumerate(rng.sample(ASKED + WORDS[-4:], 9)):
            extra = [FILLERS[number]] if turn % 3 == 0 else rng.sample(WORDS[-4:], 2)
            words = [ASKED[a], ASKED[b], *extra, *([filler] if filler not in ASKED else [])]
            rows.append({"question": " ".join(rng.sample(words, len(words))), "answer": ARTICLES[number]})
    return rows


def write_pairs(folder):
    return write_csv(folder / "pairs.csv", pairs())
