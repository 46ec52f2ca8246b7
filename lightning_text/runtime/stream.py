"""Predictions for a stream of rows, a chunk at a time."""

import logging
from collections.abc import Iterable, Iterator

from lightning_text.readers.inputs import InputRow
from lightning_text.readers.table import count
from lightning_text.runtime.answer_ranks import Predicted, with_ranks
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.text.task_kinds import KINDS

log = logging.getLogger(__name__)


def predict_rows(predictor: BasePredictor, rows: Iterable[InputRow], top_k: int | None = None) -> Iterator[Predicted]:
    """Each row with its prediction, in order. At the end, logs how many texts were empty or cut."""
    chunks = _scored(predictor, rows, top_k)
    return with_ranks(chunks) if KINDS[predictor.task].ranks else chunks


def row_strings(predictor: BasePredictor, rows: list[InputRow]) -> tuple[list[str], list[str] | None]:
    """What `score` takes for these rows."""
    return [row.text for row in rows], [row.pair or "" for row in rows] if predictor.schema.pairs else None


def _scored(predictor: BasePredictor, rows: Iterable[InputRow], top_k: int | None) -> Iterator[Predicted]:
    outputs, total, truncated, empty = len(predictor.labels), 0, 0, 0
    for chunk in predictor.chunks((row, _size(row, outputs)) for row in rows):
        texts, pairs = row_strings(predictor, chunk)
        scored = predictor.score(texts, pairs)
        total, truncated, empty = total + len(chunk), truncated + scored.truncated, empty + scored.empty
        yield list(zip(chunk, predictor.records_of(scored.scores, texts, pairs, top_k)))
    if not total:
        log.warning("The input has no rows.")
    if empty:
        log.warning("%s of %s had an empty text, so the prediction is a guess.", f"{empty:,}", count(total, "row"))
    if truncated:
        log.warning("%s of %s had a text truncated to what the model reads.", f"{truncated:,}", count(total, "row"))


def _size(row: InputRow, outputs: int) -> int:
    """The other columns and the probabilities are held as long as the text is, and may be far larger."""
    return sum(map(len, map(str, row.fields.values()))) + 30 * (len(row.fields) + outputs)
