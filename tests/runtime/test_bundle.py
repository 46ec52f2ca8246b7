"""A stored bundle must keep opening. Never regenerate the fixture: a new format gets one of its own."""

import json
import shutil

import numpy as np
import pytest

import lightning_text
from lightning_text.errors import UserError
from lightning_text.runtime import bundle_files
from lightning_text.runtime.bundle import is_bundle, load_bundle
from lightning_text.text.feeds import FEEDS
from tests.conftest import ROOT

STORED = ROOT / "tests/fixtures/bundle1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())  # The records are those of the runs.
FILES = ["bundle.json", "model.json", "arrays.npz", "weights.bin", "scores.onnx", "embed.onnx"]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED / "bert", tmp_path / "copy")


@pytest.mark.parametrize("name", EXPECTED["records"])
@pytest.mark.parametrize("batch_size", [1, 256])
def test_it_gives_the_records_that_it_did(name, batch_size):
    bundle, texts = lightning_text.load(STORED / name, batch_size=batch_size), EXPECTED["texts"]
    tolerance = 0.02 if bundle.description["quantize"] else 1e-4
    records = bundle.records(texts, texts[::-1] if bundle.schema.pairs else None)
    for found, expected in zip(records, EXPECTED["records"][name], strict=True):
        numbers = expected.keys() - {"label", "labels", "abstain"}
        assert found == expected | {key: pytest.approx(expected[key], abs=tolerance, rel=tolerance) for key in numbers}


def test_every_feed_has_a_stored_example():
    descriptions = (bundle_files.read_description(path.parent) for path in ROOT.glob("tests/fixtures/*/*/bundle.json"))
    assert {feed["kind"] for found in descriptions for feed in found["graphs"]["scores"]} == set(FEEDS)


def test_vectors_come_in_order_from_a_graph_that_predicting_never_opens():
    bundle, texts = load_bundle(STORED / "bert"), EXPECTED["texts"]
    bundle.predict(texts)
    assert "_encoder" not in vars(bundle)
    np.testing.assert_allclose(bundle.embed(texts), EXPECTED["bert vectors"], atol=1e-4)
    with pytest.raises(UserError, match="makes no vector"):
        load_bundle(STORED / "overlap").embed("a")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["deleted", "cut short", "changed"])
def test_a_damaged_file_is_named(copy, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "deleted":
        (copy / name).write_bytes(content[:-9] if damage == "cut short" else bytes([content[0] ^ 1]) + content[1:])
    assert is_bundle(copy)
    with pytest.raises(UserError, match=f"is damaged: {name}"):
        load_bundle(copy)


def test_the_model_card_may_be_edited(copy):
    (copy / "README.md").write_text("Ours")
    assert load_bundle(copy).predict("a") == load_bundle(STORED / "bert").predict("a")


def test_a_newer_bundle_is_refused(copy):
    description = bundle_files.read_description(copy)
    description["graphs"]["scores"][0]["kind"] = "Syllables"
    bundle_files.write_description(copy, description)
    with pytest.raises(UserError, match=r"lacks \('Syllables'\). Upgrade"):
        load_bundle(copy)
    (copy / "bundle.json").write_text(json.dumps({"format": bundle_files.FORMAT + 1}))
    with pytest.raises(UserError, match=f"format {bundle_files.FORMAT + 1}, .* Upgrade"):
        load_bundle(copy)


def test_other_mistakes_are_explained(tmp_path):
    with pytest.raises(UserError, match="is not a bundle"):
        load_bundle(tmp_path)
    with pytest.raises(UserError, match="threads must be"):
        load_bundle(STORED / "overlap", threads=0)
    with pytest.raises(UserError, match="load the run"):
        load_bundle(STORED / "overlap").explain("a", "b")
