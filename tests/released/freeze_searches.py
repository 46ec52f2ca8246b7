"""Record a run, a study, a suite, an `auto` search and a pickled estimator, all made from a file of the user's own.

Run it once for a release, with that release on PYTHONPATH: python tests/released/freeze_searches.py FOLDER
So that the fixtures name no machine, first make that copy's `absolute_if_path` return its value unchanged.
The file has repeated texts and a rare label, so that a change to carving or to the choice of metric shows.
"""

import contextlib
import csv
import json
import os
import pickle
import random
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

import lightning_text
from lightning_text.cli.main import main

DATA = ["--data.dataset", "rows.csv", "--wandb", "false"]
SMALL = {"model.buckets": 200, "model.embedding_dim": 4, "model.ngrams": 2, "trainer.max_epochs": 3}
_FLAGS = [f"--{key}={value}" for key, value in SMALL.items()]
FIT = ["fit", "--config", "configs/fasttext.yaml", *DATA, *_FLAGS]
SWEEP = ["sweep", "--config", "sweeps/fasttext.yaml", *DATA, *_FLAGS, "--seeds", "0", "--keep", "1"]
SUITE = ["benchmark", "--config", "suite.yaml", *DATA]
AUTO = ["auto", *DATA, "--workers", "1"]
TEXTS = ["bako dimu zorn", "felu gano bako", "", "ZORN quix"]


def write_rows():
    rng, words = random.Random(0), ["bako", "dimu", "felu", "gano", "hepi", "jolu", "kima", "lefo", "mupa", "nito"]
    rows = [[" ".join(rng.choices(words, k=5)), "usual"] for _ in range(100)]
    rows += [[" ".join([*rng.choices(words, k=4), rng.choice(["zorn", "quix"])]), "rare"] for _ in range(10)]
    rows += [[text.upper(), label] for text, label in rows[::5]]
    rng.shuffle(rows)
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *rows])
    return rows


def freeze():
    texts, labels = zip(*write_rows())
    Path("suite.yaml").write_text(yaml.safe_dump({"seeds": 1, "models": {"fasttext": {"set": SMALL}}}))
    for argv in ([*FIT, "--run_dir", "runs/fasttext"], [*SWEEP, "--trials", "2"], SUITE, [*AUTO, "--time", "5s"]):
        assert main(argv) == 0
    estimator = lightning_text.TextClassifier("fasttext", SMALL).fit(texts, labels)
    Path("estimator.pickle").write_bytes(pickle.dumps(estimator))
    (search,) = Path("runs").glob("auto-*")
    models = ("runs/fasttext", f"{search}/best", f"{search}/bundle")
    expected = {"texts": TEXTS, "runs": {run: lightning_text.load(run).records(TEXTS) for run in models}}
    expected["estimator"] = estimator.predict(TEXTS).tolist(), estimator.predict_proba(TEXTS).tolist()
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    for pattern in ("logs", "*.html", "*.lock", ".*lock*"):  # They are made again, and quote this machine.
        for path in list(Path().rglob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for path in (path for path in Path().rglob("*") if path.suffix in (".json", ".md", ".yaml", ".csv")):
        path.write_bytes(path.read_bytes().replace(f"{Path.cwd()}/".encode(), b""))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache, contextlib.chdir(folder):
        os.environ["LT_CACHE_DIR"] = cache
        freeze()
