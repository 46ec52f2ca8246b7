"""Record runs of the models that format 3 added: python -m tests.released.freeze_format3 FOLDER"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from tests.released.freeze import TEXTS, arguments, records
from tests.released.freeze_bundles import write_expected
from tests.support import fit

CASES = {
    "similarities": ("nli", {}),
    "pruned_bert": ("classification", {}),
    "piece_cnn": ("classification", {}),
    "ensemble": ("classification", {"members": ["runs/pruned_bert", "runs/piece_cnn"], "weights": [0.7, 0.3]}),
    "bm25": ("retrieval", {}),
    "retriever": ("retrieval", {}),
}


def freeze(folder):
    folder.mkdir(parents=True)
    relative = mock.patch("lightning_text.training.building.absolute_if_path", lambda value, key: value)
    with contextlib.chdir(folder), relative:
        for name, (kind, options) in CASES.items():
            fit(arguments(f"runs/{name}", name, kind, options, {}))
            Path("runs", name, "last.ckpt").unlink()
        shutil.rmtree("outside")  # A run must need neither its encoder's folder nor its data.
        shutil.rmtree("data")
        write_expected(Path(), {"texts": TEXTS, "runs": {name: records(f"runs/{name}") for name in CASES}})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LT_CACHE_DIR"] = cache
        freeze(Path(sys.argv[1]).absolute())
