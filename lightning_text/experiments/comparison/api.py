"""`lightning_text.compare`."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lightning_text.data.frames import dataset_name
from lightning_text.data.inspection import has_rare_class
from lightning_text.errors import UserError
from lightning_text.experiments.comparison import boards
from lightning_text.experiments.comparison.answers import answer
from lightning_text.experiments.comparison.changes import BETTER, OTHER, WORSE, changed_rows
from lightning_text.experiments.comparison.models import Compared, open_models
from lightning_text.experiments.comparison.options import DATA_OPTIONS
from lightning_text.experiments.comparison.rows import read_rows
from lightning_text.experiments.leaderboard import Board, Leaderboard, write_leaderboard
from lightning_text.experiments.leaderboard.boards import Section
from lightning_text.experiments.leaderboard.uncertainty import Difference
from lightning_text.experiments.leaderboard.wording import differences, machine
from lightning_text.readers.table import count
from lightning_text.reports.formats import Table
from lightning_text.reports.spreadsheets import write_csv
from lightning_text.text.task_kinds import KINDS

log = logging.getLogger(__name__)
CHANGED, LABELS = "changed.csv", "labels.csv"
_ROUNDING = 1e-9
_METHOD = (
    "Every model answers the same rows. The 95% intervals come from resampling those rows, with copies drawn together, "
    "and differences are paired. They describe these very models: training one again with another seed would also "
    "move its score. Where a difference is too noisy to tell, it may still be real. Speeds were measured on these "
    "rows, on {machine}. Training times are the runs' own."
)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    leaderboard: Leaderboard
    differences: dict[str, dict[str, Difference]]  # By table and then by model: its score less the reference's
    failures: list[str]  # A sentence for each model and table where it is behind by more than `max_drop`
    rows: int  # Those that were scored
    left_out: int  # Rows that a model was trained on
    changed: Table  # The contents of changed.csv
    files: list[Path]  # The page comes first.

    @property
    def passed(self) -> bool:
        return not self.failures


def compare(
    runs: Sequence[str | PathLike[str]] | str | PathLike[str],
    dataset: Any,
    output: str | PathLike[str] | None = None,
    *,
    against: str | PathLike[str] | None = None,
    max_drop: float | None = None,
    metric: str | None = None,
    trained_on: Sequence[Any] = (),
    pdf: bool = False,
    trust: bool = False,
    device: str = "cpu",
    **data_options: Any,
) -> Comparison:
    """Score runs and bundles on the rows of labelled data that none of them was trained on.

    Args:
        runs: Runs, checkpoints or bundles, all for one task.
        dataset: Labelled data in any form that `fit` takes. If it has splits, its test split is used.
        output: The folder for the leaderboard's files, changed.csv and labels.csv. Default: nothing is written.
        against: The model that the others are set against. Default: the first of `runs`.
        max_drop: The comparison has `passed` unless a model is behind `against` by more than this.
        metric: The score to go by. Default: the one that the runs monitored, or else the task's usual one.
        trained_on: Data whose rows are left out too, for a bundle that has no record of its training rows.
        pdf: Also draw the plots as PDF files.
        trust: Allow importing a model class from outside this package.
        device: For runs: cpu, cuda, cuda:N, or auto. A bundle runs on the CPU.
        **data_options: How to read the data, as for `fit`: `text_column`, `label_column`, `encoding` and so on.
    """
    dataset, folder = dataset_name(dataset), None if output is None else Path(output).expanduser()
    _check(dataset, folder, against, max_drop, data_options)
    given = [Path(each).expanduser() for each in (*_listed(against), *_listed(runs))]
    if not given:
        raise UserError("Name the runs or bundles to compare.")
    firsts: dict[Path, Path] = {}
    for path in given:
        firsts.setdefault(path.resolve(), path)
    if max_drop is not None and len(firsts) == 1:
        raise UserError(f"There is nothing to compare with {against}: the other paths lead to it too.")
    models = open_models(list(firsts.values()), trust, device)
    rows = read_rows(models, dataset, data_options, [str(dataset_name(each)) for each in _listed(trained_on)])
    scopes = boards.scopes(models, rows)
    metric = _metric(models, scopes, metric)
    for note in rows.corpus.notes:
        log.info("%s", note)
    cautions = [
        f"{model.name} has no record of its training rows, so any that are here raise its score. Name its training "
        "data with --trained_on, or compare the run that it came from."
        for model in rows.unchecked
    ]
    for caution in cautions:
        log.warning("%s", caution)

    records = rows.records()
    answers = {model: answer(model.predictor, rows.tables[model], records, rows.spelt) for model in models}
    costs = {model: boards.bundle_costs(model, rows) for model in models}
    tables = [boards.board(scope, metric, rows, answers, costs) for scope in scopes]
    changed = changed_rows(rows, {model.name: found.records for model, found in answers.items()})
    sheets = {CHANGED: changed}
    if KINDS[models[0].schema.kind].has_classes:
        sheets[LABELS] = boards.label_table(scopes[-1], rows, answers)
        tables[-1].sections.append(boards.label_section(sheets[LABELS], len(models), LABELS))
    if len(models) > 1:
        tables[-1].sections.append(_changes_section(changed, models))
    for table in tables:
        table.notes += cautions + rows.notes
        table.notes += ["The data is synthetic: these scores say nothing about real text."] * rows.corpus.synthetic

    found = {table.name: _differences(table, models) for table in tables}
    failures, verdict = _gate(tables, found, models[0].name, max_drop)
    method = _METHOD.format(machine=machine(tables[0].rows[0].runs[0]))
    leaderboard = Leaderboard(f"Comparison on {rows.corpus.name}", tables, None, [], verdict=verdict, method=method)
    files = []
    if folder:
        files = write_leaderboard(leaderboard, folder, pdf)
        files += [write_csv(folder / name, sheet) for name, sheet in sheets.items()]
    return Comparison(leaderboard, found, failures, len(records), rows.left_out, changed, files)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _check(dataset: str, folder: Path | None, against: Any, max_drop: float | None, options: dict[str, Any]) -> None:
    if not dataset:
        raise UserError("Name the labelled data to compare on, with --data.dataset.")
    if max_drop is not None and against is None:
        raise UserError("--max_drop needs --against, the model that the others must keep up with.")
    if max_drop is not None and not (math.isfinite(max_drop) and 0 <= max_drop < 1):
        raise UserError(f"--max_drop must be at least 0 and below 1, not {max_drop:g}. One point of accuracy is 0.01.")
    for name in options.keys() - set(DATA_OPTIONS):
        raise UserError(f"compare has no option '{name}'. Those for the data are: {', '.join(DATA_OPTIONS)}.")
    if folder and folder.exists() and not folder.is_dir():
        raise UserError(f"--output {folder} is a file. Name a folder.")
    data = Path(dataset).expanduser().resolve()
    if folder and data in (folder.resolve(), *((folder / name).resolve() for name in (CHANGED, LABELS))):
        raise UserError(f"--output {folder} would write over or into the data, {dataset}. Choose another folder.")


def _metric(models: Sequence[Compared], scopes: Sequence[boards.Scope], wanted: str | None) -> str:
    usable = [name for name in scopes[0].scorer.metric_names if name in scopes[-1].scorer.metric_names]
    if wanted is not None and wanted not in usable:
        raise UserError(f"--metric {wanted} does not apply to these models and labels. Choose: {', '.join(usable)}.")
    monitors = {model.result.get("monitor") for model in models if model.result}
    one_label = models[0].predictor.decoder.answer == "label"
    rare = one_label and any(has_rare_class(np.array(model.schema.label_counts)) for model in models)
    preferred = [wanted, *(monitors if len(monitors) == 1 else ()), "macro_f1" if rare else None, *usable]
    return next(name for name in preferred if name in usable)


def _differences(table: Board, models: Sequence[Compared]) -> dict[str, Difference]:
    rows = {row.name: row for row in table.rows}
    return differences([rows[model.name] for model in models])


def _gate(
    tables: Sequence[Board], found: dict[str, dict[str, Difference]], reference: str, max_drop: float | None
) -> tuple[list[str], str]:
    """The failures, and the verdict in words."""
    if max_drop is None:
        return [], ""
    pairs = [(table, name, difference) for table in tables for name, difference in found[table.name].items()]
    failures = [
        f"{name} is {-difference.value:.4f} behind {reference} in {table.metric_name} on {table.name}."
        for table, name, difference in pairs
        if -difference.value > max_drop + _ROUNDING
    ]
    if failures:
        return failures, f"Failed: the largest drop allowed is {max_drop:g}. {' '.join(failures)}"
    verdict = f"Passed: no model is more than {max_drop:g} behind {reference} in {tables[0].metric_name}."
    if (lowest := min(difference.low for _, _, difference in pairs)) < -max_drop:
        verdict += f" These rows are too few to rule out a drop of up to {-lowest:.3f}."
    return [], verdict


def _changes_section(changed: Table, models: Sequence[Compared]) -> Section:
    def line(model: Compared) -> list[str]:
        column = changed.header.index(f"change in {model.name}")
        words = Counter(row[column] for row in changed.rows)
        return [model.name, *(f"{words[word]:,}" for word in (BETTER, WORSE, OTHER))]

    unit = "question" if models[0].schema.task == "qa" else "row"
    text = f"The models differ on {count(len(changed.rows), unit)}, listed in {CHANGED} with the worst change first."
    table = Table(["Model", "Better", "Worse", "Neither"], list(map(line, models[1:])))
    return Section(f"Answers that differ from those of {models[0].name}", text, table)
