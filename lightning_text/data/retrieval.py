"""Data for search: correct pairs, the collection that they are found in, and the wrong answers to train against."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa

from lightning_text.data.corpus import Corpus, Source, join_places, part_places
from lightning_text.errors import UserError
from lightning_text.readers.answers import read_answers
from lightning_text.readers.table import count
from lightning_text.store.files import digest
from lightning_text.text.bm25 import BM25Matrix
from lightning_text.text.lexicon import Indices
from lightning_text.text.passages import duplicate_key, passage_spans
from lightning_text.text.search import Encode, FirstStage, highest, unit_vectors
from lightning_text.text.tokenizer import Tokenizer

WRONG_ANSWERS = 10  # For each training question: the first stage's best-scored mistakes


def as_retrieval(corpus: Corpus, source: Source) -> Corpus:
    """From QA data that is already split. The splits keep the correct pairs, and every answer joins the collection."""
    if source.feature_columns:
        raise UserError("A search has only a question and the answers' text. Remove --data.feature_columns.")
    notes, splits, answers = list(corpus.notes), {}, list[str]()
    for name, table in join_places(corpus).items():
        own = table["pair"].to_pylist()
        answers += own
        questions = list(map(duplicate_key, table["text"].to_pylist()))
        first_rows: dict[tuple[str, str], int] = {}
        for row in np.flatnonzero(table["label"].to_numpy() == 1).tolist():
            first_rows.setdefault((questions[row], duplicate_key(own[row])), row)
        if not first_rows:
            raise UserError(f"The {name} split of {corpus.name} has no correct answer to search for.")
        table = table.set_column(table.column_names.index("group"), "group", pa.array(questions, pa.string()))
        splits[name] = table.take(list(first_rows.values()))
    if source.collection:
        answers += _further_answers(source, corpus, notes)
    corpus = with_answers(replace(corpus, task="retrieval", splits=splits, notes=notes), answers)
    assert corpus.collection is not None
    if len(corpus.collection) < 2:
        raise UserError(f"{corpus.name} has only one answer to search among. Add others with --data.collection.")
    return part_places(corpus)


def with_answers(corpus: Corpus, answers: Iterable[str]) -> Corpus:
    """With these in its collection too. That is sorted, so that a tie never favours the answers of one split."""
    distinct: dict[str, str] = {}
    for answer in (*([] if corpus.collection is None else corpus.collection.to_pylist()), *answers):
        distinct.setdefault(duplicate_key(answer), answer)
    return replace(corpus, collection=pa.array([distinct[key] for key in sorted(distinct)], pa.large_string()))


def _further_answers(source: Source, corpus: Corpus, notes: list[str]) -> list[str]:
    column, limit = corpus.columns.get("pair"), source.max_unpacked_gb
    rows = read_answers(str(source.collection), trained_column=column, max_unpacked_gb=limit, on_note=notes.append)
    try:
        texts = [row.text for row in rows]
    except UserError as error:  # That option names a column of the dataset, not of this file.
        raise UserError(str(error).replace("with --data.text_column", f"{column or 'answer'!r} in the file")) from error
    if not (answers := [text.encode(errors="replace").decode() for text in texts if text.strip()]):
        raise UserError(f"--data.collection {source.collection} has no answers. Put one on each row, or leave it out.")
    if empty := len(texts) - len(answers):
        notes.append(f"Skipped {count(empty, 'row')} of the collection with no answer.")
    return answers


class Passages:
    """A collection as a model with this tokeniser reads it."""

    def __init__(self, answers: list[str], tokenizer: Tokenizer) -> None:
        spans = [passage_spans(answer, tokenizer) for answer in answers]
        self.texts = [answer[start:end] for answer, own in zip(answers, spans) for start, end in own]
        self.starts = np.fromiter(accumulate(map(len, spans), initial=0), np.int64)

    @cached_property
    def bm25(self) -> BM25Matrix:
        return BM25Matrix.of(self.texts)

    def searched_by(self, encode: Encode | None, bm25_weight: float = 0.0) -> FirstStage:
        vectors = None if encode is None else unit_vectors(encode(self.texts))
        return FirstStage(self.starts, self.bm25, vectors, encode, bm25_weight)


@dataclass(frozen=True, eq=False)
class Searcher:
    """A trained first stage, as the data needs to know it."""

    tokenizer: Tokenizer
    encode: Encode | None  # None for BM25
    bm25_weight: float


class Collection:
    """A corpus's answers, and the first stage that proposes them: BM25, unless a trained one is given."""

    def __init__(self, corpus: Corpus, tokenizer: Tokenizer, searcher: Searcher | None) -> None:
        assert corpus.collection is not None
        self.corpus, self.tokenizer, self.answers = corpus, tokenizer, corpus.collection.to_pylist()
        self.searcher = searcher or Searcher(tokenizer, None, 0.0)
        self._numbers = {duplicate_key(answer): number for number, answer in enumerate(self.answers)}

    @cached_property
    def passages(self) -> Passages:
        """For the model that is trained or scored."""
        return Passages(self.answers, self.tokenizer)

    @cached_property
    def first_stage_passages(self) -> Passages:
        own = self.searcher.tokenizer
        return self.passages if own == self.tokenizer else Passages(self.answers, own)

    @cached_property
    def first_stage(self) -> FirstStage:
        return self.first_stage_passages.searched_by(self.searcher.encode, self.searcher.bm25_weight)

    def answer_numbers(self, table: pa.Table) -> Indices:
        """Where each row's answer is in the collection."""
        if "answer" in table.column_names:
            return table["answer"].to_numpy()
        return np.array([self._numbers[duplicate_key(answer)] for answer in table["pair"].to_pylist()], np.int64)

    @cached_property
    def for_training(self) -> Corpus:
        """The corpus with the first stage's mistakes added to train, as rows with the label 0.

        Of a long answer, a row has the passage that the first stage finds best. `answer` has the answer's number.
        """
        if "train" not in self.corpus.splits:
            return self.corpus
        train, stage = self.corpus.splits["train"], self.first_stage
        correct, members = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for table in self.corpus.splits.values():
            for question, answer in zip(table["group"].to_pylist(), self.answer_numbers(table).tolist()):
                correct[question].append(answer)
        for row, question in enumerate(train["group"].to_pylist()):
            members[question].append(row)
        own_answers = self.answer_numbers(train)
        texts = train["text"].take([rows[0] for rows in members.values()]).to_pylist()
        rows, answers, passages, labels = list[int](), list[int](), list[int](), list[int]()
        for (question, own), scores in zip(members.items(), stage.passage_scores(texts)):
            best = highest(stage.answer_scores(scores), WRONG_ANSWERS + len(correct[question]))
            wrong = best[~np.isin(best, correct[question])][:WRONG_ANSWERS]
            chosen = np.concatenate([own_answers[own], wrong])
            rows += own + own[:1] * len(wrong)
            answers += chosen.tolist()
            passages += stage.best_passages(scores, chosen)
            labels += [1] * len(own) + [0] * len(wrong)
        pairs = pa.array(self.first_stage_passages.texts, pa.large_string()).take(passages)
        table = train.drop_columns(["pair", "label"]).take(rows).append_column("pair", pairs)
        table = table.append_column("label", pa.array(labels, pa.int32())).append_column("answer", pa.array(answers))
        key = digest(self.corpus.fingerprint, passages, self.first_stage_passages.starts[-1], self.searcher.tokenizer)
        return replace(self.corpus, splits=self.corpus.splits | {"train": table}, fingerprint=key)
