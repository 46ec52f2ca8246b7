"""Prediction speed from raw text, tokenising included. The weights are untrained, which costs the same."""

import statistics
import time
from collections.abc import Callable

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.training import DEVICE, Case
from lightning_text.data import TextDataModule
from lightning_text.inference.predictor import Predictor
from lightning_text.models.registry import find_model

_TEXTS, _SINGLE_TEXTS = 1000, 100


def measure(case: Case, stock: bool) -> dict[str, float]:
    data = TextDataModule(**case.data)
    texts = data.corpus.splits["val"]["text"][:_TEXTS].to_pylist()
    predict = _stock(case, data) if stock else _ours(case, data)

    def seconds(batch: list[str]) -> float:
        started = time.perf_counter()
        assert len(predict(batch)) == len(batch)
        return time.perf_counter() - started

    latency = statistics.median(seconds([text]) for text in texts[:_SINGLE_TEXTS])
    return {"rows_per_s": len(texts) / seconds(texts), "single_ms": 1000 * latency}


def _ours(case: Case, data: TextDataModule) -> Callable[[list[str]], list]:
    model = find_model(case.model).load()(embedding_dim=300)
    model.build(data)
    return Predictor(model.to(DEVICE)).predict


def _stock(case: Case, data: TextDataModule) -> Callable[[list[str]], list]:
    """The same tokeniser, a dict of ids, and padded batches in the order given."""
    schema = data.schema
    model = case.stock(len(schema.vocabulary), len(schema.labels)).to(DEVICE).eval()
    find = {word: index for index, word in enumerate(schema.vocabulary.words)}.get

    @torch.inference_mode()
    def predict(texts: list[str]) -> list[str]:
        labels = []
        for start in range(0, len(texts), case.batch_size):
            documents = [schema.tokenizer(text.lower())[0] for text in texts[start : start + case.batch_size]]
            if case.model == "han":
                rows = [[find(word, 0) for word in sentence] for document in documents for sentence in document]
                counts = [torch.tensor([len(document) for document in documents])]
            else:
                rows = [[find(word, 0) for sentence in document for word in sentence] for document in documents]
                counts = []
            ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
            inputs = (tensor.to(DEVICE) for tensor in (ids, torch.tensor([len(row) for row in rows]), *counts))
            labels += [schema.labels[index] for index in model(*inputs).argmax(1).tolist()]
        return labels

    return predict
