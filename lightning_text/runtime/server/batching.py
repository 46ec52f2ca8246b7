"""Concurrent requests share a call of the model. A batch is what arrived during the last one, so none waits idly."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from lightning_text.runtime.predictor import CHUNK_CHARS, BasePredictor
from lightning_text.runtime.server.limits import Limits, Refusal
from lightning_text.runtime.server.metrics import Metrics

Wanted = Literal["scores", "records", "vectors"]


@dataclass
class _Job:
    wanted: Wanted
    texts: list[str]
    pairs: list[str] | None
    top_k: int | None
    answer: "asyncio.Future[Any]"
    arrived: float = field(default_factory=time.perf_counter)

    @property
    def characters(self) -> int:
        return sum(map(len, self.texts)) + sum(map(len, self.pairs or ()))


class Batcher:
    """The model runs on one thread of its own, which leaves the event loop free to refuse and to answer /health."""

    def __init__(self, predictor: BasePredictor, limits: Limits, metrics: Metrics) -> None:
        self.predictor, self.limits, self.metrics = predictor, limits, metrics
        self._waiting: deque[_Job] = deque()
        self._reserved = 0
        self._thread = ThreadPoolExecutor(1, "model")
        self._working: asyncio.Task[None] | None = None

    async def submit(
        self, wanted: Wanted, texts: list[str], pairs: list[str] | None = None, *, top_k: int | None = None
    ) -> Any:
        """One row of scores, one record or one vector for each text."""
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
        while self._waiting:
            await self._answer(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        """The oldest request, and those after it that want the same and fit in one batch."""
        jobs, rows, characters = list[_Job](), 0, 0
        while self._waiting:
            job = self._waiting[0]
            rows, characters = rows + len(job.texts), characters + job.characters
            full = rows > self.predictor.batch_size or characters > CHUNK_CHARS
            if jobs and (full or (job.wanted, job.top_k) != (jobs[0].wanted, jobs[0].top_k)):
                break
            jobs.append(self._waiting.popleft())
            self.metrics.waited.observe(time.perf_counter() - job.arrived)
        return jobs

    async def _answer(self, jobs: list[_Job]) -> None:
        try:
            values = await asyncio.get_running_loop().run_in_executor(self._thread, self._compute, jobs)
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
                return
            for job in jobs:  # Alone, only the request at fault fails.
                await self._answer([job])
            return
        start = 0
        for job in jobs:
            job.answer.set_result(values[start : (start := start + len(job.texts))])

    def _compute(self, jobs: list[_Job]) -> Any:
        texts = [text for job in jobs for text in job.texts]
        self.metrics.batch_rows.observe(len(texts))
        if jobs[0].wanted == "vectors":
            return self.predictor.embed(texts)
        pairs = [pair for job in jobs for pair in job.pairs or ()] or None
        scored = self.predictor.score_all(texts, pairs)
        self.metrics.truncated.inc(scored.truncated)
        self.metrics.empty.inc(scored.empty)
        if jobs[0].wanted == "scores":
            return scored.scores
        records = self.predictor.records_of(scored.scores, texts, pairs, jobs[0].top_k)
        self.metrics.abstained.inc(sum(record.get("abstain", 0) for record in records))
        return records
