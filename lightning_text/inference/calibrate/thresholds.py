"""From what the user wants to the thresholds that give it, and what validation cannot show."""

from dataclasses import dataclass, field

import numpy as np

from lightning_text.errors import UserError
from lightning_text.inference.calibrate import rules
from lightning_text.readers.table import count, listing
from lightning_text.training.answering import Share, share

UNFAMILIAR = 0.05  # The share of validation rows that is declined as unlike training, if nothing says otherwise
_SLACK = 0.05  # A coverage is supported if its interval reaches no further below it than this.
_MORE = "For more, train with a higher --data.val_fraction."


@dataclass
class Promise:
    """At most one of the two is set. Choosing thresholds adds a warning for each part that validation cannot show."""

    precision: float | None = None
    coverage: float | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.precision is not None and self.coverage is not None:
            raise UserError("Give --precision or --coverage, not both: each decides the other.")
        if self.precision is not None and not 0 < self.precision < 1:
            raise UserError(f"--precision must be above 0 and below 1, as in 0.95, not {self.precision:g}.")
        if self.coverage is not None and not 0 < self.coverage <= 1:
            raise UserError(f"--coverage must be above 0 and at most 1, as in 0.9, not {self.coverage:g}.")

    def min_familiarity(
        self, inside: np.ndarray, right: np.ndarray, outside: np.ndarray | None, multilabel: bool
    ) -> float:
        floor = inside.min() - 0.1  # Texts less familiar than every validation row are always declined.
        if outside is None:
            threshold = rules.letting_through(inside, (1 - UNFAMILIAR) * len(inside), floor=floor)
        else:
            threshold = rules.separating(inside, right, outside, min(floor, outside.min() - 0.1))
        if self.coverage is None:
            return threshold
        spare = (1 - self.coverage) / (2 if multilabel else 1)  # Leave half for the labels' own thresholds.
        return min(threshold, rules.letting_through(inside, (1 - spare) * len(inside), floor=floor))

    def min_probability(self, best: np.ndarray, right: np.ndarray, familiar: np.ndarray) -> float:
        """For one label a row, from the probability of each row's label and whether it is right."""
        rows, best, right = len(best), best[familiar], right[familiar]
        if self.coverage is not None:
            threshold = rules.letting_through(best, self.coverage * rows)
            if not self._covers(answered := Share(int((best > threshold).sum()), rows)):
                self.warnings.append(
                    f"Validation is too small to promise a coverage of {self.coverage:g}: it has {count(rows, 'row')}, "
                    f"so the true coverage may be as low as {answered.interval[0]:.2f}. {_MORE}"
                )
            return threshold
        if self.precision is None:
            return 0.0
        cut = rules.for_precision(best, right, self.precision)
        if cut is None:
            _, passed, hits = rules.cuts(best, right)
            raise UserError(
                f"No threshold reaches a precision of {self.precision:g} on validation, where the best is "
                f"{(hits / passed).max(initial=0):.3f}. Nothing was written. Ask for less, or improve the model: "
                "`lt-run review` shows its most confident mistakes, which may be wrong labels."
            )
        if not cut.supported:
            found = share(right[best > cut.threshold])
            self.warnings.append(
                f"Validation is too small to promise a precision of {self.precision:g}. The threshold reaches it on "
                f"{count(found.of, 'answered row')}, so the true precision may be as low as {found.interval[0]:.2f}. "
                f"{self._rows_needed()}"
            )
        return cut.threshold

    def label_thresholds(
        self, scores: np.ndarray, marks: np.ndarray, familiar: np.ndarray, labels: list[str], usual: list[float]
    ) -> list[float]:
        """For several labels a row. Each label is to keep the promise by itself."""
        thresholds, unsupported, unreached = [], [], []
        columns = scores[familiar].T, marks[familiar].T, marks.sum(0).tolist()
        for label, own, values, true, rows in zip(labels, usual, *columns):
            if self.coverage is not None:
                threshold = rules.letting_through(values, self.coverage * rows, true) if true.any() else own
                cut = rules.Cut(threshold, self._covers(Share(int(true[values > threshold].sum()), rows)))
            elif found := rules.for_precision(values, true, self.precision or 0):
                cut = found
            else:
                unreached.append(label)
                thresholds.append(max(self.precision or 0, (float(values.max(initial=0)) + 1) / 2))
                continue
            thresholds.append(cut.threshold)
            if not cut.supported:
                unsupported.append(label)
        wanted = f"a precision of {self.precision:g}" if self.precision else f"a coverage of {self.coverage:g}"
        if len(unreached) == len(labels):
            raise UserError(f"No label reaches {wanted} on validation. Nothing was written. Ask for less.")
        if unsupported:
            self.warnings.append(
                f"Validation is too small to promise {wanted} for {count(len(unsupported), 'label')}: "
                f"{listing(unsupported)}. {self._rows_needed() if self.precision else _MORE}"
            )
        if unreached:
            self.warnings.append(
                f"No threshold reaches {wanted} on validation for {count(len(unreached), 'label')}, which will "
                f"hardly ever be given: {listing(unreached)}."
            )
        return thresholds

    def _covers(self, answered: Share) -> bool:
        return answered.interval[0] >= (self.coverage or 0) - _SLACK

    def _rows_needed(self) -> str:
        needed = rules.rows_for_precision(self.precision or 0)
        return f"A promise takes {count(needed, 'answer')} with no mistake, and more with some. {_MORE}"
