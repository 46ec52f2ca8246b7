"""What to train, as a value that can be built in Python, pickled for a worker, or made from a command line."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import yaml

from lightning_text.config.settings import Settings
from lightning_text.errors import UserError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Typed:
    """Words that a user typed after a command, which only the parser can make full sense of."""

    words: Sequence[str]


Layer = StrPath | Mapping[str, Any] | Typed


@dataclass(frozen=True)
class RunConfig:
    """One training.

    Args:
        layers: Config files, `Settings`, and mappings that are nested like a file or have keys such as "model.lr".
            Later ones win.
        run_dir: The new run folder. Default: runs/<model>-<dataset>-<time>.
        resume: A run folder to continue. Its own config goes under the layers.
        init_from: A trained run to start from. Its recipe goes under the layers.
        trust: Import classes of other packages that those runs name.
    """

    layers: Sequence[Layer] = ()
    run_dir: StrPath | None = None
    resume: StrPath | None = None
    init_from: StrPath | None = None
    trust: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.layers, str | os.PathLike | Mapping):
            object.__setattr__(self, "layers", [self.layers])

    @classmethod
    def typed(cls, argv: Sequence[str]) -> Self:
        """From the arguments of `lt-run fit`."""
        resume, init_from = flag_value(argv, "--ckpt_path"), flag_value(argv, "--init_from")
        return cls([Typed(tuple(argv))], resume=resume, init_from=init_from, trust=trusts(argv))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The training that these settings describe, in their `run_dir` or continuing their `ckpt_path`."""
        run_dir, resume = settings.get("run_dir"), settings.get("ckpt_path")
        return cls([settings], run_dir, resume, trust=bool(settings.get("trust")))

    def arguments(self, under: Sequence[Layer] = ()) -> list[str]:
        """The same training as arguments of `lt-run fit`, with more layers under its own."""
        own = {"run_dir": self.run_dir, "ckpt_path": self.resume, "init_from": self.init_from, "trust": self.trust}
        layers = [*under, *self.layers, {key: value for key, value in own.items() if value}]
        return [word for layer in layers for word in _words(layer)]


def _words(layer: Layer) -> Iterator[str]:
    if isinstance(layer, Typed):
        yield from layer.words
    elif isinstance(layer, Settings):
        # As YAML, because JSON has no infinity and no numbers as keys
        text = yaml.dump(layer.nested(), Dumper=_PlainDumper, default_flow_style=True, width=math.inf, sort_keys=False)
        yield from ("--config", text.strip())
    elif isinstance(layer, Mapping):
        groups = {key: value for key, value in layer.items() if "." not in key and isinstance(value, Mapping)}
        if groups:
            yield from ("--config", json.dumps(groups, default=_plain))
        for key, value in layer.items():
            if key not in groups:
                text = os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=_plain)
                yield f"--{key.removeprefix('--')}={text}"
    else:
        yield from ("--config", os.fspath(layer))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return value.tolist()
    raise UserError(
        f"An option is a {type(value).__name__}, which a run's config cannot keep. "
        "Give plain values, and pass callback objects as `callbacks`."
    )


class _PlainDumper(yaml.SafeDumper):
    """Writes paths and numpy's numbers as plain values."""


_PlainDumper.add_multi_representer(object, lambda dumper, value: dumper.represent_data(_plain(value)))


def flag_value(argv: Sequence[str], flag: str) -> str | None:
    """The last value given for `flag`, for the few things that must be known before parsing."""
    values = [value for name, value in zip(split_flags(argv), split_flags(argv)[1:]) if name == flag]
    return values[-1] if values else None


def trusts(argv: Sequence[str]) -> bool:
    return (flag_value(argv, "--trust") or "").lower() in ("true", "yes")


def split_flags(argv: Sequence[str]) -> list[str]:
    flags = ("--config=", "--ckpt_path=", "--trust=", "--init_from=", "--data.dataset=")
    return [part for arg in argv for part in (arg.split("=", 1) if arg.startswith(flags) else [arg])]
