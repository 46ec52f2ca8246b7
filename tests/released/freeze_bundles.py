"""Record bundles for `tests/runtime/test_bundle.py`, with runs of what format 2 added for `test_runs.py`.

Run it once for each new bundle format: python -m tests.released.freeze_bundles BUNDLES RUNS
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import lightning_text
from tests.released.freeze import TEXTS, arguments, records
from tests.released.stored import FIXTURES
from tests.support import fit

# Between them, these and the new runs use every feed.
FROM_RELEASE1 = ["bert", "overlap", "han", "elmo", "fasttext_subwords", "anmm_blended", "drcn", "seq2seq_labels"]
TABLE = {"feature_columns": ["queue", "days"], "dataset": "data/table.jsonl"}
# name -> (model, task, model options, data options)
NEW_RUNS = {
    "textcnn_table": ("textcnn", "classification", {}, TABLE),
    "tfidf_svm": ("tfidf", "classification", {"character_ngrams": 3, "classifier": "svm"}, {}),
    "fasttext_any_width": ("fasttext", "multilabel", {"embedding_dim": None, "label_prior": True}, {}),
    "frozen_encoder": ("frozen_encoder", "classification", {}, {}),
    "gru_scores": ("gru", "regression", {}, {}),
    "cosine": ("cosine", "pair_regression", {}, {}),
    "bcnn_scores": ("bcnn", "pair_regression", {}, {}),
}


def write_table():
    rows = [
        {"text": text, "queue": "ab"[row % 2], "days": row, "label": "xyz"[row % 3]}
        for row, text in enumerate([text for text in TEXTS if text] * 3)
    ]
    Path("data").mkdir()
    Path(TABLE["dataset"]).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_expected(folder, expected):
    rounded = json.loads(json.dumps(expected), parse_float=lambda number: float(str(np.float32(number))))
    (folder / "expected.json").write_text(json.dumps(rounded, ensure_ascii=False) + "\n", encoding="utf-8")


def freeze_runs(folder):
    folder.mkdir(parents=True)
    relative = mock.patch("lightning_text.training.building.absolute_if_path", lambda value, key: value)
    with contextlib.chdir(folder), relative:
        write_table()
        for name, case in NEW_RUNS.items():
            fit(arguments(f"runs/{name}", *case))
            Path("runs", name, "last.ckpt").unlink()
        lightning_text.calibrate("runs/textcnn_table", "runs/calibrated", coverage=0.7, out_of_scope=["xqz", "zebra"])
        shutil.rmtree("outside", ignore_errors=True)
        write_expected(Path(), {"texts": TEXTS, "runs": {run.name: records(run) for run in Path("runs").iterdir()}})


def freeze_bundles(folder, new_runs):
    runs = {name: FIXTURES / "release1/runs" / name for name in FROM_RELEASE1}
    runs |= {name: new_runs / "runs" / name for name in ("calibrated", "tfidf_svm", "cosine", "bcnn_scores")}
    runs["han_int8"] = runs["han"]
    expected = {"texts": TEXTS, "records": {}, "bert vectors": lightning_text.load(runs["bert"]).embed(TEXTS).tolist()}
    for name, run in runs.items():
        lightning_text.export(run, folder / name, "int8" if name.endswith("int8") else None)
        predictor = lightning_text.load(run)
        expected["records"][name] = predictor.records(TEXTS, TEXTS[::-1] if predictor.schema.pairs else None)
    write_expected(folder, expected)


if __name__ == "__main__":
    bundles, runs = (Path(argument).absolute() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LT_CACHE_DIR"] = cache
        freeze_runs(runs)
        freeze_bundles(bundles, runs)
