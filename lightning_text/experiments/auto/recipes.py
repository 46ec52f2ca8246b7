"""The recipes that `auto` chooses among, with a first guess at their speed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from lightning_text.experiments.yaml_files import read_file
from lightning_text.models.registry import Entry, registry
from lightning_text.store.run_files import dotted

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
_TEXTS = ("classification", "multilabel", "regression")
_LABELLED_PAIRS = ("nli", "paraphrase", "pair_regression")

# A baseline is fitted at once. A light model is cheap to serve, and so may be a student. The others run an encoder.
Role = Literal["baseline", "light", "frozen", "fine-tuned"]


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    config: str
    role: Role
    # Tokens a second, in training and in scoring, on the one core that `survey.REFERENCE_GFLOPS` describes.
    # A frozen encoder reads each text once, so its training rate is that of its head.
    training: float
    scoring: float
    set: Mapping[str, Any] = field(default_factory=dict)
    as_student: Mapping[str, Any] = field(default_factory=dict)  # Also set for a student with many augmented rows
    tasks: tuple[str, ...] | None = None  # Where it is worth trying, if not wherever its model works
    english: bool | None = None  # True: made for English. False: made for other languages. None: for any.
    second_choice: bool = False  # Tried only once the others, and a student, have been tried
    instead_of: str | None = None  # Tried only if that recipe's bundle is too slow
    start_seconds: float = 2  # To build, save and export it, whatever the data
    sweep: str | None = None

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dotted(read_file(self.config)) | dict(self.set)

    @cached_property
    def model(self) -> Entry:
        class_name = self.settings["model.class_path"].rpartition(".")[2]
        return next(entry for entry in registry().values() if entry.class_name == class_name)

    @property
    def runs_encoder(self) -> bool:
        return self.role in ("frozen", "fine-tuned")

    @property
    def reads_pieces(self) -> bool:
        """Whether it has an encoder's tokeniser. Only such recipes are made for a language."""
        return self.english is not None

    def does(self, kind: str) -> bool:
        return kind in self.model.tasks and kind in (self.tasks or [kind])


def _recipe(name: str, role: Role, training: float, scoring: float, config: str = "", **others: Any) -> Recipe:
    return Recipe(name, f"configs/{config or name}.yaml", role, training, scoring, **others)


_ANY_LANGUAGE: dict[str, Any] = {"set": {"model.encoder": MULTILINGUAL}, "english": False, "start_seconds": 20}
_ENGLISH: dict[str, Any] = {"english": True, "start_seconds": 10}
_LARGE: dict[str, Any] = {"set": {"model.encoder": MPNET}, "english": True, "start_seconds": 25, "second_choice": True}
_FROZEN = "sweeps/frozen_encoder.yaml"
_RETRIEVER = "sweeps/retriever.yaml"
_NOT_QA = (*_TEXTS, *_LABELLED_PAIRS)
_NARROW = {"model.filters": 96}


def _pieces(name: str, training: float, scoring: float, config: str = "piece_cnn", **others: Any) -> Recipe:
    # Augmentation already regularises, so a student uses less dropout.
    less_dropout = {"model.dropout": 0.1, "model.embedding_dropout": 0.0}
    usual = {"english": True, "start_seconds": 6, "sweep": "sweeps/piece_cnn.yaml", "as_student": less_dropout}
    return _recipe(name, "light", training, scoring, config, **usual | others)


def _frozen_retriever(name: str, scoring: float, **others: Any) -> Recipe:
    # One step that changes nothing. Validation still chooses the weight of BM25.
    untrained = {"model.lr": 0.0, "trainer.max_epochs": 1, "trainer.limit_train_batches": 1} | others.pop("set", {})
    return _recipe(name, "frozen", 400_000, scoring, "retriever", set=untrained, **others)


# Within a role, they are tried in this order.
RECIPES = {
    recipe.name: recipe
    for recipe in (
        _recipe("overlap", "baseline", 500_000, 500_000),
        _recipe("bm25", "baseline", 500_000, 500_000),
        _recipe("cosine", "baseline", 200_000, 200_000),
        _recipe("tfidf", "baseline", 40_000, 120_000, sweep="sweeps/tfidf_options.yaml"),
        _pieces("piece_cnn", 35_000, 55_000),
        _pieces(
            "piece_cnn_deep", 35_000, 55_000, "piece_cnn_deep", tasks=_TEXTS, as_student={"teacher_temperature": 4.0}
        ),
        _pieces("piece_cnn_narrow", 60_000, 90_000, set=_NARROW, instead_of="piece_cnn"),
        _pieces("piece_cnn_multilingual", 35_000, 55_000, **_ANY_LANGUAGE),
        _pieces(
            "piece_cnn_multilingual_narrow",
            60_000,
            90_000,
            **_ANY_LANGUAGE | {"set": _ANY_LANGUAGE["set"] | _NARROW},
            instead_of="piece_cnn_multilingual",
        ),
        _recipe("fasttext", "light", 1_000_000, 1_000_000, tasks=_TEXTS, sweep="sweeps/fasttext.yaml"),
        _recipe("bcnn", "light", 80_000, 150_000, tasks=(*_LABELLED_PAIRS, "qa"), sweep="sweeps/bcnn.yaml"),
        _recipe("textcnn", "light", 50_000, 150_000, tasks=_TEXTS, second_choice=True, sweep="sweeps/textcnn.yaml"),
        _recipe("han", "light", 50_000, 150_000, tasks=_TEXTS, second_choice=True, sweep="sweeps/han.yaml"),
        _recipe("ap_cnn", "light", 25_000, 70_000, tasks=("qa",), second_choice=True, sweep="sweeps/ap_cnn.yaml"),
        _recipe("esim", "light", 5_000, 15_000, tasks=_LABELLED_PAIRS, second_choice=True, sweep="sweeps/esim.yaml"),
        _recipe("frozen_encoder", "frozen", 400_000, 3_300, **_ENGLISH, sweep=_FROZEN),
        _recipe("frozen_multilingual", "frozen", 400_000, 1_300, "frozen_encoder", **_ANY_LANGUAGE, sweep=_FROZEN),
        _recipe("frozen_mpnet", "frozen", 400_000, 450, "frozen_encoder", **_LARGE, sweep=_FROZEN),
        _frozen_retriever("frozen_retriever", 3_300, **_ENGLISH),
        _frozen_retriever("frozen_retriever_multilingual", 1_300, **_ANY_LANGUAGE),
        _recipe("retriever", "fine-tuned", 1_600, 3_300, **_ENGLISH, sweep=_RETRIEVER),
        _recipe("retriever_multilingual", "fine-tuned", 850, 1_300, "retriever", **_ANY_LANGUAGE, sweep=_RETRIEVER),
        _recipe("bert_reranker", "fine-tuned", 1_600, 3_300, tasks=("qa",), **_ENGLISH, sweep="sweeps/bert_small.yaml"),
        _recipe("bert_small", "fine-tuned", 1_600, 3_300, tasks=_NOT_QA, **_ENGLISH, sweep="sweeps/bert_small.yaml"),
        _recipe(
            "bert_multilingual",
            "fine-tuned",
            850,
            1_300,
            english=False,
            start_seconds=20,
            sweep="sweeps/bert_small.yaml",
        ),
        _recipe(
            "bert_mpnet",
            "fine-tuned",
            230,
            450,
            "bert_small",
            **_LARGE | {"set": {"model.encoder": MPNET, "model.lr": 4e-5}},
        ),
    )
}
