"""What the first job finds out about the data, the models and the machine."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lightning_text.experiments.auto.portfolio import Recipe


class ModelFacts(NamedTuple):
    """What the policy, which imports no torch, needs to know of a recipe's model."""

    baseline: bool
    encoder: bool  # Whether it runs one
    encoder_name: str | None  # That of its encoder or tokeniser
    pruned: bool
    learns_from_names: bool
    epochs: int
    takes: list[str]  # Those of the user's model options that it has


@dataclass(frozen=True)
class Survey:
    name: str
    kind: str
    fingerprint: str
    rows: dict[str, int]  # Before any sampling. Under cross-validation, train includes validation.
    labels: int
    tokens: float  # In a row, on average
    typical_rows: list[dict[str, str]]  # The texts and features of some rows of about the median length
    vocabulary: str  # english or multilingual
    folds: int | None
    held_out_rows: int | None  # The size that validation and test are cut to, if either is
    unlabelled_rows: int
    metric: str
    test: bool
    wandb: bool
    speed: float  # Against the reference core
    pinned: dict[str, Any]  # Options that make every candidate read the same rows, from any folder
    models: dict[str, ModelFacts]  # For each recipe that applies to the task
    notes: list[str]
    warnings: list[str]
    commonest: list[str] = field(default_factory=list)  # The best answer that ignores the text, if there are labels
    collection_tokens: float = 0  # In all the answers of a search

    def held_out(self, split: str) -> int:
        return min(self.rows.get(split, 0), self.held_out_rows or self.rows.get(split, 0))

    @property
    def validated_rows(self) -> int:
        return self.rows["train"] if self.folds else self.held_out("val")


@dataclass(frozen=True)
class FewRows:
    """In place of a survey, for data that has no validation split because few rows, or none, are labelled."""

    name: str
    fingerprint: str
    labelled_rows: int
    unlabelled_rows: int
    typical_rows: list[dict[str, str]]
    recipe: Recipe
    pinned: dict[str, Any]
    notes: list[str]
