"""Scoring a suite's finished runs on further test sets, and on disturbed copies of a test set."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from lightning_text.data.corpus import text_columns
from lightning_text.data.corpus_cache import stamps
from lightning_text.errors import UserError
from lightning_text.experiments.suite.spec import FurtherTest
from lightning_text.store.files import digest, write_json, write_text
from lightning_text.store.run_files import BEST, FURTHER_TESTS, PREDICTIONS, SCORES
from lightning_text.text.disturbances import DISTURBANCES, disturbed

if TYPE_CHECKING:
    from lightning_text.experiments.comparison.models import Compared


def folder_of(test: FurtherTest, run: Path) -> Path:
    """It changes with the test's options, its files and the run's weights, but not with its name."""
    files = [Path(test.dataset).expanduser()] if test.dataset else []
    weights = [stamp[1:] for stamp in stamps([run / BEST])]
    return run / FURTHER_TESTS / digest(asdict(replace(test, name="")), stamps(files), weights)[:10]


def score_further_tests(run: Path, tests: Sequence[FurtherTest]) -> None:
    """A suite's job. A test set that cannot be read stops no other."""
    from lightning_text.experiments.comparison.models import open_model

    model, errors = open_model("The model", run, trust=True), []
    for test in tests:
        try:
            _score(model, test, folder_of(test, run))
        except UserError as error:
            errors.append(f"{test.name}: {error}")
    if errors:
        raise UserError(" ".join(errors))


def _score(model: "Compared", test: FurtherTest, folder: Path) -> None:
    from lightning_text.experiments.comparison.answers import answer, report
    from lightning_text.experiments.comparison.boards import scopes
    from lightning_text.experiments.comparison.rows import own_test_rows, read_rows

    assert model.result
    rows = read_rows([model], test.dataset, test.options) if test.dataset else own_test_rows(model)
    (scope,), table = scopes([model], rows), rows.table
    protocol = [f"scored on {rows.corpus.name}" if test.dataset else "scored on its own test set"]
    if test.disturb:
        table = _disturbed(table, test.disturb, test.rate)
        protocol.append(f"with {DISTURBANCES[test.disturb].description.format(test.rate)} (synthetic noise)")
    records = answer(model.predictor, table, rows.records(), rows.spelt).records
    scorer = scope.scorer
    scores = {
        "labels": scorer.labels,
        "test": scorer.metrics(records),
        "report": report(records, scorer.labels),
        "rows": len(records),
        "protocol": ", ".join(protocol),
        "notes": scope.notes + (rows.notes if rows.left_out else []),
        "synthetic": rows.corpus.synthetic,
        "data_fingerprint": digest(rows.corpus.fingerprint, [place["row"] for place in rows.places], protocol),
        "own_test": model.result["test"],  # These differ once the run has been trained further.
    }
    write_text(folder / PREDICTIONS, "".join(json.dumps(record) + "\n" for record in records))
    write_json(folder / SCORES, scores)


def _disturbed(table: pa.Table, kind: str, rate: float) -> pa.Table:
    for name in text_columns(table):
        texts = pa.array([disturbed(text, kind, rate) for text in table[name].to_pylist()], table[name].type)
        table = table.set_column(table.column_names.index(name), name, texts)
    return table
