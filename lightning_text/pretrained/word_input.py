"""What a model's words are read with: a plain table, or one with ELMo plugged in beside it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from torch import Tensor, nn

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.layers.embedding import Embedder
from lightning_text.pretrained.bilm import BiLMSizes
from lightning_text.pretrained.elmo import ElmoEmbedder
from lightning_text.pretrained.elmo_sources import PRETRAIN, BiLMSource, find_bilm


class WordInput:
    """The plain table, which needs nothing at any of the points where a model calls its input."""

    def locate(self, data: TextDataModule) -> None:
        """For a new model, before its layers are made."""

    def wrap(self, words: Embedder) -> nn.Module:
        return words

    def load(self, model: nn.Module) -> float:
        """Fill in a new model's weights. Gives the seconds that a cache saved, which count as the model's cost."""
        return 0.0

    def penalised(self, loss: Tensor, model: nn.Module) -> Tensor:
        return loss

    def titles(self) -> list[str]:
        """The outside resources that it brings."""
        return []

    def saved(self) -> dict[str, Any]:
        """What a checkpoint must hold for `restore`."""
        return {}

    def restore(self, saved: Mapping[str, Any]) -> None:
        """For a saved model, in place of `locate`."""


class ElmoInput(WordInput):
    def __init__(self, source: str, steps: int | None, penalty: float) -> None:
        self.source, self.steps, self.penalty = source, steps, penalty
        self._bilm: dict[str, Any] = {}  # Its title and sizes
        self._located: BiLMSource | None = None

    def locate(self, data: TextDataModule) -> None:
        self._located = find_bilm(self.source, data, self.steps)
        self._bilm = {"title": self._located.title, "sizes": asdict(self._located.sizes)}

    def wrap(self, words: Embedder) -> nn.Module:
        return ElmoEmbedder(words, BiLMSizes(**self._bilm["sizes"]))

    def load(self, model: nn.Module) -> float:
        assert self._located is not None
        embedder, located, self._located = _embedder(model), self._located, None  # Free the data that it refers to.
        weights, seconds = located.load()
        embedder.bilm.load_state_dict(weights)
        return seconds

    def penalised(self, loss: Tensor, model: nn.Module) -> Tensor:
        return loss + self.penalty * _embedder(model).layer_scores.square().sum() if self.penalty else loss

    def titles(self) -> list[str]:
        return [self._bilm["title"]]

    def saved(self) -> dict[str, Any]:
        return {"bilm": self._bilm}

    def restore(self, saved: Mapping[str, Any]) -> None:
        self._bilm = saved["bilm"]


def choose_input(elmo: str | None, steps: int | None, penalty: float) -> WordInput:
    if steps and elmo != PRETRAIN:
        raise UserError(f"--model.elmo_steps needs --model.elmo {PRETRAIN}.")
    if penalty and not elmo:
        raise UserError("--model.elmo_penalty needs --model.elmo.")
    return ElmoInput(elmo, steps, penalty) if elmo else WordInput()


def _embedder(model: nn.Module) -> ElmoEmbedder:
    for module in model.modules():
        if isinstance(module, ElmoEmbedder):
            return module
    name = getattr(model, "name", "") or type(model).__name__
    raise UserError(f"--model.elmo does not apply to {name}, which needs a plain table of words. Leave it out.")
