"""Predictions for a stream of rows, a chunk at a time."""

import logging
from collections.abc import Iterable, Iterator

from lightning_text.data.readers import InputRow
from lightning_text.data.readers.table import count
from lightning_text.inference.answer_ranks import Predicted, with_ranks
from lightning_text.inference.predictor import Predictor

log = logging.getLogger(__name__)


def predict_rows(predictor: Predictor, rows: Iterable[InputRow]) -> Iterator[Predicted]:
    """Each row with its prediction, in order. At the end, logs how many texts were empty or cut."""
    chunks = _scored(predictor, rows)
    return with_ranks(chunks) if predictor.task == "qa" else chunks


def _scored(predictor: Predictor, rows: Iterable[InputRow]) -> Iterator[Predicted]:
    model, total, truncated, empty = predictor.model, 0, 0, 0
    for chunk in predictor.chunks((row, _size(row, model.task.outputs)) for row in rows):
        pairs = [row.pair or "" for row in chunk] if model.schema.pairs else None
        scored = predictor.score([row.text for row in chunk], pairs)
        total, truncated, empty = total + len(chunk), truncated + scored.truncated, empty + scored.empty
        yield list(zip(chunk, model.task.decode(scored.scores)))
    if not total:
        log.warning("The input has no rows.")
    if empty:
        log.warning("%s of %s had an empty text, so the prediction is a guess.", f"{empty:,}", count(total, "row"))
    if truncated:
        log.warning("%s of %s had a text truncated to what the model reads.", f"{truncated:,}", count(total, "row"))


def _size(row: InputRow, outputs: int) -> int:
    """The other columns and the probabilities are held as long as the text is, and may be far larger."""
    return sum(map(len, map(str, row.fields.values()))) + 30 * (len(row.fields) + outputs)
