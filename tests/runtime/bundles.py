"""The stored bundles, which between them have every kind of feed."""

import json

import pytest

from tests.conftest import ROOT

STORED = ROOT / "tests/fixtures/bundle1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())  # The records are those of the runs.
BUNDLES = sorted(path.parent for path in ROOT.glob("tests/fixtures/*/*/bundle.json"))


def assert_alike(records, expected_records, bundle):
    tolerance = 0.02 if bundle.description["quantize"] else 1e-4
    for found, expected in zip(records, expected_records, strict=True):
        numbers = expected.keys() - {"label", "labels", "abstain"}
        assert found == expected | {key: pytest.approx(expected[key], abs=tolerance, rel=tolerance) for key in numbers}
