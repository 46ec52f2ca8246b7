"""What each kind of task is like, for code that has no torch and so no `Task`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TaskKind:
    description: str  # Of its data
    has_classes: bool = False  # A prediction names labels.
    ranks: bool = False  # Rows are a question's candidate answers, and are scored together.
    scores_pairs: bool = False  # A pair gets one number, by which candidates can be ordered.
    unit: str = "examples"  # What its metrics average over


KINDS = {
    "classification": TaskKind("single texts with one label", has_classes=True),
    "multilabel": TaskKind("single texts with several labels", has_classes=True),
    "nli": TaskKind("pairs with more than two classes", has_classes=True),
    "paraphrase": TaskKind("pairs with two classes", has_classes=True, scores_pairs=True),
    "qa": TaskKind("answers to rank", ranks=True, scores_pairs=True, unit="questions"),
    "retrieval": TaskKind("answers to search among", ranks=True, scores_pairs=True, unit="questions"),
    "regression": TaskKind("single texts with a score"),
    "pair_regression": TaskKind("pairs with a score", scores_pairs=True),
    "text": TaskKind("unlabelled text"),
}


def trains_on(tasks: Sequence[str], kind: str) -> bool:
    """Whether a model with these `tasks` can train on such data. Any that ranks answers can take part in a search."""
    return kind in tasks or (kind == "retrieval" and "qa" in tasks)
