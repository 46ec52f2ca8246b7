"""Make a corpus's schema. Every count in it comes from the training split."""

from typing import Any

import numpy as np
import torch

from lightning_text.data.copies import row_keys
from lightning_text.data.corpus import Corpus
from lightning_text.data.distillation_set import DistillationSet
from lightning_text.data.features import fit_features
from lightning_text.data.inspection import is_imbalanced, score_scale
from lightning_text.data.reading import count_uses, same_since
from lightning_text.data.recipe_rule import min_count
from lightning_text.data.schema import Schema
from lightning_text.data.split import label_array
from lightning_text.data.tokenized import tokenize
from lightning_text.data.vectors import Pretrained
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.vocabulary import Vocabulary


def describe(
    corpus: Corpus,
    read: Corpus,
    options: Any,
    pretrained: Pretrained | None,
    earlier: Vocabulary | None,
    distilled: DistillationSet | None = None,
) -> Schema:
    """`options` are the DataModule's. The words of `earlier`, a trained model's vocabulary, keep their ids.

    The words are those of `read`, which is the corpus with any rows that distillation or a search adds to train.
    """
    version = options.tokenizer_version if earlier is None else earlier.version
    tokenizer = Tokenizer(options.tokenizer, options.max_length, version)
    spellings, tokens = tokenize(read, tokenizer)
    uses = count_uses(tokens["train"].values(), len(spellings))
    vocabulary = Vocabulary.count(
        spellings,
        uses,
        lowercase=options.lowercase,
        min_count=min_count(int(uses.sum()), corpus.pairs) if options.min_count == "auto" else options.min_count,
        max_size=options.max_vocabulary,
        version=version,
    )
    if earlier is not None:
        vocabulary = vocabulary.after(earlier)
    train, classes = corpus.splits["train"], len(corpus.labels)
    scored = corpus.task == "regression"
    labels = None if scored else label_array(read.splits["train"] if corpus.task == "retrieval" else train, classes)
    counts = [] if labels is None else labels.sum(0) if labels.ndim == 2 else np.bincount(labels, minlength=classes)
    schema = Schema(
        dataset=corpus.name,
        fingerprint=corpus.fingerprint,
        task=corpus.task,
        multilabel=corpus.multilabel,
        labels=list(corpus.labels),
        label_words=list(corpus.label_words or corpus.labels),
        label_counts=[int(count) for count in counts],
        train_rows=len(train),
        columns=dict(corpus.columns),
        tokenizer=tokenizer,
        vocabulary=vocabulary,
        features=fit_features(corpus, options.get("categorical_columns")),
        scores_pairs=scored and corpus.pairs,
        scale=score_scale(train) if scored else {},
        reader_version=corpus.reader_version,
        score_mark=corpus.decimal_marks.get("label", ""),
        label_type=corpus.label_type,
        imbalanced=is_imbalanced(corpus),
        same_since=same_since(read, tokenizer, spellings),
        trained_rows=torch.from_numpy(distilled.seen_rows if distilled else np.unique(row_keys(train))),
    )
    if distilled:
        schema.distillation_key, schema.taught_by = distilled.key, distilled.taught_by
    if pretrained is not None:
        vocabulary.extra_words = pretrained.extra_words(vocabulary, spellings, options.max_extra_words)
        schema.vectors, schema.vector_width = pretrained.vectors.name, pretrained.vectors.matrix.shape[1]
        schema.extra_vectors = pretrained.table(vocabulary.extra_words)[0].half()
        covered = [pretrained.row(word) >= 0 for word in spellings]
        schema.vector_coverage = float(uses[covered].sum() / uses.sum())
    return schema
