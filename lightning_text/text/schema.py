"""How a model's texts are read and what its outputs mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from lightning_text.text.features import Feature
from lightning_text.text.roles import numbered
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.vocabulary import Vocabulary

# "nli" is any labelled pair; "qa" ranks candidates within a group; "regression" gives a text or a pair a number;
# "retrieval" searches a whole collection of answers; "text" has no labels (language modelling).
TaskName = Literal["classification", "nli", "qa", "retrieval", "regression", "text"]
LabelType = Literal["str", "int", "float", "bool"]
_TYPED: dict[LabelType, Callable[[str], Any]] = {"str": str, "int": int, "float": float, "bool": "true".__eq__}


def task_kind(task: str, classes: int, multilabel: bool, pairs: bool = False) -> str:
    """The entry that a model's `tasks` must have to train on such data."""
    if task == "nli" and classes == 2:
        return "paraphrase"
    if task == "regression" and pairs:
        return "pair_regression"
    return "multilabel" if multilabel and task == "classification" else task


@dataclass(eq=False)
class TextSchema:
    dataset: str
    fingerprint: str
    task: TaskName
    multilabel: bool
    labels: list[str]
    label_words: list[str]  # Each label in plain words
    label_counts: list[int]  # In the training split
    train_rows: int
    columns: dict[str, str]  # The training file's headers, by role
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    features: list[Feature] = field(default_factory=list, kw_only=True)  # The other columns that the model reads
    # For regression: whether a row is two texts, and the mean, std, min and max of the training scores.
    scores_pairs: bool = field(default=False, kw_only=True)
    scale: dict[str, float] = field(default_factory=dict, kw_only=True)
    score_mark: str = field(default="", kw_only=True)  # The decimal mark of the training scores, if they showed one
    label_type: LabelType = field(default="str", kw_only=True)
    reader_version: int | None = field(default=None, kw_only=True)

    @property
    def reads_files_as(self) -> int:
        """The version of the readers that read the training data. If none is recorded, it is the tokeniser's."""
        return self.reader_version or self.tokenizer.version

    @property
    def decimal_marks(self) -> dict[str, str]:
        """By role."""
        marks = numbered("feature", (feature.decimal_mark or "" for feature in self.features))
        return marks | {"label": self.score_mark}

    def typed(self, label: str) -> Any:
        """A label's name as the training table had it, such as the integer 3 for "3"."""
        return _TYPED[self.label_type](label)

    @property
    def pairs(self) -> bool:
        return self.task in ("nli", "qa", "retrieval") or self.scores_pairs

    @property
    def tabular(self) -> bool:
        """Whether a row is more than its one text, or its pair."""
        return bool(self.features) or "text 2" in self.columns

    @property
    def kind(self) -> str:
        return task_kind(self.task, len(self.labels), self.multilabel, self.pairs)
