"""The figures of docs/search.md. Times are CPU seconds on one thread.

python -m benchmarks.search accuracy FOLDER   WikiQA. It trains in FOLDER, and keeps runs that are there already.
python -m benchmarks.search speed FOLDER      After `accuracy`. It needs sentence-transformers.
"""

import argparse
import csv
import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import lightning_text
from lightning_text.data.catalogue.loading import load_split
from lightning_text.store.files import data_dir
from lightning_text.text.passages import duplicate_key

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def write_csv(path: Path, rows: list[dict[str, Any]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def wikiqa_test() -> tuple[dict[str, set[str]], list[str]]:
    """The correct answers of each question that has any, and every distinct sentence of the test file."""
    with gzip.open(Path(data_dir() or ".") / "wikiqa/WikiQA-test.tsv.gz", "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    correct: dict[str, set[str]] = {}
    for row in (row for row in rows if row["Label"] == "1"):
        correct.setdefault(row["Question"], set()).add(row["Sentence"].strip())
    return correct, sorted({row["Sentence"].strip() for row in rows})


def train(folder: Path) -> None:
    """On the train and dev splits alone: no test sentence is in the collection while anything is chosen."""
    rows = [
        {"question": row["text"], "answer": row["pair"], "label": row["label"], "split": split}
        for split in ("train", "val")
        for row in load_split("wikiqa", split).to_pylist()
    ]
    data = folder / "wikiqa.csv"
    if not data.exists():
        write_csv(data, rows)
    shared = {"data.task": "retrieval", "data.test_fraction": 0, "test": False, "wandb": False}
    for name in ("bm25", "retriever", "bert_reranker"):
        if not (folder / name / "result.json").exists():
            own = {"data.first_stage": str(folder / "retriever")} if name == "bert_reranker" else {}
            lightning_text.fit(name, str(data), options=shared | own, run_dir=folder / name)


def accuracy(folder: Path) -> None:
    train(folder)
    correct, sentences = wikiqa_test()
    for first, second in (("bm25", None), ("retriever", None), ("retriever", "bert_reranker")):
        made = lightning_text.index(folder / first, sentences, folder / f"{first}-index", second and folder / second)
        index, ranks = lightning_text.load(made), []
        for question, answers in correct.items():
            results = index.search(question, top_k=made.answers)
            ranks.append(next(place for place, row in enumerate(results, 1) if row["text"] in answers))
        found = np.array(ranks)
        scores = {"mrr": np.mean(1 / found), "recall_at_1": np.mean(found == 1), "recall_at_10": np.mean(found <= 10)}
        print(json.dumps({"index": repr(index), "questions": len(found), **scores}), flush=True)


def speed(folder: Path) -> None:
    from sentence_transformers import SentenceTransformer

    correct, sentences = wikiqa_test()
    bundle, sample = folder / "bundle", sentences[::4]
    if not bundle.exists():
        lightning_text.index(folder / "retriever", sentences[:1], bundle)  # An index stands for its exported model.
    peer = SentenceTransformer(ENCODER, device="cpu")
    peer.encode(sample[:32])
    seconds = {}
    for name, work in {
        "sentence-transformers": lambda: peer.encode(sample),
        "lightning_text": lambda: lightning_text.index(bundle, sample, folder / f"rate-{os.getpid()}"),
    }.items():
        started = time.process_time()
        work()
        seconds[name] = time.process_time() - started
    print(json.dumps({"answers_per_second": {name: len(sample) / each for name, each in seconds.items()}}), flush=True)

    # Synthetic answers: runs of eight words from the sentences. They are short so that 100,000 are quick to encode.
    random, words = np.random.default_rng(0), " ".join(sentences).split()
    answers = list(dict.fromkeys(duplicate_key(" ".join(words[at : at + 8])) for at in random.permutation(len(words))))
    for size in (10_000, 100_000):
        file = write_csv(folder / f"{size}.csv", [{"answer": answer} for answer in answers[:size]])
        shutil.rmtree(output := folder / f"index-{size}", ignore_errors=True)  # Or nothing would be encoded.
        index = ["index", "--ckpt_path", bundle, "--input", file, "--output", output]
        subprocess.run([sys.executable, "-c", _WITH_PEAK_MEMORY, *map(str, index)], check=True)
    latency(folder / "index-100000", list(correct))


def latency(path: Path, questions: list[str]) -> None:
    index, times = lightning_text.load(path, threads=1), []
    for question in questions:
        started = time.process_time()
        index.search(question)
        times.append(1000 * (time.process_time() - started))
    print(json.dumps({"index": repr(index), "median_ms": np.median(times), "p95_ms": np.percentile(times, 95)}))


_WITH_PEAK_MEMORY = """
import pathlib, re, lightning_text.cli.main
lightning_text.cli.main.main()
print("Peak memory:", re.search(r"VmHWM:\\s*(.*)", pathlib.Path("/proc/self/status").read_text())[1])
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    {"accuracy": accuracy, "speed": speed}[options.what](options.folder.absolute())
