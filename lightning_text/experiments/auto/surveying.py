"""The first job: check the options, read the data, and time the machine that the work will run on."""

from typing import Any

import pyarrow as pa

from lightning_text.config.run_config import RunConfig
from lightning_text.config.settings import Settings
from lightning_text.data.catalogue import rare_class_metric
from lightning_text.data.corpus import Corpus
from lightning_text.data.features import fit_features
from lightning_text.data.inspection import is_imbalanced, label_counts, leak_warnings
from lightning_text.data.unlabelled import read_unlabelled
from lightning_text.errors import UserError
from lightning_text.experiments.auto.request import Request
from lightning_text.experiments.auto.survey import FewRows, ModelFacts, Survey
from lightning_text.experiments.bundle_cost import spread_sample, typical_rows
from lightning_text.experiments.sweep.checks import checked
from lightning_text.experiments.yaml_files import read_file
from lightning_text.models.encoder import EncoderModel
from lightning_text.models.registry import registry
from lightning_text.ops.speed import encoder_gflops
from lightning_text.pretrained.coverage import ENGLISH, choose_encoder
from lightning_text.readers.table import quote
from lightning_text.store.files import digest
from lightning_text.store.run_files import dotted
from lightning_text.tasks.metric_names import metric_names
from lightning_text.text.schema import task_kind
from lightning_text.text.task_kinds import KINDS
from lightning_text.training.building import instantiate, with_absolute_paths, with_precision
from lightning_text.training.distillation.altering import words_of
from lightning_text.training.distillation.texts import held_out_check, rows_of, unlabelled_rows

_REFERENCE_GFLOPS = 420.0  # In bf16, of the core that the portfolio's speeds are for
_FEW_VALIDATION_ROWS, _FEW_ROWS = 300, 600  # Cross-validate below the first, and with more folds below the second.
# Rows outside the commonest class. Cross-validate if validation has few, and let a sample of it keep enough.
_FEW_RARE, _ENOUGH_RARE, _MOST_TO_FOLD = 30, 100, 20_000
_HELD_OUT_TOKENS_A_SECOND = 600  # Of the budget. Every candidate reads the validation rows, and two read test.
_BYTES_PER_TOKEN = 4
_RARE = "The label {} is rare, with {:,} of the training rows. Models are compared by {}."
_HELD_OUT_TOKENS = 400_000  # A small budget still gets 1,000 rows, unless fewer have this many.


def survey(request: Request) -> Survey | FewRows:
    options = request.options
    general = {key: value for key, value in options.items() if not key.startswith("model.")}
    settings = with_precision(checked(RunConfig(["configs/textcnn.yaml", general])).settings)
    if not settings["data.val_fraction"]:
        raise UserError("`lt-run auto` chooses by validation, so --data.val_fraction must be above 0.")
    model, data, *_ = instantiate(settings)
    data.follow(model)
    corpus = data.corpus
    if corpus.task == "text":
        raise UserError(f"{corpus.name} has no labels to learn. Name their column with --data.label_column.")
    if corpus.task == "retrieval" and settings["unlabelled"]:
        raise UserError("--unlabelled does not apply to a search. Give further answers with --data.collection.")
    pinned = _pinned(settings, corpus)
    if "val" not in corpus.splits:
        return _few_rows(data, pinned, request)
    kind = task_kind(corpus.task, len(corpus.labels), corpus.multilabel, corpus.pairs)
    rows, unlabelled = {name: len(table) for name, table in corpus.splits.items()}, 0
    counts = {} if KINDS[kind].ranks else label_counts(corpus.splits["train"], corpus)
    rare_share = 1 - max(counts.values()) / rows["train"] if is_imbalanced(corpus) else 1.0
    if folds := _folds(settings, corpus, rare_share):
        rows["train"] += rows.pop("val")
    tokens, vocabulary = _texts(corpus.splits["train"], options)
    enough_rare = round(_ENOUGH_RARE / max(rare_share, 1e-6))
    most = settings["data.max_held_out_rows"] or max(_held_out_rows(tokens, request.seconds), enough_rare)
    if path := settings["unlabelled"]:  # Read now, so that a fault in the file does not wait for the first student.
        features = fit_features(corpus, data.options.categorical_columns)
        unlabelled = len(unlabelled_rows(path, corpus, features, held_out_check(corpus)))
    metric, rarest = _metric(settings["monitor"], corpus), min(counts, key=counts.__getitem__, default="")
    gflops = encoder_gflops(settings["trainer.accelerator"], str(settings["trainer.precision"]).startswith("bf16"))
    return Survey(
        *(corpus.name, kind, corpus.fingerprint, rows, len(corpus.labels), tokens),
        vocabulary=vocabulary,
        typical_rows=typical_rows(corpus.splits["train"]),
        folds=folds,
        held_out_rows=most if max(rows.get("val", 0), rows.get("test", 0)) > most else None,
        unlabelled_rows=unlabelled,
        metric=metric,
        test=settings["test"] and "test" in rows,
        wandb=settings["wandb"],
        speed=(gflops / _REFERENCE_GFLOPS) ** 0.6,  # The rest of a step gains less than its products.
        pinned=pinned,
        models=_models(request, kind),
        notes=[*corpus.notes, *([_RARE.format(quote(rarest), counts[rarest], metric)] if rare_share < 1 else [])],
        warnings=leak_warnings(corpus),
        collection_tokens=0 if corpus.collection is None else corpus.collection.nbytes / _BYTES_PER_TOKEN,
        commonest=sorted(counts, key=counts.__getitem__)[-1:],
    )


