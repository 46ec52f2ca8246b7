"""One file per paper. Every model can be imported from here by its class name."""

import importlib
from typing import Any

_BASES = {"Model": "base", "WordModel": "words", "TextModel": "words", "PairModel": "words"}


def __getattr__(name: str) -> Any:
    # Lazy, so that using one model does not import them all, and listing them does not import torch.
    if name in _BASES:
        return getattr(importlib.import_module(f"{__name__}.{_BASES[name]}"), name)
    if name[:1].isupper():
        from lightning_text.models.registry import registry

        for entry in registry().values():
            if entry.class_name == name:
                return entry.load()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
