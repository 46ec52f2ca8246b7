"""Concurrent requests share a call of the model. A batch is what arrived during the last one, so none waits idly.

A batch has a bounded number of tokens. A request with more is scored in parts, and shorter ones pass between them.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, chain, repeat
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from lightning_text.errors import UserError
from lightning_text.runtime.index import Index
from lightning_text.runtime.predictor import BasePredictor
from lightning_text.runtime.server.limits import Limits, ModelFailure, Refusal
from lightning_text.runtime.server.metrics import Metrics

Wanted = Literal["scores", "records", "vectors", "results"]
_BYTES_PER_TOKEN = 4  # Roughly true in any script. Counting exactly would tokenise on the event loop.


@dataclass(eq=False)
class _Job:
    wanted: Wanted
    texts: list[str]
    pairs: list[str] | None
    top_k: int | None
    answer: "asyncio.Future[Any]"
    arrived: float = field(default_factory=time.perf_counter)
    done: int = 0  # Rows that have been scored
    values: list[Any] = field(default_factory=list)  # Of each part so far

    def __post_init__(self) -> None:
        rows = (text + pair for text, pair in zip(self.texts, self.pairs or repeat("")))
        tokens = (1 + len(row.encode(errors="ignore")) // _BYTES_PER_TOKEN for row in rows)
        self.tokens_before = list(accumulate(tokens, initial=0))  # Each row, and the end

    def tokens_left(self) -> int:
        return self.tokens_before[-1] - self.tokens_before[self.done]

    def rows_within(self, tokens: int) -> int:
        """How many of the rows that are left fit in this many tokens."""
        return bisect_right(self.tokens_before, self.tokens_before[self.done] + tokens) - 1 - self.done

    def add(self, values: Any, rows: int) -> None:
        self.values.append(values)
        self.done += rows
        if self.done == len(self.texts):
            whole = list(chain(*self.values)) if self.wanted in ("records", "results") else np.concatenate(self.values)
            self.answer.set_result(whole)


class _Part(NamedTuple):
    """The next rows of a request."""

    job: _Job
    size: int

    def of(self, column: list[str] | None) -> list[str]:
        return (column or [])[self.job.done : self.job.done + self.size]


class Batcher:
    """The model runs on one thread of its own, which leaves the event loop free to refuse and to answer /health."""

    def __init__(self, predictor: BasePredictor, limits: Limits, metrics: Metrics) -> None:
        self.predictor, self.limits, self.metrics = predictor, limits, metrics
        self._waiting: list[_Job] = []  # Oldest first, with those that are partly scored
        self._reserved = 0
        self._thread = ThreadPoolExecutor(1, "model")
        self._working: asyncio.Task[None] | None = None

    async def submit(
        self, wanted: Wanted, texts: list[str], pairs: list[str] | None = None, *, top_k: int | None = None
    ) -> Any:
        """One row of scores, one record, one vector or one list of search results for each text."""
        if not texts:
            raise Refusal(422, "The request has no texts. Send at least one.")
        if len(texts) > (most := self.limits.max_client_batch_size):
            raise Refusal(
                422,
                f"The request has more than the limit of {most:,} inputs. "
                "Send several requests, or start the server with a higher --max_client_batch_size.",
            )
        self._require_room()
        job = _Job(wanted, texts, pairs, top_k, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await asyncio.shield(job.answer)

    @contextmanager
    def place_in_queue(self) -> Iterator[None]:
        """For a request that waits for something else first, so that those cannot pile up unseen."""
        self._require_room()
        self._reserved += 1
        try:
            yield
        finally:
            self._reserved -= 1

    def _require_room(self) -> None:
        if len(self._waiting) + self._reserved >= self.limits.max_queue:
            raise Refusal(429, f"The queue is full: its limit is {self.limits.max_queue:,}. Try again shortly.")

    async def _work(self) -> None:
        """The shortest requests and the oldest take turns, so that neither kind can keep the other waiting."""
        shortest_first = True
        while self._waiting:
            oldest = self._waiting[0]
            parts = self._batch(sorted(self._waiting, key=_Job.tokens_left) if shortest_first else self._waiting)
            served = {job for job, _ in parts}
            self._leave(job for job, size in parts if job.done + size == len(job.texts))
            await self._answer(parts)
            self._leave(job for job in served if job.answer.done())
            shortest_first = oldest in served

    def _leave(self, jobs: Iterable[_Job]) -> None:
        leaving = set(jobs)
        self._waiting = [job for job in self._waiting if job not in leaving]

    def _batch(self, jobs: list[_Job]) -> list[_Part]:
        """As much of the first request as fits, then the others that want the same and can finish in the room left."""
        first, rows, tokens = jobs[0], self.predictor.batch_size, self.limits.max_batch_tokens
        parts = []
        for job in jobs:
            size = len(job.texts) - job.done
            if job is first:
                size = max(1, min(rows, job.rows_within(tokens)))
            elif size > rows or job.tokens_left() > tokens or (job.wanted, job.top_k) != (first.wanted, first.top_k):
                continue
            parts.append(_Part(job, size))
            rows, tokens = rows - size, tokens - (job.tokens_before[job.done + size] - job.tokens_before[job.done])
            if not job.done:
                self.metrics.waited.observe(time.perf_counter() - job.arrived)
        return parts

    async def _answer(self, parts: list[_Part]) -> None:
        try:
            values = await asyncio.get_running_loop().run_in_executor(self._thread, self._guarded, parts)
        except Exception as error:
            if len(parts) == 1:
                parts[0].job.answer.set_exception(error)
                return
            for part in parts:  # Alone, only the request at fault fails.
                await self._answer([part])
            return
        start = 0
        for job, size in parts:
            job.add(values[start : (start := start + size)], size)

    def _guarded(self, parts: list[_Part]) -> Any:
        try:
            return self._compute(parts)
        except UserError:
            raise
        except BaseException as error:  # asyncio would end the batcher's task, or the loop, or never wake it.
            raise ModelFailure from error

    def _compute(self, parts: list[_Part]) -> Any:
        texts, first = [text for part in parts for text in part.of(part.job.texts)], parts[0].job
        self.metrics.batch_rows.observe(len(texts))
        if first.wanted == "vectors":
            return self.predictor.embed(texts)
        if first.wanted == "results":
            return cast(Index, self.predictor).search(texts, cast(int, first.top_k))
        pairs = [pair for part in parts for pair in part.of(part.job.pairs)] or None
        scored = self.predictor.score_all(texts, pairs)
        self.metrics.truncated.inc(scored.truncated)
        self.metrics.empty.inc(scored.empty)
        self.metrics.count_answers(scored.scores)
        if first.wanted == "scores":
            return scored.scores
        records = self.predictor.records_of(scored.scores, texts, pairs, first.top_k)
        self.metrics.records.inc(len(records))
        self.metrics.abstained.inc(sum(record.get("abstain", 0) for record in records))
        return records
