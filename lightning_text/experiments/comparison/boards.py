"""A comparison's tables. Where the models know different labels there are two, so that neither hides a loss."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

from lightning_text.errors import UserError
from lightning_text.experiments.bundle_cost import typical_milliseconds, typical_rows
from lightning_text.experiments.comparison.answers import Answers, Scorer, report
from lightning_text.experiments.comparison.models import Compared
from lightning_text.experiments.comparison.rows import Rows
from lightning_text.experiments.leaderboard.boards import Board, Row, Section
from lightning_text.experiments.leaderboard.build import ranked_rows
from lightning_text.experiments.leaderboard.runs import RankedRun
from lightning_text.experiments.leaderboard.wording import differences_section
from lightning_text.readers.table import count, listing
from lightning_text.reports.formats import Table, score
from lightning_text.runtime import bundle_files
from lightning_text.runtime.bundle import BundlePredictor
from lightning_text.store.run import Result
from lightning_text.text.records import Record
from lightning_text.text.task_kinds import KINDS
from lightning_text.training.result import hardware

_LABELS_SHOWN = 20


@dataclass
class ComparedRow(Row):
    """One run or bundle as it is. It has no seeds, and no command makes it again."""

    measured: dict[str, float] = field(default_factory=dict)

    def bundle_cost(self, name: str) -> float | None:
        return self.measured.get(name)

    @property
    def published(self) -> list[Any]:
        return []

    @property
    def tags(self) -> list[str]:
        return [str(self.result["model"])] * (self.result["model"] != self.name) + ["bundle"] * bool(self.measured)

    @property
    def command(self) -> str:
        return ""


@dataclass
class ComparedBoard(Board):
    @property
    def description(self) -> str:
        return f"{self.examples:,} {KINDS[self.result['task']].unit}: {self.result['protocol']}."


@dataclass
class Scope:
    """The rows and labels that one table counts."""

    name: str
    protocol: str
    rows: list[int]
    scorer: Scorer
    notes: list[str]

    def of(self, records: list[Record]) -> list[Record]:
        """These rows' records, with their copies numbered among themselves."""
        kept, firsts = [dict(records[row]) for row in self.rows], dict[int, int]()
        for position, record in enumerate(kept):
            if "copy_of" in record:
                record["copy_of"] = firsts.setdefault(record["copy_of"], position)
        return kept


def known_labels(model: Compared, rows: Rows) -> list[str]:
    return list(map(rows.spelt, model.schema.labels))


def scopes(models: Sequence[Compared], rows: Rows) -> list[Scope]:
    """Every row and label; and before that, if the models' labels differ, only those that they share."""
    schema, name, everything = models[0].schema, rows.corpus.name, list(range(len(rows.targets)))
    protocol = "the same rows for every model"
    if not KINDS[schema.kind].has_classes:
        return [Scope(name, protocol, everything, Scorer(schema, schema.labels), [])]
    known, true = {model: known_labels(model, rows) for model in models}, label_counts(rows)
    labels = list(dict.fromkeys([*(label for own in known.values() for label in own), *true]))
    shared = [label for label in labels if all(label in own for own in known.values())]
    if not true.keys() & set(shared):
        raise UserError(
            f"{name} has no label that all of these models know. It has {listing(true)}, and they share "
            f"{listing(shared) or 'none'}. Check the models, and --data.label_column."
        )
    lacking = [
        f"{model.name} does not know {listing(missing)}, so it is wrong wherever that is a true label "
        f"({count(sum(true[label] for label in missing), 'time')})."
        for model, own in known.items()
        if (missing := [label for label in labels if label not in own])
    ]
    whole = Scope(name, protocol, everything, Scorer(schema, labels), lacking)
    if all(len(own) == len(shared) for own in known.values()):
        return [whole]
    whole.name = f"{name}, all labels"
    if schema.multilabel:
        kept, how = everything, "Other labels are ignored, in the data and in the answers."
    else:
        kept = [row for row, target in enumerate(rows.targets) if target in shared]
        how = "Only rows with such a label count, and giving them any other label is an error."
    note = f"The models know different labels, and this table is about the {len(shared):,} that all know. {how}"
    return [Scope(f"{name}, shared labels", protocol, kept, Scorer(schema, shared), [note]), whole]


def label_counts(rows: Rows) -> Counter[str]:
    return Counter(label for target in rows.targets for label in (target if isinstance(target, list) else [target]))


