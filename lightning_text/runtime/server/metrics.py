"""What `GET /metrics` reports."""

import collections
import os
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from lightning_text.runtime.predictor import BasePredictor

# With several workers, prometheus-client keeps each one's figures in this folder, and any worker can sum them.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = tuple(2**power for power in range(11))
_CONFIDENCE = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_ANSWERS = "lt_predicted_"  # These tell of the model's labels and scores, which a key protects.


class Metrics:
    def __init__(self, predictor: BasePredictor) -> None:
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
        self.records = Counter("lt_record_rows", "Records that were made", registry=registry)
        self.decoder, self.numbers = predictor.decoder, None
        labels = Counter(f"{_ANSWERS}labels", "Times that a label was given", ["label"], registry=registry)
        self.labels = {label: labels.labels(label) for label in self.decoder.labels}  # Each is there from the start.
        if self.decoder.gives_probabilities:
            meaning = "The probability of a row's label, or of its likeliest one"
            self.numbers = Histogram(f"{_ANSWERS}confidence", meaning, registry=registry, buckets=_CONFIDENCE)
        elif scale := predictor.schema.scale:
            edges = sorted({float(f"{edge:.6g}") for edge in np.linspace(scale["min"], scale["max"], 11)})
            self.numbers = Histogram(f"{_ANSWERS}score", "Predicted numbers", registry=registry, buckets=edges)

    def count_answers(self, scores: np.ndarray) -> None:
        if self.numbers is None:
            return
        if self.decoder.gives_probabilities:
            answers = self.decoder.answers(scores)
            given = chain.from_iterable(answers) if self.decoder.answer == "labels" else answers
            for label, times in collections.Counter(given).items():
                self.labels[label].inc(times)
            scores = self.decoder.confidence(scores)
        for value in scores.tolist():
            self.numbers.observe(value)

    def exposition(self, with_answers: bool) -> bytes:
        registry = self.registry
        if SHARED_FOLDER in os.environ:
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        families = [each for each in registry.collect() if with_answers or not each.name.startswith(_ANSWERS)]
        shown: Any = SimpleNamespace(collect=lambda: families)
        return generate_latest(shown)
