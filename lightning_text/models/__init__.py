"""One file per paper. Every model can be imported from here by its class name."""

import importlib
from typing import Any

_BASES = {"Model": "base", "WordModel": "words", "TextModel": "words", "PairModel": "words"}


def __getattr__(name: str) -> Any:
    # Lazy, so that using one model does not import them all, and listing them does not import torch.
    if name in _BASES:
        return getattr(importlib.import_module(f"{__name__}.{_BASES[name]}"), name)
    if name[:1].isupper():
        from lightning_text.models.registry import registry, shipped_models

        # A file that is new here may import a shipped model, while `registry` is importing that file.
        found = [entry for entry in shipped_models() if entry.class_name == name]
        if found := found or [entry for entry in registry().values() if entry.class_name == name]:
            return found[0].load()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
