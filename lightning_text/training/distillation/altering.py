"""Altered copies of rows, which ask a teacher about the texts around those of the training split."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from lightning_text.text.scripts import CLUSTER, CLUSTERED

# Where a script has no spaces, a few letters stand for a word.
_WORD = regex.compile(
    rf"(\p{{Han}}|\p{{Hiragana}}|(?:{CLUSTER}){{1,3}}|[\w--[\p{{Han}}\p{{Hiragana}}{CLUSTERED}]]+)", regex.V1
)
_NEAR, _RANDOM = 0.2, 0.1  # The shares of words that are replaced by a neighbour, and by any word
_CROPPED, _SPLICED = 0.2, 0.15  # Shares of rows

Row = tuple[str, ...]  # A text, or a pair


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


class Alterer:
    def __init__(self, rows: Sequence[Row], neighbours: Mapping[str, Sequence[str]]) -> None:
        """`neighbours` are by lower-case word."""
        self.rows, self.neighbours, self.random = rows, neighbours, random.Random(0)

    def copies(self, groups: Sequence[Sequence[int]], count: int) -> Iterator[tuple[int, int, Row]]:
        """About `count` rows: the number of each one's new group, its source row, and its texts."""
        made = number = 0
        while made < count:
            for group in self.random.sample(groups, len(groups)):
                swaps: dict[str, str] = {}  # Shared, so that a question and its answers keep their common words.
                for row in group:
                    *firsts, last = self.rows[row]
                    yield number, row, tuple(self._swapped(text, swaps) for text in (*firsts, self._cut(last)))
                made, number = made + len(group), number + 1
                if made >= count:
                    return

    def _cut(self, text: str) -> str:
        chance, parts = self.random.random(), _WORD.split(text)
        if chance < _CROPPED:
            return self._phrase(parts)
        if chance < _CROPPED + _SPLICED:
            other, gap = _WORD.split(self.random.choice(self.rows)[-1]), self._gap(parts)
            joint = parts[gap] or (" " if " " in text or " " in other else "")  # The last word has no space after it.
            return "".join([*parts[:gap], joint, *other[self._gap(other) + 1 :]]).strip() or text
        return text

    def _phrase(self, parts: list[str]) -> str:
        """At least a third of the words. In `parts`, words have the odd places."""
        words = len(parts) // 2
        length = self.random.randint(-(-words // 3), words)
        start = 2 * self.random.randint(0, words - length)
        return "".join(parts[start + 1 : start + 2 * length + 1] if words else parts).strip()

    def _gap(self, parts: list[str]) -> int:
        return 2 * self.random.randint(0, len(parts) // 2)

    def _swapped(self, text: str, swaps: dict[str, str]) -> str:
        def swap(found: regex.Match[str]) -> str:
            if (word := found[0]) not in swaps:
                swaps[word] = self._instead_of(word)
            return swaps[word]

        return _WORD.sub(swap, text)

    def _instead_of(self, word: str) -> str:
        chance = self.random.random()
        if chance < _NEAR:
            near = self.random.choice(self.neighbours.get(word.lower()) or [word])
            return near[:1].upper() + near[1:] if word.istitle() else near
        return self._any_word() or word if chance < _NEAR + _RANDOM else word

    def _any_word(self) -> str:
        """As often as train uses it."""
        text = self.random.choice(self.random.choice(self.rows))
        start = self.random.randrange(len(text)) if len(text) > 400 else 0
        return self.random.choice(words_of(text[start : start + 400])[start > 0 :] or [""])


def distinct_words(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(word.lower() for row in rows for text in row for word in words_of(text)))
