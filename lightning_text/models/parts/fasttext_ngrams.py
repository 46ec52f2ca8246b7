"""fastText's n-grams outside its equations: which buckets get a row, and how their score falls to words."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.split import Split
from lightning_text.models.parts.fasttext_huffman import HierarchicalSoftmax
from lightning_text.models.views import Highlight, View
from lightning_text.ops.batch import Batch, Text
from lightning_text.text.feeds.counts import hashed_ngrams
from lightning_text.text.ngrams import pack_buckets


def used_buckets(train: Split, options: Any, buckets: int) -> Tensor:
    """A bit for each bucket, set if the training split uses it at least `min_ngram_count` times."""
    texts = (batch.text if batch.pair is None else batch.both for batch in train.batches(256))
    features = (found for text in texts for found in hashed_ngrams(text, options.ngrams, options.char_ngrams, buckets))
    return torch.from_numpy(pack_buckets(features, buckets, options.min_ngram_count))


def word_shares(model: Any, batch: Batch) -> list[View]:
    """What each word of a one-row batch adds to the score of its label."""
    vector, output = model.vectors(batch), model.output
    label = vector.new_tensor([model.task.explained_output(model(batch))]).long()
    direction = (output.directions(label) if isinstance(output, HierarchicalSoftmax) else output.weight[label])[0]
    title = "Share of the score, n-grams split among their words"
    if batch.pair is None:
        return [Highlight(title, batch.text.tokens()[0], _shares(model, batch.text, direction))]
    (first, second, _, _), (own, other, product, distance) = vector[0].chunk(4), direction.chunk(4)
    apart = distance * (first - second).sign()
    slopes = (own + product * second + apart, other + product * first - apart)
    return [
        Highlight(title, text.tokens()[0], _shares(model, text, slope), side)
        for side, (text, slope) in enumerate(zip(batch.sides, slopes))
    ]


def _shares(model: Any, text: Text, direction: Tensor) -> Tensor:
    """[T]: what each token of one text adds to `direction @ mean`. The </s> row acts as a bias, and is left out."""
    (features, counts), length = model.features.by_kind(text), text.layout.total
    shares = direction.new_zeros(length)
    for rows, _, span, per_token in features:
        starts = np.arange(len(rows)) if per_token is None else np.repeat(np.arange(length), per_token)
        covered = np.minimum(span, length - starts)
        for offset in range(span):
            kept = (rows >= 0) & (offset < covered)
            used, places, parts = (text.layout.tensor(array[kept]) for array in (rows, starts + offset, covered))
            shares.index_add_(0, places, model.table(used) @ direction / parts)
    return shares / int(counts[0])
