"""What a feed is, and the batch that it reads from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lightning_text.text.lexicon import UNKNOWN, Indices, Lexicon
from lightning_text.text.tokens import LexiconPart, TokenizedTexts


@dataclass(eq=False)
class Feed:
    """Called with attributes of `Rows`, it gives an array or a tuple of them. Its fields are all that it knows."""

    def __call__(self, *sources: Any, **named: Any) -> Any:
        raise NotImplementedError

    def truncated(self, outputs: Any) -> np.ndarray | bool:
        """Which rows lost some of their text on the way to these outputs."""
        return False


@dataclass(eq=False)
class Rows:
    """A batch on the host. A bundle names what each feed reads by these attributes."""

    text: TokenizedTexts
    pair: TokenizedTexts | None = None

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
        return Rows(*(replace(side, lexicon=lexicon, forms=renumbered[side.forms]) for side in sides))
