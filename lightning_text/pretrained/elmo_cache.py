"""A small biLM pretrained on a training split, once, whatever model and seed then use it."""

import hashlib
import logging
import math
import time
from dataclasses import asdict
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lightning_text.data.loaders import Shard, TrainLoader
from lightning_text.data.split import Split
from lightning_text.ops.batch import Text
from lightning_text.optim.optimizer import Optimizer, clip_gradients
from lightning_text.optim.schedule import lr_factor
from lightning_text.pretrained.bilm import BiLMSizes
from lightning_text.pretrained.language_model import LanguageModel
from lightning_text.store.files import atomic_path, cached_folder, digest
from lightning_text.text.indexer import Tokens
from lightning_text.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)
_RECIPE_VERSION = 1  # Raise it with any change below, so that no stale biLM is used.
_BATCH, _EPOCHS, _MAX_STEPS, _LR, _WORDS = 32, 4, 2000, 2e-3, 20_000


def self_pretrained(train: Split, sizes: BiLMSizes, steps: int | None) -> tuple[dict[str, Tensor], float]:
    """A `BiLM`'s state dict, and the seconds it took to train if that was before this call."""
    sentences, vocabulary = _sentences(train)
    steps = steps or min(_EPOCHS * math.ceil(len(sentences) / _BATCH), _MAX_STEPS)
    text = sentences.columns["text"]
    content = hashlib.sha256(text.forms.tobytes() + text.sizes.tobytes()).hexdigest()
    cached = True

    def fill(folder: Path) -> None:
        nonlocal cached
        cached = False
        log.info("Pretraining a small biLM on the training split for %s steps. Later runs reuse it.", f"{steps:,}")
        started = time.perf_counter()
        # A random stream of its own: what follows must not depend on whether the cache was warm.
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            torch.default_generator.manual_seed(0)
            model = LanguageModel(sizes, vocabulary.counts, dropout=0.1)
            _train(model, sentences, steps)
        with atomic_path(folder / "bilm.pt") as path, path.open("wb") as file:
            torch.save((model.bilm.state_dict(), time.perf_counter() - started), file)

    key = digest(_RECIPE_VERSION, asdict(sizes), steps, content, text.lexicon.spellings)
    weights, seconds = torch.load(cached_folder("elmo", key, fill) / "bilm.pt", weights_only=True)
    return weights, seconds if cached else 0.0


def _sentences(train: Split) -> tuple[Split, Vocabulary]:
    """Each distinct sentence as a row, under a lexicon of training words alone. The split's own has held-out ones."""
    columns = train.columns.values()
    used, forms = np.unique(np.concatenate([column.forms for column in columns]), return_inverse=True)
    spellings, order = np.unique(np.array(train.lexicon.spellings, dtype=object)[used], return_inverse=True)
    sizes = np.concatenate([column.sentence_sizes for column in columns]).astype(np.int64)
    text = Text(train.lexicon, order[forms], sizes, sizes, np.ones_like(sizes), list).distinct_rows()[0]
    words, uses = spellings.tolist(), np.bincount(text.forms)
    vocabulary = Vocabulary.count(words, uses, lowercase=False, min_count=2, max_size=_WORDS)
    tokens = Tokens(text.forms, text.sizes, text.sizes, text.sentence_counts, truncated=text.sizes[:0])
    return Split(vocabulary.lexicon(words), {"text": tokens}, lambda column, row: ""), vocabulary


def _train(model: LanguageModel, sentences: Split, steps: int) -> None:
    loader = TrainLoader(sentences, _BATCH, bucket=True, seed=0, epoch=count().__next__, shard=Shard())
    optimizer, totals = Optimizer(model.parameters(), "adam", _LR), torch.zeros(2)
    for step, batch in enumerate(islice(chain.from_iterable(loader for _ in count()), steps)):
        factor = lr_factor("linear", step=step, steps=steps, warmup=0.05, epoch=0, decayed=1)
        optimizer.param_groups[0]["lr"] = _LR * factor
        optimizer.zero_grad()
        sums = model(batch.text).sum(0)
        (sums[0] / sums[1]).backward()
        clip_gradients(model.parameters(), 10)
        optimizer.step()
        totals += sums.detach()
        if (step + 1) % 100 == 0:
            log.info("biLM step %d of %d: training perplexity %.1f", step + 1, steps, (totals[0] / totals[1]).exp())
            totals.zero_()
