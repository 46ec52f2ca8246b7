"""The first job: check the options, read the data, and time the machine that the work will run on."""

import inspect
import time
from dataclasses import dataclass, field
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.auto.recipes import RECIPES, Recipe
from lightning_text.experiments.bundle_cost import spread_sample, typical_rows
from lightning_text.text.task_kinds import KINDS

REFERENCE_GFLOPS = 140.0  # The geometric mean of a core's rates in fp32 and in the precision of training
_FEW_VALIDATION_ROWS, _FEW_ROWS = 300, 600  # Cross-validate below the first, and with more folds below the second.
# Rows outside the commonest class. Cross-validate if validation has few, and let a sample of it keep enough.
_FEW_RARE, _ENOUGH_RARE, _MOST_TO_FOLD = 30, 100, 20_000
_HELD_OUT_TOKENS_A_SECOND = 600  # Of the budget. Every candidate reads the validation rows, and two read test.
_BYTES_PER_TOKEN = 4
_HELD_OUT_TOKENS = 400_000  # A small budget still gets 1,000 rows, unless fewer have this many.
_COMMON_WORDS = 0.2  # English text has at least this share of its commonest words; other languages under a tenth.


@dataclass(frozen=True)
class Survey:
    name: str
    kind: str
    fingerprint: str
    rows: dict[str, int]  # Before any sampling. Under cross-validation, train includes validation.
    labels: int
    lengths: list[list[float]]  # For a sample of rows, about how many tokens each of their texts has
    typical_rows: list[dict[str, str]]  # The texts and features of some rows of about the median length
    correct_share: float  # For QA
    english: bool
    folds: int | None
    held_out_rows: int | None  # The size that validation and test are cut to, if either is
    unlabelled_rows: int
    metric: str
    test: bool
    wandb: bool
    speed: float  # Against the reference core
    bf16: bool
    pinned: dict[str, Any]  # Options that make every candidate read the same rows, from any folder
    takes: dict[str, list[str]]  # For each recipe, those of the user's model options that it has
    notes: list[str]
    warnings: list[str]
    commonest: list[str] = field(default_factory=list)  # The best answer that ignores the text, if there are labels
    collection_tokens: float = 0  # In all the answers of a search

    def held_out(self, split: str) -> int:
        return min(self.rows.get(split, 0), self.held_out_rows or self.rows.get(split, 0))


@dataclass(frozen=True)
class FewRows:
    """In place of a survey, for data that has no validation split because few rows, or none, are labelled."""

    name: str
    fingerprint: str
    labelled_rows: int
    unlabelled_rows: int
    typical_rows: list[dict[str, str]]
    english: bool
    pinned: dict[str, Any]
    notes: list[str]


def survey(options: dict[str, Any], seconds: float) -> Survey | FewRows:
    from lightning_text.config.run_config import RunConfig
    from lightning_text.data.inspection import is_imbalanced, label_counts, leak_warnings
    from lightning_text.experiments.sweep.checks import checked
    from lightning_text.text.schema import task_kind
    from lightning_text.training.building import instantiate, with_absolute_paths, with_precision

    general = {key: value for key, value in options.items() if not key.startswith("model.")}
    settings = with_precision(checked(RunConfig(["configs/textcnn.yaml", general])).settings)
    paths = with_absolute_paths(settings)
    if not settings["data.val_fraction"]:
        raise UserError("`lt-run auto` chooses by validation, so --data.val_fraction must be above 0.")
    pinned = {"data.dataset": paths["data.dataset"]}
    model, data, *_ = instantiate(settings)
    data.follow(model)
    corpus = data.corpus
    if corpus.task == "text":
        raise UserError(f"{corpus.name} has no labels to learn. Name their column with --data.label_column.")
    if corpus.private and corpus.pairs:  # Models agree about single texts, and a pin would have the file parsed again.
        pinned["data.task"] = corpus.task
    if corpus.task == "retrieval":
        if settings["unlabelled"]:
            raise UserError("--unlabelled does not apply to a search. Give further answers with --data.collection.")
        pinned["data.task"] = corpus.task
        pinned |= {key: paths[key] for key in ("data.collection", "data.first_stage") if paths[key]}
    if settings["unlabelled"]:
        pinned["unlabelled"] = paths["unlabelled"]
    if settings["data.labels"]:
        pinned["data.labels"] = paths["data.labels"]
    if "val" not in corpus.splits:
        return _few_rows(data, pinned)
    kind = task_kind(corpus.task, len(corpus.labels), corpus.multilabel, corpus.pairs)
    rows, folds = {name: len(table) for name, table in corpus.splits.items()}, None
    counts = {} if KINDS[kind].ranks else label_counts(corpus.splits["train"], corpus)
    rare_share = 1 - max(counts.values()) / rows["train"] if is_imbalanced(corpus) else 1.0
    few = rows["val"] < _FEW_VALIDATION_ROWS or (
        rare_share * rows["val"] < _FEW_RARE and rows["train"] <= _MOST_TO_FOLD
    )
    # A search needs its validation split, which chooses the weight of BM25 and guards the frozen start.
    if (
        few
        and kind != "retrieval"
        and "val is" in corpus.protocol
        and not settings["data.phrases"]
        and settings["data.time_column"] is None
    ):
        rows["train"] += rows.pop("val")
        folds = 5 if rows["train"] < _FEW_ROWS else 3
    lengths, english = _texts(corpus.splits["train"])
    enough_rare = round(_ENOUGH_RARE / max(rare_share, 1e-6))
    most = settings["data.max_held_out_rows"] or max(_held_out_rows(lengths, seconds), enough_rare)
    bf16 = str(settings["trainer.precision"]).startswith("bf16")
    return Survey(
        *(corpus.name, kind, corpus.fingerprint, rows, len(corpus.labels), lengths),
        correct_share=float(corpus.splits["train"]["label"].to_numpy().mean()) if kind == "qa" else 1.0,
        english=english,
        typical_rows=typical_rows(corpus.splits["train"]),
        folds=folds,
        held_out_rows=most if max(rows.get("val", 0), rows.get("test", 0)) > most else None,
        unlabelled_rows=_unlabelled_rows(settings["unlabelled"], data) if settings["unlabelled"] else 0,
        metric=_metric(settings["monitor"], corpus),
        test=settings["test"] and "test" in rows,
        wandb=settings["wandb"],
        speed=_speed(settings["trainer.accelerator"], bf16),
        bf16=bf16,
        pinned=pinned,
        takes=_model_options(options, kind),
        notes=corpus.notes,
        warnings=leak_warnings(corpus),
        collection_tokens=0 if corpus.collection is None else corpus.collection.nbytes / _BYTES_PER_TOKEN,
        commonest=sorted(counts, key=counts.__getitem__)[-1:],
    )


