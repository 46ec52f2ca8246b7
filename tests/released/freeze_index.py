"""How tests/fixtures/index1 was made. Never run it again for that format; copy it for a new one.

python -m tests.released.freeze_index FOLDER
"""

import json
import sys
import tempfile
from pathlib import Path

import lightning_text
from tests.search.help_centre import ARTICLES, OPTIONS, pairs, write_pairs

if __name__ == "__main__":
    folder, tiny = Path(sys.argv[1]), {"model.embedding_dim": 8, "model.filters": 8, "data.min_batches": 1}
    rows = [
        {"id": number, "answer": text} for number, text in enumerate([*ARTICLES[:24], ". ".join(ARTICLES[24:] * 4)])
    ]
    with tempfile.TemporaryDirectory() as scratch:
        data, options = write_pairs(Path(scratch)), OPTIONS | tiny | {"trainer.max_epochs": 1}
        first, second = (
            lightning_text.fit(name, data, options=options, run_dir=Path(scratch, name))
            for name in ("qa_cnn", "ap_cnn")
        )
        index = lightning_text.index(first, rows, folder / "index", second)
    assert first.result["report"]["val"]["mix_weight"] > 0 and index.passages > index.answers
    expected = {row["question"]: lightning_text.search(index, row["question"], 3) for row in pairs()[::60]}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
