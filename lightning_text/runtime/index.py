"""Searching an index: a bundle, the vectors of a collection, and optionally a second bundle that reranks."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_text.errors import UserError
from lightning_text.runtime import index_files as files
from lightning_text.runtime.bundle import BundlePredictor
from lightning_text.runtime.output import Columns
from lightning_text.runtime.predictor import require_positive, shared_ranks
from lightning_text.runtime.strings import Texts, strings
from lightning_text.text.bm25 import BM25Matrix
from lightning_text.text.lexicon import Indices
from lightning_text.text.records import Record
from lightning_text.text.search import RERANKED, FirstStage, highest, reranked


class Index(BundlePredictor):
    """A collection that `search` looks through. The other methods are those of its first model."""

    def __init__(
        self, folder: Path, manifest: dict[str, Any], batch_size: int = 256, threads: int | None = None
    ) -> None:
        self.index_folder, self.manifest = folder.resolve(), manifest
        self._files = contents = files.read_contents(folder, manifest)
        parts = folder / manifest["folder"]
        super().__init__(parts / files.MODEL, batch_size, threads)
        self.reranker = None
        if files.RERANKER in manifest["models"]:
            self.reranker = BundlePredictor(parts / files.RERANKER, batch_size, threads)
        arrays = {name: np.frombuffer(contents[name], kind) for name, kind in files.TYPES.items() if name in contents}
        self._row_starts, self._spans = arrays[files.ROW_STARTS], arrays[files.PASSAGES].reshape(-1, 2)
        self.first_stage = stage = FirstStage(arrays[files.PASSAGE_STARTS], None)
        if files.BM25_WORDS in contents:
            matrix = {name: arrays[file] for name, file in files.BM25_ARRAYS.items()}
            stage.bm25 = BM25Matrix(json.loads(contents[files.BM25_WORDS][:]), matrix, len(self._spans))
        if files.VECTORS in contents:
            stage.vectors, stage.encode = arrays[files.VECTORS].reshape(len(self._spans), -1), self.embed
            stage.bm25_weight = self.search_settings.weight

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self.index_folder, self.batch_size, self.threads)

    def __repr__(self) -> str:
        models = self.name + (f", then {self.reranker.name}" if self.reranker else "")
        return f"<Index: {self.manifest['answers']:,} answers, searched by {models}>"

    def search(self, questions: Texts, top_k: int = 10) -> Any:
        """The collection's best rows, best first, each with its own columns and its `index`, `score` and `rank`.

        One question gets one list; an iterable of questions gets a list for each. Equal scores share a rank.
        """
        require_positive("top_k", top_k)
        asked, single = strings(questions, "questions"), isinstance(questions, str)
        for number, question in enumerate(asked):
            if not question.strip():
                raise UserError(f"{'The question' if single else f'questions[{number}]'} is empty. Give it some text.")
        found = [
            results
            for start in range(0, len(asked), self.batch_size)
            for results in self._search(asked[start : start + self.batch_size], top_k)
        ]
        return found[0] if single else found

    def _search(self, questions: Sequence[str], top_k: int) -> Iterator[list[Record]]:
        stage, reranker = self.first_stage, self.reranker
        for question, passage_scores in zip(questions, stage.passage_scores(questions)):
            scores = stage.answer_scores(passage_scores)
            answers = highest(scores, max(top_k, RERANKED) if reranker else top_k)
            scores, rows = scores[answers], self._rows(answers)
            if reranker:
                spans = self._spans[stage.best_passages(passage_scores, answers[:RERANKED])].tolist()
                passages = [row["text"][start:end] for row, (start, end) in zip(rows, spans)]
                pair_scores = reranker.pair_scores([question] * len(passages), passages)
                scores = reranked(scores, np.arange(len(passages)), pair_scores, reranker.search_settings.weight)
            order, columns = highest(scores, top_k), Columns(quiet=True)
            ranked = zip(order.tolist(), scores[order].tolist(), shared_ranks(scores[order]))
            yield [
                columns.join(rows[place]["columns"], {"index": rows[place]["index"], "score": score, "rank": rank})
                for place, score, rank in ranked
            ]

    def _rows(self, answers: Indices) -> list[dict[str, Any]]:
        bounds = zip(self._row_starts[answers].tolist(), self._row_starts[answers + 1].tolist())
        return [json.loads(self._files[files.ROWS][start:end]) for start, end in bounds]


def load_index(path: str | os.PathLike[str], *, batch_size: int = 256, threads: int | None = None) -> Index:
    if not files.is_index(path):
        raise UserError(
            f"{path} is not an index: it has no {files.MANIFEST}. "
            "`lt-run index` makes one from a run and a file of answers."
        )
    return _open(Path(path).expanduser(), batch_size, threads)


def _open(folder: Path, batch_size: int, threads: int | None) -> Index:
    while True:
        manifest = files.read_manifest(folder)
        try:
            return Index(folder, manifest, batch_size, threads)
        except UserError:
            if files.read_manifest(folder) == manifest:  # Otherwise it was replaced meanwhile, so open the new one.
                raise


def search(index: str | os.PathLike[str] | Index, questions: Texts, top_k: int = 10) -> Any:
    """The best rows of an index for a question, or a list of those for each of several questions.

    Args:
        index: The folder that `index` wrote. To search it many times, open it once with `load`.
        questions: A string, or an iterable of strings.
        top_k: The most rows for each question.
    """
    return (index if isinstance(index, Index) else load_index(index)).search(questions, top_k)
