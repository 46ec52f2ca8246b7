"""Each answer's rank within its question, wherever in the file that question's other rows are."""

import hashlib
import sqlite3
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from lightning_text.readers.inputs import InputRow
from lightning_text.runtime.spool import no_room, spooled

Predicted = list[tuple[InputRow, dict[str, Any]]]


def with_ranks(chunks: Iterable[Predicted]) -> Iterator[Predicted]:
    """Add `rank`, from 1, to each prediction. Equal scores share one, so the order of the rows decides nothing."""
    # A database with no name is a temporary one that sorts on disk, so memory does not grow with the input.
    with closing(sqlite3.connect("")) as database:

        def noted() -> Iterator[Predicted]:
            for chunk in chunks:
                scores = ((_question(row), prediction["score"]) for row, prediction in chunk)
                database.executemany("INSERT INTO answers VALUES (?, ?)", scores)
                yield chunk

        try:
            database.execute("CREATE TABLE answers (question BLOB, score REAL)")
            with spooled(noted()) as again:
                ranks = database.execute(
                    "SELECT RANK() OVER (PARTITION BY question ORDER BY score DESC) FROM answers ORDER BY rowid"
                )
                for chunk in again:
                    yield [(row, prediction | {"rank": rank}) for (row, prediction), (rank,) in zip(chunk, ranks)]
        except sqlite3.OperationalError as error:
            raise no_room(error) from error


def ranked_in_memory(predicted: Predicted) -> Predicted:
    """`with_ranks` for a few rows, which then never touch the disk."""
    questions, rivals = [_question(row) for row, _ in predicted], defaultdict[bytes, list[float]](list)
    for question, (_, prediction) in zip(questions, predicted):
        insort(rivals[question], -prediction["score"])
    return [
        (row, prediction | {"rank": 1 + bisect_left(rivals[question], -prediction["score"])})
        for question, (row, prediction) in zip(questions, predicted)
    ]


def _question(row: InputRow) -> bytes:
    name = f"text {row.text}" if row.group is None else f"id {row.group}"
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=16).digest()
