"""Whatever a released program imports is still there, and still takes the same arguments."""

import importlib
import json
from functools import reduce

import pytest

from tests.released.names import parameters
from tests.released.stored import RELEASES


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request):
    return json.loads((request.param / "names.json").read_text())


def test_every_module_imports(released):
    for module in released["modules"]:
        assert importlib.import_module(module).__doc__


def accepts(now, then):
    """The same parameters in the same places, none newly required, and any new ones optional."""
    now, then = now.split(), then.split()
    kept = len(now) >= len(then) and all(new in (old, f"{old}=") for old, new in zip(then, now))
    return kept and all(new.endswith("=") for new in now[len(then) :])


@pytest.mark.parametrize(
    ("now", "fits"),
    [("a b=", True), ("a= b= c=", True), ("a b", False), ("b= a", False), ("a", False), ("a b= c", False)],
)
def test_a_changed_signature_is_noticed(now, fits):
    assert accepts(now, "a b=") is fits


def test_every_name_takes_the_same_arguments(released):
    broken = {}
    for name, then in released["names"].items():
        module, _, path = name.partition(":")
        try:
            now = parameters(reduce(getattr, path.split("."), importlib.import_module(module)))
        except AttributeError:
            broken[name] = "missing"
            continue
        if then is not None and not accepts(now or "", then):
            broken[name] = f"took ({then}), takes ({now})"
    assert broken == {}
