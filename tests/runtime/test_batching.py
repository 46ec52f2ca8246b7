"""The order and the size of the batches, with a model that only records them."""

import asyncio

import pytest

from lightning_text.runtime.server.batching import Batcher
from lightning_text.runtime.server.limits import Limits, ModelFailure
from lightning_text.runtime.server.metrics import Metrics
from tests.runtime.serving import Held

LONG = [f"{n:02}".ljust(36 + n % 3) for n in range(30)]  # Ten tokens each


class Recording(Held):
    def __init__(self, failure=None):
        super().__init__(None)
        self.batches, self.failure = [], failure

    def run_model(self, texts, pairs):
        self.batches.append(list(texts))
        if "bad" in texts:
            raise self.failure
        return super().run_model(texts, pairs)


def run(model, clients):
    """`clients` takes the batcher's `submit` and gives coroutines, which start in that order."""

    async def together():
        batcher = Batcher(model, Limits(max_batch_tokens=30), Metrics(model))
        return await asyncio.wait_for(asyncio.gather(*clients(batcher.submit), return_exceptions=True), 60)

    return asyncio.run(together())


def test_long_requests_are_scored_in_parts_and_come_back_whole():
    model, huge = Recording(), ["x" * 1000, "y"]
    wanted = [("scores", LONG), ("records", LONG), ("vectors", LONG), ("scores", huge)]
    scores, records, vectors, two = run(model, lambda submit: [submit(*request) for request in wanted])
    assert max(map(len, model.batches)) == 3 and huge[:1] in model.batches
    assert (scores.tolist(), two.tolist()) == tuple(model.predict_proba(texts).tolist() for texts in (LONG, huge))
    assert records == model.records(LONG) and vectors.tolist() == model.embed(LONG).tolist()


def test_short_requests_pass_long_ones_which_still_advance():
    model = Recording()

    async def short_client(submit):
        for _ in range(40):
            await submit("scores", ["a"])

    run(model, lambda submit: [submit("scores", LONG), submit("scores", LONG), *(short_client(submit) for _ in "ab")])
    kinds = "".join("s" if set(batch) == {"a"} else "L" for batch in model.batches)
    assert kinds.startswith("s") and kinds.count("L") == 20
    assert "LLL" not in kinds and "ss" not in kinds.rstrip("s")


class Panic(BaseException):
    """As Rust's are."""


@pytest.mark.parametrize("failure", [Panic, SystemExit, KeyboardInterrupt, StopIteration, asyncio.CancelledError])
def test_whatever_one_row_raises_fails_only_its_request(failure):
    model = Recording(failure())
    requests = [["a"], ["bad"], ["bb"], [*LONG[:3], "bad", *LONG], LONG]
    before, bad, after, long_bad, long = run(model, lambda submit: [submit("scores", texts) for texts in requests])
    assert ["a", "bad", "bb"] in model.batches
    assert all(isinstance(each, ModelFailure) for each in (bad, long_bad))
    assert (before[0, 0], after[0, 0], len(long)) == (0.01, 0.02, len(LONG))
    assert sum(LONG[-1] in batch for batch in model.batches) == 1  # The rest of a failed request is dropped.
