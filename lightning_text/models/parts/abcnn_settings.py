"""What the ABCNN paper sets differently for each task."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from lightning_text.errors import UserError
from lightning_text.models.parts.abcnn_features import Feature
from lightning_text.models.parts.abcnn_network import Similarity


class Settings(NamedTuple):
    width: int
    max_words: int
    similarities: list[Similarity]
    features: list[Feature]
    unshared_network: bool = False
    swap_pairs: bool = False


# Those of WikiQA, MRPC and SICK.
PAPER = {
    "qa": Settings(4, 40, ["cosine"], ["lengths", "word_counts"]),
    "paraphrase": Settings(3, 60, ["closeness", "grid"], ["lengths", "rouge"], swap_pairs=True),
    "nli": Settings(3, 33, ["cosine", "distance"], ["negation", "lengths", "unshared_lengths"], unshared_network=True),
}
# The paper has no regression. These draw on all three, and add a feature that sees spelling.
SETTINGS = PAPER | {
    "retrieval": PAPER["qa"],
    "pair_regression": Settings(
        3, 60, ["cosine", "distance"], ["lengths", "word_counts", "rouge", "character_cosine"], True
    ),
}


def choose_settings(kind: str, options: Mapping[str, Any]) -> Settings:
    """The paper's settings for this kind of task, under whichever options are not null."""
    settings = SETTINGS[kind]._replace(
        **{name: options[name] for name in Settings._fields if options[name] is not None}
    )
    for name, choices in (("similarities", get_args(Similarity)), ("features", get_args(Feature))):
        chosen = getattr(settings, name)
        if len(set(chosen) & set(choices)) < len(chosen):
            raise UserError(f"--model.{name} takes any of {', '.join(choices)}, each once, not {chosen!r}.")
    if not settings.similarities:
        raise UserError("--model.similarities needs at least one entry: the output layer sees no more of the network.")
    if settings.swap_pairs and kind in ("qa", "retrieval"):
        raise UserError("--model.swap_pairs does not apply to QA: a question and its answer cannot change places.")
    return settings
