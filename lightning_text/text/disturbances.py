"""Synthetic noise for testing how robust a model is. A text always gets the same noise, whichever model reads it."""

import random
from collections.abc import Callable
from typing import NamedTuple

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # Each character counts as a word.
_WORD = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]\p{{M}}*)+(?:['’]\p{{L}}+)*", regex.V1
)
_KEYBOARD = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEXT_KEYS = {key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2] for row in _KEYBOARD for at, key in enumerate(row)}


def _mistyped(word: str, chance: random.Random) -> str:
    """With one character doubled, lost, swapped with the next, or replaced by a neighbouring key."""
    letters = regex.findall(r"\X", word)
    at = chance.randrange(len(letters))
    before, letter, after = "".join(letters[:at]), letters[at], letters[at + 1 :]
    endings = [[letter, letter, *after], after, [*after[:1], letter, *after[1:]]]
    if keys := _NEXT_KEYS.get(letter.lower()):
        key = chance.choice(keys)
        endings.append([key.upper() if letter.isupper() else key, *after])
    return chance.choice([typed for ending in endings if (typed := before + "".join(ending)) not in (word, "")])


def _in_another_case(word: str, chance: random.Random) -> str:
    return chance.choice([form for form in (word.lower(), word.upper(), word.capitalize()) if form != word] or [word])


class Disturbance(NamedTuple):
    change: Callable[[str, random.Random], str]
    rate: float  # The usual share of words
    description: str


DISTURBANCES = {
    "typos": Disturbance(_mistyped, 0.1, "a typing error in {:.0%} of the words"),
    "case": Disturbance(_in_another_case, 0.5, "{:.0%} of the words in another case"),
    "dropped_words": Disturbance(lambda word, chance: "", 0.1, "{:.0%} of the words dropped"),
}


def disturbed(text: str, kind: str, rate: float) -> str:
    """Each word is changed with the chance `rate`. A text that would lose all its words keeps them."""
    chance, change = random.Random(f"{kind} {text}".encode(errors="replace")), DISTURBANCES[kind].change
    changed = _WORD.sub(lambda word: change(word[0], chance) if chance.random() < rate else word[0], text)
    return changed if _WORD.search(changed) else text
