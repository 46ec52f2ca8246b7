"""What `GET /metrics` reports."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

# With several workers, prometheus-client keeps each one's figures in this folder, and any worker can sum them.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = tuple(2**power for power in range(11))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("lt_requests", "Answered requests", ["route", "status"], registry=registry)
        self.seconds = Histogram("lt_request_seconds", "Time to answer", ["route"], registry=registry, buckets=_SECONDS)
        self.waited = Histogram(
            "lt_queue_seconds", "Time spent waiting for the model", registry=registry, buckets=_SECONDS
        )
        self.batch_rows = Histogram(
            "lt_batch_rows", "Rows given to the model together", registry=registry, buckets=_ROWS
        )
        self.truncated = Counter("lt_truncated_rows", "Rows of which the model read only a part", registry=registry)
        self.empty = Counter("lt_empty_rows", "Rows with an empty text", registry=registry)
        self.abstained = Counter("lt_abstained_rows", "Records in which abstain was true", registry=registry)

    def exposition(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self.registry)
        summed = CollectorRegistry()
        multiprocess.MultiProcessCollector(summed)
        return generate_latest(summed)
