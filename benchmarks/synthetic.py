"""Stand-ins for what the GPU check would otherwise download: text shaped like the benchmark's, and a small BERT."""

import json
import string
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch


class Shape(NamedTuple):
    rows: int
    words: int  # Distinct ones, at Zipf's frequencies
    lengths: dict[str, int]  # Each text column's mean
    classes: int


# Roughly the real datasets' lengths, with enough rows for a few seconds on a GPU
SHAPES = {
    "sst2": Shape(30_000, 16_000, {"text": 19}, 2),
    "imdb": Shape(5_000, 60_000, {"text": 270}, 2),
    "sick": Shape(10_000, 2_400, {"premise": 10, "hypothesis": 10}, 3),
    "wikiqa": Shape(10_000, 25_000, {"question": 7, "answer": 25}, 2),
}
_SENTENCE, _CANDIDATES, _HELD_OUT = 20, 10, 40


def write_dataset(like: str, folder: Path, most_rows: int | None = None) -> str:
    """Random words and labels: good for timing, and for nothing else."""
    shape, random = SHAPES[like], np.random.default_rng(0)
    spellings = np.array(["".join(word) for word in islice(product(string.ascii_lowercase, repeat=4), shape.words)])

    def text(mean: int) -> str:
        length = max(int(random.gamma(4, mean / 4)), 2)
        words = spellings[(shape.words ** random.random(length)).astype(int) - 1].tolist()
        return " ".join(" ".join(words[at : at + _SENTENCE]).capitalize() + "." for at in range(0, length, _SENTENCE))

    def rows(count: int) -> Iterator[dict[str, Any]]:
        question = ""
        for index in range(count):
            row: dict[str, Any] = {column: text(mean) for column, mean in shape.lengths.items()}
            if "question" in row:
                first = index % _CANDIDATES == 0
                question = row["question"] if first else question
                yield row | {"question": question, "label": int(first)}
            else:
                yield row | {"label": index % shape.classes}

    folder.mkdir(parents=True)
    for split, count in {
        "train": min(shape.rows, most_rows or shape.rows),
        "dev": _HELD_OUT,
        "test": _HELD_OUT,
    }.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(count)))
    return str(folder)


def write_encoder(folder: Path) -> str:
    """Two random layers over single letters."""
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", *letters]
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(pieces), initializer_range=0.1, **sizes)).save_pretrained(folder)
    BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    return str(folder)
