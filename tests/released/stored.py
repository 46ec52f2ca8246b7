"""The frozen releases. Never regenerate one: add a migration."""

import json
from pathlib import Path

import pytest

import lightning_text

FIXTURES = Path(__file__).parent.parent / "fixtures"
RELEASES = sorted(FIXTURES.glob("release*"))


def expected(release):
    return json.loads((release / "expected.json").read_text(encoding="utf-8"))


def assert_predicts(run, texts, records, tolerance=1e-4):
    predictor = lightning_text.load(run)
    found = predictor.records(texts, texts[1:] + texts[:1] if predictor.schema.pairs else None)
    assert [list(record) for record in found] == [list(record) for record in records]
    for now, then in zip(found, records):
        shares = sorted(then.get("probabilities", {}).values())
        for key, value in then.items():
            if key != "label" or shares[-1] - shares[-2] > 2 * tolerance:  # Rounding may break a near tie either way.
                near = value if key in ("label", "labels") else pytest.approx(value, abs=tolerance, rel=tolerance)
                assert now[key] == near
