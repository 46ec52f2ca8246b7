"""Where `--model.elmo` finds a biLM: AllenAI's files, a pretraining run, or the training split itself."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.pretrained import bilm_files
from lightning_text.pretrained.bilm import BiLMSizes
from lightning_text.pretrained.elmo_cache import self_pretrained
from lightning_text.store.files import CHECKPOINT_KEY

PRETRAIN = "pretrain"
_CHOICES = f"Give a folder with AllenAI's options.json and weights.hdf5, a run of elmo_pretrain, or '{PRETRAIN}'."


@dataclass
class BiLMSource:
    title: str  # What results call it. Free of machine paths.
    sizes: BiLMSizes
    # The state dict, and the seconds of training that the cache saved, which still count as this model's cost.
    load: Callable[[], tuple[dict[str, Tensor], float]]


def find_bilm(source: str, data: TextDataModule, steps: int | None) -> BiLMSource:
    if source == PRETRAIN:
        title, sizes = "elmo:small biLM pretrained on the training split", BiLMSizes()
        return BiLMSource(title, sizes, lambda: self_pretrained(data.split("train"), sizes, steps))
    path = Path(source).expanduser()
    if not path.exists():
        raise UserError(f"--model.elmo {source}: no such folder. {_CHOICES}")
    for checkpoint in (path, path / "best.ckpt", path / "last.ckpt"):
        if checkpoint.suffix == ".ckpt" and checkpoint.is_file():
            return _from_run(checkpoint)
    options = list(path.glob("*options.json"))
    weights = [file for file in path.glob("*.hdf5") if bilm_files.holds_weights(file)]
    if len(options) != 1 or len(weights) != 1:
        raise UserError(
            f"--model.elmo {source} needs one options file and one weights file, "
            f"and has {len(options)} and {len(weights)}. {_CHOICES}"
        )
    sizes = bilm_files.read_sizes(options[0])
    return BiLMSource(f"elmo:{path.resolve().name}", sizes, lambda: (bilm_files.read_weights(weights[0], sizes), 0.0))


def _from_run(path: Path) -> BiLMSource:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        saved = checkpoint[CHECKPOINT_KEY]
        sizes, dataset = BiLMSizes(**saved["assets"]["bilm"]), saved["schema"]["dataset"]
    except Exception as error:  # A damaged file can fail in the zip reader or anywhere in the unpickler.
        raise UserError(f"--model.elmo: {path} is damaged, or is not from elmo_pretrain. {_CHOICES}") from error
    prefix, state = "language_model.bilm.", checkpoint["state_dict"]
    weights = {name.removeprefix(prefix): weight for name, weight in state.items() if name.startswith(prefix)}
    return BiLMSource(f"elmo:biLM pretrained on {dataset}", sizes, lambda: (weights, 0.0))
