"""Times the fastText library or flair on exported rows. Runs in the peers' own environment, without this package.

Usage: peers.py fasttext|cnn|LSTM|GRU FOLDER THREADS BATCH_SIZE SECONDS
FOLDER has train.txt and val.txt of `__label__x token token ...` lines.
"""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any


def run_fasttext(folder: Path, threads: int) -> dict[str, float]:
    import fasttext

    def train(epochs: int) -> tuple[Any, float]:
        started = time.perf_counter()
        options = {"dim": 10, "wordNgrams": 2, "bucket": 10**7, "lr": 0.5, "thread": threads, "verbose": 0}
        return fasttext.train_supervised(
            str(folder / "train.txt"), epoch=epochs, **options
        ), time.perf_counter() - started

    # The difference leaves out building the vocabulary and the table, as our own figure does.
    (_, short), (model, long) = train(1), train(11)
    rows = (folder / "train.txt").read_bytes().count(b"\n")
    return {"rows_per_s": 10 * rows / (long - short), "val_accuracy": model.test(str(folder / "val.txt"))[1]}


def run_flair(kind: str, folder: Path, threads: int, batch_size: int, seconds: float) -> dict[str, float]:
    """flair's classifier in a bare loop with Adam, which spares it its own trainer's overhead."""
    import torch
    from flair.data import Dictionary, Sentence
    from flair.embeddings import DocumentCNNEmbeddings, DocumentRNNEmbeddings, OneHotEmbeddings
    from flair.models import TextClassifier

    torch.set_num_threads(threads)
    rows = [line.split() for line in (folder / "train.txt").read_text(encoding="utf-8").split("\n") if line]
    random.Random(0).shuffle(rows)
    words, labels = Dictionary(), Dictionary(add_unk=False)
    for word in (folder / "words.txt").read_text(encoding="utf-8").split():
        words.add_item(word)
    for label, *_ in rows:
        labels.add_item(label)
    table = [OneHotEmbeddings(words, embedding_length=300)]
    if kind == "cnn":
        encoder = DocumentCNNEmbeddings(table, ((100, 3), (100, 4), (100, 5)), reproject_words=False)
    else:
        encoder = DocumentRNNEmbeddings(table, 150, reproject_words=False, bidirectional=True, rnn_type=kind)
    model = TextClassifier(encoder, label_type="label", label_dictionary=labels).train()
    optimizer, done, elapsed = torch.optim.Adam(model.parameters()), 0, 0.0
    for start in range(0, len(rows), batch_size):
        batch = [Sentence(tokens).add_label("label", label) for label, *tokens in rows[start : start + batch_size]]
        started = time.perf_counter()
        optimizer.zero_grad()
        model.forward_loss(batch)[0].backward()
        optimizer.step()
        if start:  # The first step warms up.
            done, elapsed = done + len(batch), elapsed + time.perf_counter() - started
        if elapsed > seconds:
            break
    return {"rows_per_s": done / elapsed}


if __name__ == "__main__":
    peer, place, (cores, size, limit) = sys.argv[1], Path(sys.argv[2]), map(int, sys.argv[3:])
    print(json.dumps(run_fasttext(place, cores) if peer == "fasttext" else run_flair(peer, place, cores, size, limit)))