def _pinned(settings: Settings, corpus: Corpus) -> dict[str, Any]:
    """The options that make every candidate read the same rows, from any folder."""
    paths, searches = with_absolute_paths(settings), corpus.task == "retrieval"
    files = (
        "data.dataset",
        "unlabelled",
        "data.labels",
        *(("data.collection", "data.first_stage") if searches else ()),
    )
    pinned = {key: paths[key] for key in files if paths[key]}
    # Models agree about single texts, and a pin would have the file parsed again.
    return pinned | ({"data.task": corpus.task} if searches or (corpus.private and corpus.pairs) else {})


def _folds(settings: Settings, corpus: Corpus, rare_share: float) -> int | None:
    """How many to cross-validate on, where a validation split that was carved at random is too small to choose by."""
    train, val = len(corpus.splits["train"]), len(corpus.splits["val"])
    few = val < _FEW_VALIDATION_ROWS or (rare_share * val < _FEW_RARE and train <= _MOST_TO_FOLD)
    carved = "val is" in corpus.protocol and not settings["data.phrases"] and settings["data.time_column"] is None
    # A search needs its validation split, which chooses the weight of BM25 and guards the frozen start.
    if not (few and carved) or corpus.task == "retrieval":
        return None
    return 5 if train + val < _FEW_ROWS else 3


def _few_rows(data: Any, pinned: dict[str, Any], request: Request) -> FewRows:
    corpus, train = data.corpus, data.corpus.splits["train"]
    texts = read_unlabelled(pinned["unlabelled"], data) if "unlabelled" in pinned else []
    typical = pa.table({"text": texts}) if texts else train
    fingerprint, labelled = digest(corpus.fingerprint, texts), len(train) - corpus.name_rows
    vocabulary, rows = _texts(typical, request.options)[1], typical_rows(typical)
    able = {name for name, model in _models(request, "classification").items() if model.learns_from_names}
    for recipe in request.portfolio:
        if recipe.name in able and recipe.vocabulary in (None, vocabulary):
            return FewRows(corpus.name, fingerprint, labelled, len(texts), rows, recipe, pinned, corpus.notes)
    raise UserError("Too few rows are labelled to compare models. That needs a frozen_encoder in the portfolio.")


def _texts(train: Any, options: dict[str, Any]) -> tuple[float, str]:
    """About how many word pieces a row has, and the vocabulary for them. A user's own encoder counts as English."""
    sample = rows_of(spread_sample(train))
    texts = [text for row in sample for text in row]
    english = "model.encoder" in options or choose_encoder(texts) == ENGLISH
    letters = 4.3 if english else 3.4  # In an encoder's token. A word is at least one, and each end has a mark.
    pieces = sum(max(len(words_of(text)), len(text) / letters) + 2 for text in texts)
    return pieces / len(sample), "english" if english else "multilingual"


def _held_out_rows(tokens: float, seconds: float) -> int:
    least = min(max(round(_HELD_OUT_TOKENS / tokens, -2), _FEW_VALIDATION_ROWS), 1000)
    return int(min(max(round(_HELD_OUT_TOKENS_A_SECOND * seconds / tokens, -3), least), 20_000))


def _metric(monitor: str | None, corpus: Corpus) -> str:
    own = rare_class_metric(corpus.name, corpus.reader_version)
    names = metric_names(corpus.task, len(corpus.labels), corpus.multilabel, is_imbalanced(corpus), own)
    if (metric := (monitor or names[0]).removeprefix("val_")) not in names:
        raise UserError(f"--monitor {metric} is not a metric of this task. Choose from: {', '.join(names)}.")
    return metric


def _models(request: Request, kind: str) -> dict[str, ModelFacts]:
    """With an encoder of the user's own, the recipes that differ from others only in theirs are left out."""
    options, models = request.options, {}
    takers: dict[str, str] = {}  # For each of the user's model options, a config that has it
    shipped = {f"lightning_text.models.{entry.class_name}": entry for entry in registry().values()}
    for recipe in request.portfolio:
        if kind not in recipe.tasks or "model.encoder" in options.keys() & recipe.set.keys():
            continue
        settings = dotted(read_file(recipe.config)) | recipe.set
        entry = shipped.get(settings.get("model.class_path", ""))
        cls = entry.load() if entry else type(checked(RunConfig([recipe.config, recipe.set])).model)
        if kind in cls.tasks:
            defaults = cls.option_defaults()
            takes = [key for key in options if key.startswith("model.") and key.split(".")[1] in defaults]
            takers |= dict.fromkeys(takes, recipe.config)
            settings |= {key: options[key] for key in {*takes, "trainer.max_epochs"} & options.keys()}
            encoder, epochs = settings.get("model.encoder", defaults.get("encoder")), settings.get("trainer.max_epochs")
            runs, pruned = issubclass(cls, EncoderModel), cls.name == "pruned_bert"
            models[recipe.name] = ModelFacts(
                cls.baseline, runs, encoder, pruned, cls.learns_from_names, epochs or 1, takes
            )
    if not models:
        raise UserError(f"No recipe of the portfolio applies to this data, which is {kind}.")
    for key in (key for key in options if key.startswith("model.")):
        if key not in takers:
            raise UserError(f"None of the models that `lt-run auto` tries on this data has the option --{key}.")
        checked(RunConfig([takers[key], {key: options[key]}]))
    return models
