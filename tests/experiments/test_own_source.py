"""An edit to the user's own model is a change to a sweep or a suite, and nothing else about its code is."""

import json
import sys

import pytest
import yaml

from lightning_text.experiments.identity import SOURCE
from lightning_text.experiments.own_source import source_digest
from lightning_text.experiments.suite import plan as suite_plan
from lightning_text.experiments.sweep import plan as sweep_plan
from tests.support import write_tiny

FILES = {
    "mine.py": """
from lightning_text.models import TextModel
from my_parts.pooling import pool


class Mine(TextModel):
    def build_encoder(self):
        return self.embedder.width

    def encode(self, text):
        return pool(self.embedder(text))
""",
    "my_parts/pooling.py": "import numpy\n\ndef pool(words):\n    from . import sizes\n    return words.mean()\n",
    "my_parts/sizes.py": "WIDTH = 1\n",
    "my_callback.py": "EVERY = 1\n",
    "unused.py": "WIDTH = 1\n",
}
CONFIG = {"model": {"class_path": "mine.Mine"}, "trainer": {"callbacks": [{"class_path": "my_callback.Watch"}]}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my_parts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    recipe = {"model": {"class_path": "mine.Mine"}, "trainer": {"max_epochs": 1, "accelerator": "cpu"}}
    data = {"dataset": write_tiny("classification", tmp_path)["dataset"]}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(recipe | {"data": data, "wandb": False}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    yield tmp_path
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "my_parts")]:
        del sys.modules[name]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("mine.py", "(text))", "(text)) * 2", True),
        ("my_parts/pooling.py", "mean", "max", True),
        ("my_parts/sizes.py", "1", "2", True),
        ("my_callback.py", "1", "2", True),
        ("mine.py", "(text))", "( text ) )  # A comment\n\n", False),
        ("unused.py", "1", "2", False),
    ],
)
def test_the_hash_covers_the_code_that_a_config_runs(project, file, old, new, counts):
    before = source_digest(CONFIG)
    edit(project / file, old, new)
    assert (source_digest(CONFIG) != before) is counts


def test_shipped_models_and_libraries_have_no_hash():
    config = {"model": {"class_path": "lightning_text.models.HAN"}, "optimizer": {"class_path": "torch.optim.Adam"}}
    assert source_digest(config) is None


@pytest.mark.slow
@pytest.mark.xdist_group("fork_server")
def test_a_sweep_of_an_edited_model_trains_again_and_an_unhashed_one_continues(project, lt_run, monkeypatch):
    sweep = {"config": "mine.yaml", "seeds": 0, "trials": 1, "space": {"model.lr": {"choice": [0.1, 0.2]}}}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))

    def trials():
        code, _, err = lt_run("sweep", "--config", "sweep.yaml")
        assert code == 0, err
        return len(list(project.glob("runs/sweep-*/trials/*/result.json")))

    with monkeypatch.context() as released:
        released.setattr(sweep_plan, "source_digest", lambda config: None)
        assert trials() == 1
    (first,) = project.glob("runs/sweep-*")
    assert trials() == 1
    edit(project / "my_parts/pooling.py", "mean", "max")
    assert [trials(), trials()] == [2, 2]
    code, _, err = lt_run("sweep", "--config", "sweep.yaml", "--run_dir", first)
    assert code == 2 and "your model's source" in err


@pytest.mark.slow
@pytest.mark.xdist_group("fork_server")
def test_a_suite_trains_only_the_edited_model_again_and_an_unhashed_one_continues(project, lt_run, monkeypatch):
    (project / "suite.yaml").write_text(yaml.safe_dump({"models": {"mine": {"config": "mine.yaml"}}, "seeds": 1}))

    def runs():
        code, _, err = lt_run("benchmark", "-c", "suite.yaml", "--data.dataset=tiny", "--wandb=false", "--run_dir=out")
        assert code == 0, err
        return sorted(json.loads(path.read_bytes())["model"] for path in project.glob("out/*/*/result.json"))

    with monkeypatch.context() as released:
        released.setattr(suite_plan, "source_digest", lambda config: None)
        assert runs() == ["Mine", "majority", "tfidf"]
    for file in project.glob("out/begun_with/*/*.json"):  # An earlier release noted nothing about the source.
        record = json.loads(file.read_bytes())
        del record["settings"][SOURCE]
        file.write_text(json.dumps(record))
    assert runs() == ["Mine", "majority", "tfidf"]
    edit(project / "my_parts/pooling.py", "mean", "max")
    assert runs() == runs() == ["Mine", "Mine", "majority", "tfidf"]
    code, out, _ = lt_run("leaderboard", "out")
    assert code == 0 and "mine (source=" in out


@pytest.mark.slow
def test_a_runs_config_trains_the_users_model_again(project, lt_run):
    assert lt_run("fit", "--config", "mine.yaml", "--run_dir", "runs/x")[0] == 0
    del sys.modules["mine"]
    code, out, err = lt_run("fit", "--config", "runs/x/config.yaml", "--trust", "true")
    assert code == 0 and json.loads(out)["model"] == "Mine", err
