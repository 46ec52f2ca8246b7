import json
from functools import cache

import pytest

from lightning_text.training.checkpoints import write_checkpoint
from tests.browser import browser  # noqa: F401
from tests.support import built


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The run folder of a small untrained model. Predictions need no more than weights that differ."""

    @cache
    def run(kind="classification", name="han", labels=None):
        folder = tmp_path_factory.mktemp("run")
        model = built(name, kind, folder)[0].float()
        model.schema.labels = list(labels or model.schema.labels)
        checkpoint = {"state_dict": model.state_dict(), "hyper_parameters": dict(model.hparams)}
        model.on_save_checkpoint(checkpoint)
        write_checkpoint(checkpoint, folder / "best.ckpt")
        return folder

    return run


@pytest.fixture
def predict(lt_run, saved):
    """Run `lt-run predict`, which must succeed. Gives the printed records and stderr."""

    def run(*argv, kind="classification", **options):
        code, out, err = lt_run("predict", "--ckpt_path", saved(kind, **options), *argv)
        assert code == 0, err
        return [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text, or records as JSON Lines, into the current folder, which starts empty."""
    monkeypatch.chdir(tmp_path)

    def file(name, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return file
