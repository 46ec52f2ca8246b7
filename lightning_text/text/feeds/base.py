"""What a feed is, and the batch that it reads from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np

from lightning_text.text.features import codes_of, expand
from lightning_text.text.lexicon import UNKNOWN, Indices, Lexicon
from lightning_text.text.schema import TextSchema
from lightning_text.text.tokenizer import LONGEST_TOKEN
from lightning_text.text.tokens import LexiconPart, TokenizedTexts


@dataclass(eq=False)
class Feed:
    """Called with attributes of `Rows`, it gives an array or a tuple of them. Its fields are all that it knows."""

    def __call__(self, *sources: Any, **named: Any) -> Any:
        raise NotImplementedError

    def truncated(self, outputs: Any) -> np.ndarray | bool:
        """Which rows lost some of their text on the way to these outputs."""
        return False


class FeatureValues(Feed):
    """[B, width]: the feature columns."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features


@dataclass(eq=False)
class Rows:
    """A batch on the host. A bundle names what each feed reads by these attributes."""

    text: TokenizedTexts
    pair: TokenizedTexts | None = None
    features: np.ndarray | None = field(default=None, kw_only=True)

    @classmethod
    def read(cls, schema: TextSchema, texts: Sequence[str], pairs: Sequence[str] | None = None) -> tuple["Rows", Any]:
        """The rows, and a mask of those that were cut short.

        The tokens are an `Indexer`'s. Its memory of repeated words pays off on a corpus, but slows a few texts down.
        """
        tokenizer, numbers = schema.tokenizer, defaultdict(count(UNKNOWN + 1).__next__, {"": UNKNOWN})

        def numbered(sentence: str) -> list[int]:
            runs = [sentence] if sentence.isascii() or tokenizer.kind == "char" else sentence.split()
            return [numbers[token] for run in runs for token in tokenizer.split(run)]

        columns = [list(column) for column in (texts, pairs) if column is not None]
        found = [[tokenizer(text, numbered) for text in column] for column in columns]
        lexicon, sides = schema.vocabulary.lexicon([word[:LONGEST_TOKEN] for word in numbers]), []
        for column, rows in zip(columns, found):
            documents = [sentences or [[UNKNOWN]] for sentences, _ in rows]
            sentences = list(chain.from_iterable(documents))
            sizes = [sum(map(len, document)) for document in documents]
            arrays = chain.from_iterable(sentences), sizes, map(len, sentences), map(len, documents)
            forms, lengths, sentence_sizes, counts = (np.fromiter(values, np.int64) for values in arrays)
            sides.append(TokenizedTexts(lexicon, forms, lengths, sentence_sizes, counts, column.copy))
        features = expand(codes_of(texts, schema.features), schema.features) if schema.features else None
        return cls(*sides, features=features), np.array([any(cut for _, cut in row) for row in zip(*found)])

    @property
    def lexicon(self) -> Lexicon:
        return self.text.lexicon

    @property
    def sides(self) -> list[TokenizedTexts]:
        return [self.text] if self.pair is None else [self.text, self.pair]

    @cached_property
    def both(self) -> TokenizedTexts:
        assert self.pair is not None
        return self.text.stack(self.pair)

    def select(self, rows: Indices) -> "Rows":
        """These rows, under a lexicon of their own words alone."""
        sides = [side.select(rows) for side in self.sides]
        used = np.zeros(len(self.lexicon.spellings), dtype=bool)
        used[np.concatenate([[UNKNOWN], *(side.forms for side in sides)])] = True
        lexicon, renumbered = LexiconPart(self.lexicon, np.flatnonzero(used)), np.cumsum(used) - 1
        sides = [replace(side, lexicon=lexicon, forms=renumbered[side.forms]) for side in sides]
        return Rows(*sides, features=None if self.features is None else self.features[rows])
