"""A trained model behind plain strings, with no Trainer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.loaders import EvaluationLoader
from lightning_text.data.split import Split
from lightning_text.errors import UserError
from lightning_text.inference.attribution import all_views
from lightning_text.inference.devices import find_device, full_precision
from lightning_text.inference.explanation import Explanation
from lightning_text.inference.strings import Texts, read_strings, strings
from lightning_text.models.base import Model
from lightning_text.ops.batch import Batch
from lightning_text.text.lexicon import UNKNOWN
from lightning_text.training.checkpoints import load_model

# Tokenised and sorted by length together: enough for even batches, and a bound on memory.
CHUNK_ROWS, CHUNK_CHARS = 8192, 4_000_000
Row = TypeVar("Row")


class Scored(NamedTuple):
    scores: np.ndarray  # Probabilities [N, K], or ranking scores [N]
    truncated: int  # Rows with a text that was cut
    empty: int  # Rows with a text of no tokens


class Predictor:
    """Each method takes a string or an iterable of them. Pairs come as a second argument, or as 2-tuples.

    One example given on its own gets one answer; an iterable gets one for each item, in order.
    """

    def __init__(self, model: Model, batch_size: int = 256) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise UserError(f"batch_size must be a whole number, 1 or more, not {batch_size!r}.")
        if not model.built:
            raise UserError(f"This {type(model).__name__} has no weights yet. Train it first, or load a run.")
        self.model, self.batch_size = model.eval(), batch_size

    def __repr__(self) -> str:
        return f"<Predictor: {self.name}, {self.task}, trained on {self.model.schema.dataset!r}>"

    @property
    def name(self) -> str:
        return self.model.name or type(self.model).__name__

    @property
    def task(self) -> str:
        """classification, multilabel, nli, paraphrase, qa, or text for a language model."""
        return self.model.schema.kind

    @property
    def labels(self) -> list[str]:
        """In the order of `predict_proba`'s columns."""
        return list(self.model.schema.labels)

    def records(self, texts: Texts, pairs: Texts | None = None) -> list[dict[str, Any]]:
        """The predictions as `lt-run predict` prints them: always a list."""
        return self.model.task.decode(self._scores(texts, pairs)[0])

    def predict(self, texts: Texts, pairs: Texts | None = None) -> Any:
        """For each text its label; its list of labels if multi-label; its score for QA."""
        scores, single = self._scores(texts, pairs)
        answers = [next(iter(record.values())) for record in self.model.task.decode(scores)]
        return answers[0] if single else answers

    def predict_proba(self, texts: Texts, pairs: Texts | None = None) -> np.ndarray:
        """[texts, labels], with the columns in the order of `labels`."""
        if self.task in ("qa", "text"):
            raise UserError("This model gives scores, not probabilities. Use predict, or rank for answers.")
        scores, single = self._scores(texts, pairs)
        return scores[0] if single else scores

    def embed(self, texts: Texts) -> np.ndarray:
        """[texts, width]: the vector that the model makes of each text. A model of pairs takes single texts too."""
        items, model = strings(texts, "texts"), self.model
        chunks = self.chunks((text, len(text)) for text in items or [""])  # The stand-in tells the width.
        splits = (Split.from_strings(model.schema, chunk) for chunk in chunks)
        vectors = np.concatenate([self._in_order(split, lambda batch: model.embed(batch.text)) for split in splits])
        return vectors[0] if isinstance(texts, str) else vectors[: len(items)]

    def rank(self, question: str, candidates: Texts) -> list[dict[str, Any]]:
        """The candidates, best first, each with its `text`, `score`, `rank` and `index` in the input.

        Equal scores share a rank. A model of pairs with two classes scores the probability of the second.
        """
        if self.task not in ("qa", "paraphrase"):
            raise UserError(f"Only models of QA or of pairs with two classes can rank; this one does {self.task}.")
        if not isinstance(question, str):
            raise UserError(f"The question must be one string, not {type(question).__name__}.")
        texts = strings(candidates, "candidates")
        scores = self._scores(question, texts)[0]
        scores = scores if scores.ndim == 1 else scores[:, 1]
        order = np.argsort(-scores, kind="stable")
        ranks = 1 + np.searchsorted(-scores[order], -scores[order])
        return [
            {"text": texts[index], "score": float(scores[index]), "rank": rank, "index": index}
            for index, rank in zip(order.tolist(), ranks.tolist())
        ]

    def explain(self, texts: Texts, pairs: Texts | None = None) -> Any:
        """For each text an `Explanation`: the prediction, and the views of how the model came to it."""
        firsts, seconds, single = read_strings(texts, pairs, self.model.schema.pairs)
        explanations = list(map(self.explain_one, firsts, seconds or repeat(None)))
        return explanations[0] if single else explanations

    def explain_one(self, text: str, pair: str | None) -> Explanation:
        if self.task == "text":
            raise UserError(f"{self.name} is a language model and predicts no label, so there is nothing to explain.")
        schema, pairs = self.model.schema, None if pair is None else [pair]
        scored = self.score([text], pairs)
        (prediction,) = self.model.task.decode(scored.scores)
        with torch.inference_mode(False), full_precision(self.model.device):
            batch = Split.from_strings(schema, [text], pairs).batch(np.arange(1))
            own, gradients = all_views(self.model, batch.to(self.model.device), prediction)
        notes = ["A text is too long for the model, which read only its first part."] * scored.truncated
        return Explanation(self.name, text, pair, prediction, own, gradients, notes)

    def score(self, texts: Sequence[str], pairs: Sequence[str] | None) -> Scored:
        """Score one chunk of strings, of which there must be some."""
        model, split = self.model, Split.from_strings(self.model.schema, texts, pairs)
        scores = self._in_order(split, model.scores)
        empty = np.any([text.forms[text.layout.starts] == UNKNOWN for text in split.columns.values()], axis=0)
        return Scored(scores, model.count_truncated(split), int(empty.sum()))

    def chunks(self, sized_rows: Iterable[tuple[Row, int]]) -> Iterator[list[Row]]:
        """Group rows, each given with its size in characters, into amounts fit for `score`."""
        chunk, total, most = list[Row](), 0, max(CHUNK_ROWS, self.batch_size)
        for row, size in sized_rows:
            chunk.append(row)
            total += size
            if len(chunk) == most or total >= CHUNK_CHARS:
                yield chunk
                chunk, total = [], 0
        if chunk:
            yield chunk

    def _in_order(self, split: Split, compute: Callable[[Batch], Tensor]) -> np.ndarray:
        """What `compute` gives for each row. It gets them in batches of similar length."""
        batches, device = EvaluationLoader(split, self.batch_size), self.model.device
        with torch.inference_mode(), full_precision(device):
            by_length = torch.cat([compute(batch.to(device)) for batch in batches]).cpu().numpy()
        if np.isnan(by_length).any():
            raise UserError("This model's scores are not numbers (NaN): its weights are damaged. Train it again.")
        return by_length[np.argsort(np.concatenate(batches.plan))]

    def _scores(self, texts: Texts, pairs: Texts | None) -> tuple[np.ndarray, bool]:
        firsts, seconds, single = read_strings(texts, pairs, self.model.schema.pairs)
        if not firsts:
            return np.zeros(0 if self.task == "qa" else (0, self.model.task.outputs), dtype=np.float32), False
        sizes = map(len, firsts) if seconds is None else (len(a) + len(b) for a, b in zip(firsts, seconds))
        cuts = (slice(rows[0], rows[-1] + 1) for rows in self.chunks(enumerate(sizes)))
        return np.concatenate([self.score(firsts[cut], seconds and seconds[cut]).scores for cut in cuts]), single


def load(
    run: str | PathLike[str] | Model, *, trust: bool = False, device: str | torch.device = "cpu", batch_size: int = 256
) -> Predictor:
    """Open a run folder or checkpoint.

    Args:
        run: A `Run` or its folder, whose best checkpoint is used; a checkpoint; or a trained model, which is copied.
        trust: Allow importing a model class from outside this package.
        device: cpu, cuda, cuda:N, or auto for a GPU if there is one.
        batch_size: The most rows scored at once.
    """
    with torch.inference_mode(False):  # Explanations need gradients to pass through the weights.
        # The copy leaves the caller's model in its own mode, precision and place.
        model = deepcopy(run) if isinstance(run, Model) else load_model(Path(run), trust)[0]
        return Predictor(model.float().to(find_device(device)), batch_size)
