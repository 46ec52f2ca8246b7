"""The shipped files and the options' defaults as they were when a study or a suite was begun.

A study or suite stores its edition. The command that continues it is resolved against that edition instead of today's,
so it comes to the stored settings again unless the user has changed something. No torch here.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import lightning_text
from lightning_text.config.run_config import Layer
from lightning_text.errors import UserError
from lightning_text.experiments.yaml_files import read_file
from lightning_text.models.registry import registry
from lightning_text.store.files import digest, shipped
from lightning_text.store.migrations import BEFORE_THEY_EXISTED, Defaults, flat_defaults

PACKAGE = Path(lightning_text.__file__).resolve().parent
# In a checkout, users keep files of their own among the shipped ones. These are shipped, besides those of the first
# release and each model's own config and sweep file.
SHIPPED_LATER: tuple[str, ...] = (
    *("configs/suites/similarity.yaml", "configs/bert_multilingual.yaml", "configs/bert_reranker.yaml"),
    *("sweeps/bert_small.yaml", "sweeps/tfidf_options.yaml", "sweeps/learning_rate.yaml"),
    *(
        "configs/suites/intents.yaml",
        "configs/suites/thai.yaml",
        "configs/suites/snli.yaml",
        "configs/short/textcnn.yaml",
        "configs/piece_cnn_deep.yaml",
    ),
)


@dataclass
class Edition:
    """Whatever it does not hold yet, it takes from this release and remembers. So an empty one is today's."""

    files: dict[str, Any] = field(default_factory=dict)  # By their shipped names
    defaults: Defaults = field(default_factory=dict)

    @classmethod
    def stored(cls, saved: Mapping[str, Any] | None) -> Self:
        """From what `vars` gave. The first release saved nothing, so its edition comes with the package."""
        return cls(**deepcopy(saved or _first_release()))

    def read(self, path: str | Path) -> Any:
        """A file's content: a shipped file's as it was, and the user's own as it is."""
        name, content = shipped_name(path), read_file(path)
        return deepcopy(self.files.setdefault(name, content)) if name else content

    def layer(self, layer: Layer) -> Layer:
        """A shipped recipe that has changed since gives way to its content."""
        if isinstance(layer, str | Path) and shipped_name(layer) and (then := self.read(layer)) != read_file(layer):
            return then
        return layer

    def unstated(self, today: Defaults) -> dict[str, Any]:
        """The value that each of today's options has in this edition when nothing sets it."""
        then = {owner: self.defaults.setdefault(owner, values) for owner, values in today.items()}
        before = {owner: BEFORE_THEY_EXISTED.get(owner, {}) for owner in today}
        values = flat_defaults(before) | flat_defaults(then)
        return {key: values.get(key, value) for key, value in flat_defaults(today).items()}

    def under(self, today: Defaults, class_path: str) -> list[Layer]:
        """The layers that undo every change to a default. They go under all others."""
        now = flat_defaults(today)
        changed = {key: value for key, value in self.unstated(today).items() if value != now[key]}
        of_model = any(key.startswith("model.") for key in changed)
        return [({"model": class_path} if of_model else {}) | changed] if changed else []


def shipped_name(path: str | Path) -> str | None:
    """Such as configs/han.yaml, if this is that shipped file or a true copy at that path. None for a user's own."""
    if str(path).startswith("{"):
        return None
    file, installed = shipped(path).resolve(), (PACKAGE / "shipped").is_dir()
    root = PACKAGE / "shipped" if installed else PACKAGE.parent
    name = (file.relative_to(root) if file.is_relative_to(root) else Path(path)).as_posix()
    of_models = (f"{folder}/{model}.yaml" for folder in ("configs", "sweeps") for model in registry())
    ours = name in {*_first_release()["files"], *of_models, *SHIPPED_LATER} and (root / name).is_file()
    return name if ours and file.is_file() and file.read_bytes() == (root / name).read_bytes() else None


def recipe_digests(argv: Sequence[str], edition: Edition) -> dict[str, str]:
    """A hash of each shipped config that a command line names."""
    digests = {}
    for flag, path in pairwise(argv):
        with suppress(UserError):  # A file of the user's may be gone, or be named from another folder.
            if flag == "--config" and (name := shipped_name(path)):
                digests[name] = digest(edition.read(path))
    return digests


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The keys whose values differ, where a missing key is null."""
    return [key for key in sorted({*then, *now}) if then.get(key) != now.get(key)]


def in_words(then: Mapping[str, Any], now: Mapping[str, Any], most: int = 3) -> str:
    changes = [f"{key} = {then.get(key)}, now {now.get(key)}" for key in differences(then, now)]
    return "; ".join(changes[:most]) + (f"; and {len(changes) - most} more" if changes[most:] else "")


@cache
def _first_release() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("first_release.json").read_text(encoding="utf-8"))
