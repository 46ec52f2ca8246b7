import pickle
from collections.abc import Callable

import pytest
import pytorch_lightning as pl
import torch
import yaml

from lightning_text.config.settings import Settings
from lightning_text.errors import UserError
from lightning_text.training import RunConfig, fit
from lightning_text.training.building import instantiate
from lightning_text.training.start import resolve

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def settings():
    return resolve(RunConfig(["configs/textcnn.yaml", {"model.lr": "1e-2", "wandb": False, "patience": None}]))


def test_later_layers_win_and_the_defaults_are_filled_in(settings):
    assert (settings["model.lr"], settings["patience"], settings["data.split_seed"]) == (0.01, None, 0)
    assert settings.nested()["model"]["init_args"]["lr"] == settings.group("model")["lr"] == 0.01


def test_settings_survive_pickling_saving_and_resolving_again(settings):
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert resolve(RunConfig.of(settings)) == settings
    assert Settings.from_nested(yaml.safe_load(yaml.safe_dump(settings.nested()))).digest() == settings.digest()


def test_settings_never_change(settings):
    settings["model.betas"].clear()
    settings.nested()["model"]["init_args"]["betas"].clear()
    assert settings.replace({"model.lr": 0.5}).differences(settings) == ["model.lr"]
    assert (len(settings["model.betas"]), settings["model.lr"]) == (2, 0.01)
    with pytest.raises(UserError, match=r"no option model\.rate"):
        settings.replace({"model.rate": 0.5})


def test_only_what_decides_scores_is_in_the_identity(settings):
    assert settings.replace({"wandb": True, "run_dir": "x", "trainer.logger": False}).digest() == settings.digest()
    for key, value in {"seed_everything": 1, "model.lr": 0.5, "data.dataset": "other", "patience": 2}.items():
        assert settings.replace({key: value}).digest() != settings.digest()


def test_settings_train_and_are_saved_with_the_run(settings, tmp_path):
    short = settings.replace({"trainer.max_steps": 1, "trainer.precision": "32-true", "run_dir": str(tmp_path / "run")})
    assert fit(short).folder == tmp_path / "run"
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text()) == short.nested()


class Hook(pl.Callback):
    def __init__(
        self, how: Callable | str = "mean", where: torch.device | str = CPU, at: dict[int, float] | None = None
    ):
        self.given = how, where, at


def test_a_callback_gets_the_values_that_were_given_and_its_own_defaults():
    hook = f"[{{class_path: {__name__}.Hook, init_args: {{how: median, at: {{2: .inf}}}}}}]"
    settings = resolve(RunConfig(["configs/textcnn.yaml", {"trainer.callbacks": hook}]))
    assert instantiate(settings).trainer_options["callbacks"][0].given == ("median", CPU, {2: float("inf")})
    assert resolve(RunConfig.of(settings)) == settings
