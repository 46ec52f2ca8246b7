"""What a program can import from this package and call, as plain data."""

import importlib
import inspect
import pkgutil
from functools import cached_property

import lightning_text

WHOLE_PACKAGES = ("layers", "models", "tasks")
IN_THE_DOCS = {
    "lightning_text": [
        *("load", "UserError", "HAN", "TextDataModule"),
        *("ClassificationDataModule", "NLIDataModule", "QAMatchingDataModule"),
    ],
    "lightning_text.models": ["Model", "WordModel", "TextModel", "PairModel"],
    "lightning_text.cli.main": ["main"],
    "lightning_text.data": ["TextDataModule", "ClassificationDataModule", "NLIDataModule", "QAMatchingDataModule"],
    "lightning_text.data.corpus": ["Source", "Corpus"],
    "lightning_text.data.samples": ["examples", "Example"],
    "lightning_text.data.schema": ["Schema"],
    "lightning_text.data.sources": ["load_corpus"],
    "lightning_text.data.split": ["Split"],
    "lightning_text.data.tokenizer": ["Tokenizer"],
    "lightning_text.data.vectors": ["load_vectors"],
    "lightning_text.data.vocabulary": ["Vocabulary", "Pretrained"],
    "lightning_text.experiments.executors": ["open_executor", "Executor", "Job", "Outcome", "train"],
    "lightning_text.experiments.leaderboard": ["build_leaderboard", "write_leaderboard"],
    "lightning_text.experiments.sweep": ["Spec", "run_sweep", "load_spec", "spec_for"],
    "lightning_text.inference.explanation": ["Explanation"],
    "lightning_text.inference.predictor": ["Predictor", "load"],
    "lightning_text.training.checkpoints": ["read_checkpoint", "load_model"],
    "lightning_text.training.evaluate": ["evaluate"],
    "lightning_text.training.fit": ["fit"],
}


def parameters(value):
    """The parameters' names, with = after an optional one. None for what is not called."""
    if not callable(value):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # A class with a built-in constructor
        return None
    named = (each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return " ".join(each.name + "=" * (each.default is not each.empty) for each in named)


def members(cls):
    own = (base for base in cls.__mro__ if base.__module__.startswith("lightning_text."))
    callables = (classmethod, staticmethod, property, cached_property)
    return sorted(
        {
            name
            for base in own
            for name, value in vars(base).items()
            if name[0] != "_" and (inspect.isfunction(value) or isinstance(value, callables))
        }
    )


def released_names():
    """{"modules": every module, "names": {"module:name" or "module:Class.member": its parameters}}"""
    modules = pkgutil.walk_packages(lightning_text.__path__, "lightning_text.")
    modules = [info for info in modules if "__main__" not in info.name]
    listed = {module: list(names) for module, names in IN_THE_DOCS.items()}
    for info in modules:
        _, first, *rest = info.name.split(".")
        if first in WHOLE_PACKAGES or not (rest or info.ispkg):
            for name, value in vars(importlib.import_module(info.name)).items():
                if name[0] != "_" and callable(value) and getattr(value, "__module__", None) == info.name:
                    listed.setdefault(info.name, []).append(name)
    names, seen = {}, set()
    for module, inside in sorted(listed.items()):
        for name in inside:
            value = getattr(importlib.import_module(module), name)
            names[f"{module}:{name}"] = parameters(value)
            for member in members(value) if inspect.isclass(value) else ():
                if (function := inspect.getattr_static(value, member)) not in seen:  # Once, not for each heir
                    seen.add(function)
                    names[f"{module}:{name}.{member}"] = parameters(getattr(value, member))
    return {"modules": [info.name for info in modules], "names": names}
