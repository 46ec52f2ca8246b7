"""How well a tokeniser reads a corpus, and whether an older one reads it alike. No torch here."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from lightning_text.data.corpus import Corpus, text_columns
from lightning_text.data.tokenized import tokenize
from lightning_text.text.indexer import Tokens
from lightning_text.text.lexicon import UNKNOWN, Indices
from lightning_text.text.scripts import VARIANTS, fold_case
from lightning_text.text.tokenizer import NEWEST_VERSION, Tokenizer
from lightning_text.text.tokens import TokenizedTexts
from lightning_text.text.vocabulary import Vocabulary


def count_uses(columns: Iterable[Tokens | TokenizedTexts], forms: int) -> Indices:
    """How often these columns use each form."""
    uses = np.zeros(forms, dtype=np.int64)
    for column in columns:
        # In slices, because bincount copies its input to 64 bits.
        for start in range(0, len(column.forms), 1 << 24):
            uses += np.bincount(column.forms[start : start + (1 << 24)], minlength=forms)
    return uses


def same_since(corpus: Corpus, tokenizer: Tokenizer, spellings: Sequence[str]) -> int:
    """The oldest version that finds the same tokens in the corpus, and takes the same ones for one word."""
    if tokenizer.version == 1:
        return 1
    if tokenizer.version >= 3 and any(map(VARIANTS.search, _beyond_ascii(corpus))):
        return 3
    lower = {word.lower() for word in spellings}
    if len({fold_case(word, tokenizer.version) for word in lower}) < len(lower):
        return 2
    return 1 if all(map(tokenizer.splits_as_version_1, _beyond_ascii(corpus))) else 2


def _beyond_ascii(corpus: Corpus) -> Iterator[str]:
    """The texts on which versions can differ."""
    chunks = (chunk for table in corpus.splits.values() for name in text_columns(table) for chunk in table[name].chunks)
    pieces = (chunk.slice(start, 2048) for chunk in chunks for start in range(0, len(chunk), 2048))
    return (text for piece in pieces for text in piece.filter(pc.invert(pc.string_is_ascii(piece))).to_pylist())


def unknown_share(columns: Iterable[Tokens | TokenizedTexts], ids: Indices) -> float:
    """The share of these columns' tokens that are unknown, given each form's vocabulary id."""
    uses = count_uses(columns, len(ids))
    uses[UNKNOWN] = 0  # The form of an empty text
    return float(uses[ids == UNKNOWN].sum() / max(uses.sum(), 1))


def unknown_in_validation(corpus: Corpus) -> float | None:
    """The share of validation tokens that the training split lacks, with the default tokeniser and vocabulary."""
    if not {"train", "val"} <= corpus.splits.keys():
        return None
    spellings, tokens = tokenize(corpus, Tokenizer(version=NEWEST_VERSION))
    uses = count_uses(tokens["train"].values(), len(spellings))
    vocabulary = Vocabulary.count(spellings, uses, lowercase=True, min_count=1, max_size=None, version=NEWEST_VERSION)
    return unknown_share(tokens["val"].values(), vocabulary.ids(spellings))


def unknown_warning(share: float | None) -> str | None:
    """What to say when this share of the validation tokens is unknown, if it is most of them."""
    if share is None or share <= 0.5:
        return None
    return (
        f"{share:.0%} of the validation tokens are unknown, so a model of words has little to go on. "
        "Check that the text column holds text, in the same language in every split. "
        "More training rows, --data.vectors or --data.tokenizer char may help."
    )
