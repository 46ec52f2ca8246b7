"""Both packages declare the libraries that they use, and no others."""

import ast
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

LIGHT, FULL = (
    tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"] for folder in ("packaging/runtime", ".")
)
LOADED_BY = {"httptools": "uvicorn", "sentencepiece": "transformers"}  # These use them if they are installed.
# The first is imported only by the plugin that mypy loads, and the user installs spaCy's vectors.
NOT_DECLARED = {"lightning_text", "mypy", "en_core_web_lg", *sys.stdlib_module_names}
LIGHT_PACKAGES = ("runtime", "readers", "text", "store")
# The light packages import these only to read Parquet, which asks for the full installation, and to train.
FULL_ONLY = {"pyarrow", "scikit-learn", "filelock", "platformdirs"}


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


@cache
def imports():
    """The libraries that each source file imports."""
    owners, found = packages_distributions(), {}
    for path in (ROOT / "lightning_text").rglob("*.py"):
        modules = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
        packages = {module.partition(".")[0] for module in modules} - NOT_DECLARED
        found[path.relative_to(ROOT / "lightning_text")] = names(owners.get(name, [name])[0] for name in packages)
    return found


def used_by(paths):
    libraries = set().union(*(imports()[path] for path in paths))
    return libraries | {name for name, loader in LOADED_BY.items() if loader in libraries}


def test_the_full_package_declares_what_it_imports():
    extras = [lines for extra, lines in FULL["optional-dependencies"].items() if extra != "dev"]
    assert used_by(imports()) - names(chain(*extras)) == names(FULL["dependencies"])


def test_the_light_package_declares_what_it_imports():
    light = [path for path in imports() if path.parts[0] in LIGHT_PACKAGES]
    assert used_by(light) - FULL_ONLY == names(LIGHT["dependencies"])


def test_the_light_package_is_part_of_the_full_one():
    assert set(LIGHT["dependencies"]) < set(FULL["dependencies"])
    assert (LIGHT["scripts"], LIGHT["requires-python"]) == (FULL["scripts"], FULL["requires-python"])


def test_every_dependency_is_pinned_within_its_bounds():
    lines = (line.partition("#")[0].strip() for line in (ROOT / "requirements.txt").read_text().splitlines())
    pins = {canonicalize_name(Requirement(line).name): line.partition("==")[2] for line in lines if line}
    for requirement in map(Requirement, chain(FULL["dependencies"], *FULL["optional-dependencies"].values())):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