def _few_rows(data: Any, pinned: dict[str, Any]) -> FewRows:
    import pyarrow as pa

    from lightning_text.data.unlabelled import read_unlabelled
    from lightning_text.store.files import digest

    corpus, train = data.corpus, data.corpus.splits["train"]
    texts = read_unlabelled(pinned["unlabelled"], data) if "unlabelled" in pinned else []
    typical = pa.table({"text": texts}) if texts else train
    fingerprint, labelled = digest(corpus.fingerprint, texts), len(train) - corpus.name_rows
    # Names lack the common words that give English away.
    english = _texts(typical)[1] if texts or labelled else "".join(train["text"].to_pylist()).isascii()
    return FewRows(corpus.name, fingerprint, labelled, len(texts), typical_rows(typical), english, pinned, corpus.notes)


def _texts(train: Any) -> tuple[list[list[float]], bool]:
    """The lengths of a sample of rows, and whether they are in English."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    from lightning_text.training.distillation.altering import words_of
    from lightning_text.training.distillation.texts import rows_of

    sample = rows_of(spread_sample(train))
    words = [[words_of(text.lower()) for text in row] for row in sample]
    common = [word in ENGLISH_STOP_WORDS for row in words for text in row for word in text]
    english = sum(common) >= _COMMON_WORDS * len(common)
    letters = 4.3 if english else 3.4  # In an encoder's token. A word is at least one, and each end has a mark.
    lengths = [[max(len(own), len(text) / letters) + 2 for text, own in zip(*row)] for row in zip(sample, words)]
    return lengths, english


def _held_out_rows(lengths: list[list[float]], seconds: float) -> int:
    tokens = sum(map(sum, lengths)) / len(lengths)
    least = min(max(round(_HELD_OUT_TOKENS / tokens, -2), _FEW_VALIDATION_ROWS), 1000)
    return int(min(max(round(_HELD_OUT_TOKENS_A_SECOND * seconds / tokens, -3), least), 20_000))


def _unlabelled_rows(path: str, data: Any) -> int:
    """Read now, so that a fault in the file does not wait for the first student."""
    from lightning_text.data.features import fit_features
    from lightning_text.training.distillation.texts import held_out_check, unlabelled_rows

    features = fit_features(data.corpus, data.options.categorical_columns)
    return len(unlabelled_rows(path, data.corpus, features, held_out_check(data.corpus)))


def _metric(monitor: str | None, corpus: Any) -> str:
    from lightning_text.data.inspection import is_imbalanced
    from lightning_text.tasks.metric_names import metric_names

    names = metric_names(corpus.task, len(corpus.labels), corpus.multilabel, is_imbalanced(corpus))
    if (metric := (monitor or names[0]).removeprefix("val_")) not in names:
        raise UserError(f"--monitor {metric} is not a metric of this task. Choose from: {', '.join(names)}.")
    return metric


def _model_options(options: dict[str, Any], kind: str) -> dict[str, list[str]]:
    from lightning_text.config.run_config import RunConfig
    from lightning_text.experiments.sweep.checks import checked

    given = [key for key in options if key.startswith("model.")]
    recipes = [recipe for recipe in RECIPES.values() if recipe.does(kind)]
    takes = {recipe.name: [key for key in given if key.split(".")[1] in _arguments(recipe)] for recipe in recipes}
    for key in given:
        if not (recipe := next((recipe for recipe in recipes if key in takes[recipe.name]), None)):
            raise UserError(f"None of the models that `lt-run auto` tries on this data has the option --{key}.")
        checked(RunConfig([recipe.config, {key: options[key]}]))
    return takes


def _arguments(recipe: Recipe) -> set[str]:
    """Its model's own, and those that it passes on to a base class."""
    names: set[str] = set()
    for cls in (cls for cls in recipe.model.load().__mro__ if "__init__" in vars(cls)):
        names |= (own := inspect.signature(cls.__init__).parameters).keys()
        if "kwargs" not in own:
            break
    return names


def _speed(accelerator: str, bf16: bool) -> float:
    """From the rate of an encoder's matrix products. The rest of a step gains less from a faster machine."""
    import torch

    device = "cuda" if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available() else "cpu"
    ratio = 1.0
    for dtype in (torch.float32, torch.bfloat16 if bf16 else torch.float32):
        left, right = (torch.ones(shape, dtype=dtype, device=device) for shape in ((512, 384), (384, 1536)))
        times = []
        for _ in range(20):
            started = time.perf_counter()
            (left @ right)[0, 0].item()
            times.append(time.perf_counter() - started)
        ratio *= (2e-9 * left.numel() * right.shape[1] / min(times) / REFERENCE_GFLOPS) ** 0.5
    return min(ratio, ratio**0.6)
