import csv

import pytest

from lightning_text import fit
from tests.models.test_bert import PIECES, write_encoder

WORDS = [a + b[2:] for a in PIECES if len(a) == 2 and a.isalpha() for b in PIECES if b.startswith("##")]


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return str(path)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """The options of a project with two labels, 60 unlabelled texts and a tiny encoder."""
    folder = tmp_path_factory.mktemp("start")
    labels = [{"label": "LABEL_0", "description": WORDS[0]}, {"label": "LABEL_1", "description": WORDS[-1]}]
    pool = [{"id": row, "text": f"{WORDS[-(row % 2)]} {WORDS[row // 2 % len(WORDS)]} {row}"} for row in range(60)]
    return {
        "data.labels": write(folder / "labels.csv", labels),
        "unlabelled": write(folder / "pool.csv", pool),
        "model.encoder": write_encoder(folder / "tiny-bert", initializer_range=0.4),
        "wandb": False,
    }


@pytest.fixture(scope="session")
def named(start, tmp_path_factory):
    return fit("frozen_encoder", options=start, run_dir=tmp_path_factory.mktemp("named") / "run")