def bundle_costs(model: Compared, rows: Rows) -> dict[str, float]:
    if not isinstance(model.predictor, BundlePredictor):
        return {}
    size = sum(file.stat().st_size for name in bundle_files.READ if (file := Path(model.path, name)).is_file())
    return {"milliseconds": typical_milliseconds(model.path, typical_rows(rows.tables[model])), "megabytes": size / 1e6}


def board(
    scope: Scope,
    metric: str,
    rows: Rows,
    answers: Mapping[Compared, Answers],
    costs: Mapping[Compared, dict[str, float]],
) -> Board:
    """The first of the models is the one that the others are set against."""
    records = {model: scope.of(found.records) for model, found in answers.items()}
    runs = [[_run(model, scope, rows, records[model], answers[model].rows_per_s)] for model in answers]
    scores = [[scope.scorer.scores(found, metric)] for found in records.values()]
    made = ranked_rows([model.name for model in answers], runs, scores, metric)
    own: list[Row] = [ComparedRow(**vars(row), measured=costs[model]) for row, model in zip(made, answers)]
    sections = [differences_section(own)] if len(own) > 1 else []
    sections.append(_other_scores(own, list(records.values())))
    ranked = sorted(own, key=lambda row: row.rank)
    return ComparedBoard(scope.name, metric, len(scores[0][0]), ranked, list(scope.notes), sections)


def _run(model: Compared, scope: Scope, rows: Rows, records: list[Record], rows_per_s: float) -> RankedRun:
    trained: Mapping[str, Any] = model.result or {}
    corpus, size = rows.corpus, {"test": len(records)}
    labels = list(dict.fromkeys([*scope.scorer.labels, *known_labels(model, rows)]))
    result = {
        **{key: value for key, value in trained.items() if key in ("parameters", "train_seconds", "baseline")},
        **{"model": model.predictor.name, "seed": trained.get("seed"), "pretrained": trained.get("pretrained", [])},
        **{"dataset": corpus.name, "task": corpus.task, "labels": labels, "protocol": scope.protocol},
        **{"data_fingerprint": corpus.fingerprint, "partial": corpus.partial, "synthetic": corpus.synthetic},
        **{"val": {}, "test": scope.scorer.metrics(records), "report": {"test": report(records, labels)}},
        **{"rows": size, "scored_rows": size, "without_shared_rows": {}},
        **{"predict_rows_per_s": rows_per_s, "hardware": hardware()},
    }
    return RankedRun(model.path, cast(Result, result), {}, {})


def _other_scores(rows: Sequence[Row], records: Sequence[list[Record]]) -> Section:
    def cells(row: Row, found: list[Record]) -> list[str]:
        declined = score(float(np.mean([record["abstain"] for record in found]))) if "abstain" in found[0] else ""
        return [row.name, *map(score, row.result["test"].values()), declined]

    table = Table(["Model", *rows[0].result["test"], "Declined"], list(map(cells, rows, records)))
    table = table.without_empty_columns()
    text = "A row that a model declines is scored by its likeliest label." if "Declined" in table.header else ""
    return Section("Every score", text, table)


def label_table(scope: Scope, rows: Rows, answers: Mapping[Compared, Answers]) -> Table:
    """Each label's F1 for each model, with the largest loss against the first model at the top."""
    (_, old), *others = scores = [(m, scope.scorer.f1_by_label(a.records)) for m, a in answers.items()]
    true, known = label_counts(rows), {model: set(known_labels(model, rows)) for model in answers}

    def line(label: str) -> list[Any]:
        own = [f1[label] if label in known[model] else None for model, f1 in scores]
        return [label, true[label], *own, *(f1[label] - old[label] for _, f1 in others)]

    labels = sorted(true, key=lambda label: (min((f1[label] - old[label] for _, f1 in others), default=0), old[label]))
    header = ["Label", "Rows", *(f"F1 of {m.name}" for m, _ in scores), *(f"Change in {m.name}" for m, _ in others)]
    return Table(header, list(map(line, labels)))


def label_section(table: Table, models: int, file: str) -> Section:
    def cells(line: list[Any]) -> list[str]:
        scores = ["not known" if value is None else score(value) for value in line[2 : 2 + models]]
        return [line[0], f"{line[1]:,}", *scores, *(f"{value:+.3f}" for value in line[2 + models :])]

    text = "The largest losses come first. " * (models > 1) + "The score of a label with few rows is noisy."
    if len(table.rows) > _LABELS_SHOWN:
        text += f" These are {_LABELS_SHOWN} of the {len(table.rows):,} labels, and {file} has them all."
    return Section("By label", text, Table(table.header, list(map(cells, table.rows[:_LABELS_SHOWN]))))
