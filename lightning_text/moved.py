"""Old import paths keep working: each gives the module that took its place."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A module that was divided has several homes.
MOVED: dict[str, str | tuple[str, ...]] = {
    "batch": ("ops.batch", "text.lexicon"),
    "data.readers.labelling": "data.readers.label_cells",
    "data.readers.labels": "data.readers.label_rules",
    "data.splits": "data.carving",
    "data.tokenizer": "text.tokenizer",
    "data.vocabulary": ("text.vocabulary", "data.vector_table"),
    "dropout": "ops.dropout",
    "inference.output": "runtime.output",
    "inference.ranks": "runtime.answer_ranks",
    "inference.spool": "runtime.spool",
    "inference.stream": "runtime.stream",
    "inference.strings": "runtime.strings",
    "layers.attention_convolution": "models.parts.abcnn_network",
    "layers.bag_of_words": "models.parts.tfidf_linear",
    "layers.bags": "ops.bags",
    "layers.batch_norm": "models.parts.drcn_batch_norm",
    "layers.bilm": "pretrained.bilm",
    "layers.bilm_files": "pretrained.bilm_files",
    "layers.cells": "ops.cells",
    "layers.characters": "models.parts.drcn_characters",
    "layers.decoder_attention": "models.parts.seq2seq_attention",
    "layers.elmo": "pretrained.elmo",
    "layers.hub_encoder": "pretrained.hub_encoder",
    "layers.huffman": "models.parts.fasttext_huffman",
    "layers.kernels": "ops.kernels",
    "layers.language_model": "pretrained.language_model",
    "layers.ngrams": "text.ngrams",
    "layers.optimizer": "optim.optimizer",
    "layers.packed_bert": "ops.packed_bert",
    "layers.pair_features": "models.parts.abcnn_features",
    "layers.refit": "models.parts.abcnn_refit",
    "layers.scan": "ops.scan",
    "layers.schedule": "optim.schedule",
    "layers.time_major": "ops.time_major",
    "layers.value_sharing": "models.parts.anmm_matching",
    "layers.windows": "ops.windows",
    "layers.word_counts": "text.word_counts",
    "layers.word_pairs": "ops.word_pairs",
    "models.abcnn_settings": "models.parts.abcnn_settings",
    "models.elmo_cache": "pretrained.elmo_cache",
    "models.elmo_sources": "pretrained.elmo_sources",
    "models.optimizing": ("models.base",),
    "models.steps": ("models.base",),
    "ragged": "ops.ragged",
    "segments": "ops.segments",
    "training.ranks": "training.gloo",
}

MERGED = {"Optimizing": "Model", "Steps": "Model"}  # Base classes, and the class that took their methods


class OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inside = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and inside in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        homes = MOVED[module.__name__.partition(".")[2]]
        if isinstance(homes, str):
            sys.modules[module.__name__] = importlib.import_module(f"{__package__}.{homes}")
            return
        module.__doc__ = f"Now in {', '.join(homes)}."
        for home in homes:
            found = vars(importlib.import_module(f"{__package__}.{home}"))
            vars(module).update({name: value for name, value in found.items() if not name.startswith("__")})
            vars(module).update({old: found[new] for old, new in MERGED.items() if new in found})
