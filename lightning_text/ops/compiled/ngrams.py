"""fastText's table rows for words and word n-grams in one pass. `text.feeds.counts.NgramRows` is the plain form."""

from typing import Any

import numpy as np

from lightning_text.ops.compiled.launch import indices, kernel, launch
from lightning_text.ops.compiled.vectors import ones_in
from lightning_text.text.feeds.counts import END, NgramRows
from lightning_text.text.lexicon import UNKNOWN, Indices
from lightning_text.text.ngrams import END_HASH, FOLD
from lightning_text.text.tokens import TokenizedTexts


@kernel
def _rows(
    first: int,
    step: int,
    tasks: int,
    settings: tuple[int, int, int],
    starts: Any,
    forms: Any,
    ids: Any,
    keys: Any,
    blocks: Any,
    places: Any,  # [longest, B]: where each text's rows of each length start
    rows: Any,
    unknown: Any,
) -> None:
    words, longest, buckets = settings
    for text in range(first, tasks, step):
        own = forms[starts[text] : starts[text + 1]]
        hashes = np.empty(len(own) + 1, np.uint64)
        for token, form in enumerate(own):
            known = UNKNOWN < ids[form] < words
            rows[places[text] + token], hashes[token] = ids[form] if known else -1, np.int64(np.int32(keys[form]))
            unknown[text] += not known
        rows[places[text] + len(own)], hashes[-1] = END, np.int64(END_HASH)
        grams = hashes.copy()
        for reach in range(1, longest):
            for token in range(len(hashes) - reach):
                grams[token] = grams[token] * FOLD + hashes[token + reach]
                bucket = np.int64(grams[token] % np.uint64(buckets))
                block, bit = blocks[bucket >> 5], 1 << (bucket & 31)
                row = (block >> 32) + ones_in(block & (bit - 1))
                rows[places[reach * tasks + text] + token] = row if block & bit else -1


def ngram_rows(feed: NgramRows, text: TokenizedTexts) -> tuple[Indices, Indices, Indices]:
    sizes = np.maximum(text.sizes + 1 - np.arange(feed.ngrams)[:, None], 0)
    rows, unknown = np.empty(sizes.sum(), np.int64), np.zeros(len(text), np.int64)
    starts, places = np.append(text.starts, len(text.forms)), np.cumsum(sizes) - sizes.ravel()
    arrays = map(indices, (starts, text.forms, text.lexicon.ids, text.lexicon.keys, feed.bucket_rows.blocks, places))
    launch(_rows, len(text), 4 * len(rows), (feed.words, feed.ngrams, feed.buckets), *arrays, rows, unknown)
    return rows, sizes.ravel(), sizes.sum(0) - unknown
