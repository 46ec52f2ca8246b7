"""A hash of the user's own code behind a config, so that results of an edited model are not taken for its new ones."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from lightning_text.errors import UserError
from lightning_text.store.files import digest

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def source_digest(config: Mapping[str, Any]) -> str | None:
    """Of the user's modules that a parsed config names, and of those that they import. None if there are none.

    Comments and layout do not count. Installed libraries do not either, except the one that holds the model.
    """
    model_package = config["model"]["class_path"].partition(".")[0]
    waiting = [path.rpartition(".")[0] for path in _class_paths(config)]
    seen: set[str] = set()
    sources = {}
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in seen or package in ("", "lightning_text"):
            continue
        seen.add(name)
        spec = _find(name)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            continue
        if package == model_package or not any(map(Path(spec.origin).is_relative_to, _LIBRARY_FOLDERS)):
            tree = _parse(Path(spec.origin))
            sources[name] = ast.unparse(tree)
            package_here = name if spec.submodule_search_locations else name.rpartition(".")[0]
            waiting += _imports(tree, package_here)
    return digest(sources) if sources else None


def _class_paths(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        if isinstance(value.get("class_path"), str):
            yield value["class_path"]
        value = [inner for key, inner in value.items() if key not in ("logger", "profiler")]  # They change no score.
    for inner in value if isinstance(value, list) else ():
        yield from _class_paths(inner)


def _find(name: str) -> ModuleSpec | None:
    """Where a module is, without importing it or its packages."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    package, _, last = name.rpartition(".")
    if not package:
        return find_spec(name)
    folders = getattr(_find(package), "submodule_search_locations", None)
    return PathFinder.find_spec(last, list(folders)) if folders else None


def _parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file)
    except (OSError, SyntaxError) as error:
        raise UserError(f"{file}, which is part of your model's code, cannot be read: {error}") from error


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Every name that may be a module which this one imports, inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import with no package, such as one of two alternatives
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
