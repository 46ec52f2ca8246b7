"""The rule that fits a word model's recipe to its data: what `auto` means as the value of an option.

Stored runs and studies keep the word `auto`, so a change to a number here changes how they continue.
"""

import math

_STEPS, _STEPS_PER_LABEL, _MOST_STEPS = 400, 7, 1500
_MOST_PASSES = 64  # Over a whole training. By then even a handful of rows is learnt.
_MOST_TOKENS = 5_000_000  # Passes are added only while a whole training reads fewer tokens than this.
_TOKENS_PER_COUNT, _HIGHEST_MIN_COUNT = 1_000_000, 6
# Adadelta's steps start tiny. The recipes that use sgd or adagrad have rates that suit the table already.
_RANDOM_TABLE_FACTORS = {"adam": 5, "adamw": 5, "rmsprop": 5, "adadelta": 25}


def passes_per_epoch(*, batches: int, tokens: float, labels: int, epochs: int) -> int:
    """How often an epoch goes over the training split, so that `epochs` of them have about enough steps.

    `batches` and `tokens` are those of one pass. More labels take more steps to tell apart.
    """
    steps = min(_STEPS + _STEPS_PER_LABEL * labels, _MOST_STEPS)
    wanted = round(steps / (epochs * max(batches, 1)))
    affordable = min(math.ceil(_MOST_PASSES / epochs), int(_MOST_TOKENS / (epochs * max(tokens, 1))))
    return max(1, min(wanted, affordable))


def min_count(tokens: int, pairs: bool) -> int:
    """A small corpus needs every word that it has. In a large one, the rarest words only make the table larger.

    Pairs keep them all, because a rare word that both texts have is the best sign of a match.
    """
    return 1 if pairs else min(1 + tokens // _TOKENS_PER_COUNT, _HIGHEST_MIN_COUNT)


def random_table_lr(optimizer: str, lr: float) -> float:
    """A word's row moves only in steps that have the word, so a random one needs larger steps than the layers do."""
    return lr * _RANDOM_TABLE_FACTORS.get(optimizer, 1)
