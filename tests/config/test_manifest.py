import sys

import pytest

from lightning_text import models
from lightning_text.cli import misspelt, write_manifest
from lightning_text.config import manifest
from lightning_text.errors import UserError
from lightning_text.models import registry
from lightning_text.training.parser import parse

NEW_MODEL = '''
from lightning_text.models import HAN


class Mine(HAN):
    """A model that the manifest lacks."""

    name = "mine"

    def __init__(self, hidden_sizes: int = 3, **kwargs):
        super().__init__(**kwargs)
'''


def test_the_manifest_is_current():
    written = manifest.PATH.read_text(encoding="utf-8").splitlines()
    assert written == write_manifest.text().splitlines(), "Run `make manifest`."


@pytest.mark.parametrize("name", ["han", "tfidf", "bert"])
def test_an_unstated_option_has_the_parsers_default_or_its_old_value(name):
    class_path = registry.find_model(name).class_path
    defaults = {key: value for key, value in parse(["--model", class_path]).items() if not key.startswith("trainer.")}
    del defaults["model.class_path"]
    implied = manifest.implied_options(class_path)
    old = {"data.tokenizer_version": 1} | ({"model.long_texts": "cut"} if "model.long_texts" in defaults else {})
    assert {key: implied[key] for key in defaults} == defaults | old


def test_a_file_dropped_into_models_works_before_the_manifest_is_rewritten(tmp_path, monkeypatch, request):
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "mine.py").write_text(NEW_MODEL)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/modules.py").touch()
    (tmp_path / "mine.yaml").write_text("model: {class_path: lightning_text.models.Mine}")
    argv = ["--config", str(tmp_path / "mine.yaml"), "--model.hidden_sizes=5"]
    with pytest.raises(UserError, match="Did you mean"):
        misspelt.refuse_misspelt("fit", argv)

    monkeypatch.setattr(models, "__path__", [*models.__path__, str(folder)])
    monkeypatch.setattr(registry, "__file__", str(folder / "registry.py"))
    monkeypatch.setattr(misspelt, "_PACKAGE", tmp_path)
    registry.registry.cache_clear()
    request.addfinalizer(registry.registry.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop("lightning_text.models.mine", None))
    entry = registry.find_model("mine")
    assert (entry.summary, entry.tasks) == ("A model that the manifest lacks.", models.HAN.tasks)
    misspelt.refuse_misspelt("fit", argv)
    assert parse(argv)["model.hidden_sizes"] == 5
