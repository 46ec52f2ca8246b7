"""Comparing a bundle with the run that it came from."""

import logging
import time
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.inference.predictor import Predictor
from lightning_text.models.support.searching import searched_by
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.tasks.base import Evaluation
from lightning_text.text.features import TextWithFeatures
from lightning_text.text.schema import TextSchema
from lightning_text.training.first_stage import use_first_stage

log = logging.getLogger(__name__)
TOLERANCE = 1e-4  # Of a score, or of its size where that is above 1. Regression counts in standard deviations.


def made_up_texts(schema: TextSchema, lengths: list[int], seed: int) -> list[str]:
    """Sentences of the model's own words, each as common as in training."""
    words, rng = schema.vocabulary, np.random.default_rng(seed)
    chances = (words.counts + 1) / (words.counts + 1).sum()
    space = " " if schema.tokenizer.kind == "word" else ""
    drawn = ([words.words[i] or "xqz" for i in rng.choice(len(words), size, p=chances)] for size in lengths)
    sentences = ([space.join(text[start : start + 12]) for start in range(0, len(text), 12)] for text in drawn)
    return [". ".join(sentence[:1].upper() + sentence[1:] for sentence in text) for text in sentences]


def probes(schema: TextSchema) -> tuple[list[str], list[str]]:
    """First and second texts: ordinary, empty, of one token, unknown, known only from vectors, non-Latin, too long."""
    ordinary = made_up_texts(schema, [1, 2, 7, 20, 45, schema.tokenizer.max_length + 5], seed=1)
    extra = " ".join(schema.vocabulary.extra_words[:2] + schema.vocabulary.extra_words[-2:])
    texts = [*ordinary, "", "xqzj jjwv vvkq", extra, "好。很好！Καλημέρα, мир. สวัสดีครับ 🙂"]
    firsts = [TextWithFeatures.of(text, _made_up_cells(schema, row)) for row, text in enumerate([*texts, texts[3]])]
    return [*firsts, ""], [*texts[::-1], texts[3], ""]


def _made_up_cells(schema: TextSchema, row: int) -> list[str]:
    choices = (
        [*map(str, each.knots), "1e30"] if each.knots else [*each.categories, "xqzj"] for each in schema.features
    )
    return [values[-row % len(values)] for values in choices]


def difference(run: BasePredictor, bundle: BasePredictor, embeds: bool) -> float:
    """The largest difference on the test rows, which the bundle gets together and one at a time."""
    texts, seconds = probes(run.schema)
    pairs = seconds if run.schema.pairs else None
    alone = [bundle.run_model([text], pairs and [second]).scores for text, second in zip(texts, seconds)]
    expected, unit = run.score(texts, pairs).scores, run.schema.scale.get("std", 1)
    found = (bundle.run_model(texts, pairs).scores, np.concatenate(alone))
    compared = [(expected / unit, scores / unit) for scores in found]
    if embeds:
        vectors = run.embed(texts)
        compared += [(vectors, bundle.run_encoder(texts)), (vectors[3:4], bundle.run_encoder(texts[3:4]))]
    gaps = [np.max(np.abs(a - b) / np.maximum(np.abs(a), 1)) if a.shape == b.shape else np.inf for a, b in compared]
    return float(np.max(gaps))


def milliseconds(bundle: BasePredictor) -> float:
    """The median time from one text of 20 words, or a pair of them, to its record."""
    times: list[float] = []
    texts = made_up_texts(bundle.schema, [20] * 51, seed=2)
    for text, pair in pairwise(texts):
        row, started = TextWithFeatures.of(text, _made_up_cells(bundle.schema, 0)), time.perf_counter()
        bundle.records(row, pair if bundle.schema.pairs else None)
        times.append(time.perf_counter() - started)
        if sum(times) > 0.1 and len(times) >= 5:
            break
    return 1000 * float(np.median(times))


def on_validation(run: Predictor, bundle: BasePredictor, data_options: dict[str, Any] | None) -> dict[str, Any] | None:
    """The run's and the bundle's first metric on the validation split, if its data can still be read."""
    try:
        if not data_options:
            raise UserError("The model was not saved with the options of its data.")
        data = TextDataModule(**{name: value for name, value in data_options.items() if not name.startswith("_")})
        use_first_stage(data, trust=False)
        data.follow(run.model)
        split = data.split("val")
    except UserError as error:
        log.warning("The change on validation was not measured, since the run's data cannot be read. %s", error)
        return None
    batch, task = split.batch(np.arange(len(split))), run.model.task
    texts, pairs = batch.text.strings(), None if batch.pair is None else batch.pair.strings()
    found: dict[str, Any] = {"metric": task.metric_names[0], "rows": len(split)}
    for name, predictor in (("run", run), ("bundle", bundle)):
        if split.collection is None:
            evaluation = Evaluation.of(batch, torch.from_numpy(predictor.score(texts, pairs).scores))
        else:
            evaluation = searched_by(predictor, split)
        found[name] = task.metrics(evaluation)[found["metric"]]
    return found
