import pytest

import lightning_text
from tests.search.help_centre import OPTIONS, write_pairs

SMALL = {"model.embedding_dim": 16, "model.filters": 32, "model.lr": 0.02, "data.min_batches": 1}


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A folder with pairs.csv, and runs of bm25, of qa_cnn, and of ap_cnn as its reranker."""
    folder = tmp_path_factory.mktemp("search")
    data, options = write_pairs(folder), OPTIONS | SMALL | {"trainer.max_epochs": 3}
    lightning_text.fit("bm25", data, options={"wandb": False}, run_dir=folder / "bm25")
    lightning_text.fit("qa_cnn", data, options=options, run_dir=folder / "qa_cnn")
    options |= {"data.first_stage": str(folder / "qa_cnn"), "trainer.max_epochs": 1}
    lightning_text.fit("ap_cnn", data, options=options, run_dir=folder / "ap_cnn")
    return folder
