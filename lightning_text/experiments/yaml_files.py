"""Reading the YAML of sweep files, suites and recipes, and telling shipped files from the user's own."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from lightning_text.errors import UserError
from lightning_text.models.registry import registry
from lightning_text.store.files import digest, shipped
from lightning_text.store.migrations import first_release

ShippedFiles = dict[str, Any]  # The content that shipped files had when an experiment began, by their names
_PACKAGE = Path(__file__).resolve().parents[1]
# In a checkout, users keep files of their own among the shipped ones. These are shipped, besides those of the first
# release and each model's own config and sweep file.
SHIPPED_LATER = (
    "configs/bert_few.yaml",
    "configs/bert_multilingual.yaml",
    "configs/bert_reranker.yaml",
    "configs/piece_cnn_deep.yaml",
    "configs/short/textcnn.yaml",
    "configs/suites/intents.yaml",
    "configs/suites/learning_curve.yaml",
    "configs/suites/matching.yaml",
    "configs/suites/papers.yaml",
    "configs/suites/rerankers.yaml",
    "configs/suites/search.yaml",
    "configs/suites/similarity.yaml",
    "configs/suites/snli.yaml",
    "configs/suites/thai.yaml",
    "sweeps/bert_small.yaml",
    "sweeps/learning_rate.yaml",
    "sweeps/tfidf_options.yaml",
)


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, which YAML 1.1 does not, and refuses a key that is given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if twice := [key for index, key in enumerate(keys) if key in keys[:index]]:
            raise yaml.YAMLError(f"{twice[0]} appears twice. Several ranges for one key go in a list.")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def read_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)


def read_file(path: str | Path) -> Any:
    """A local or shipped file's content. As with `--config`, JSON may stand in for the path."""
    try:
        return read_yaml(str(path) if str(path).startswith("{") else shipped(path).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read as YAML: {error}") from error


def near(file: Path, path: str) -> str:
    """A path is looked for from the current folder, then beside the file that names it, then among those shipped."""
    return str(file.parent / path) if not Path(path).exists() and (file.parent / path).exists() else path


def shipped_name(path: str | Path) -> str | None:
    """Such as configs/han.yaml, if this is that shipped file or a true copy at that path. None for a user's own."""
    if str(path).startswith("{"):
        return None
    file, installed = shipped(path).resolve(), (_PACKAGE / "shipped").is_dir()
    root = _PACKAGE / "shipped" if installed else _PACKAGE.parent
    name = (file.relative_to(root) if file.is_relative_to(root) else Path(path)).as_posix()
    of_models = (f"{folder}/{model}.yaml" for folder in ("configs", "sweeps") for model in registry())
    ours = name in {*first_release()["files"], *of_models, *SHIPPED_LATER} and (root / name).is_file()
    return name if ours and file.is_file() and file.read_bytes() == (root / name).read_bytes() else None


def read_as_begun(path: str | Path, files: ShippedFiles) -> Any:
    """The user's own file as it is now, or a shipped file as `files` has it. One that `files` lacks is added."""
    name, content = shipped_name(path), read_file(path)
    return deepcopy(files.setdefault(name, content)) if name else content


def recipe_digests(argv: Sequence[str], files: ShippedFiles | None = None) -> dict[str, str]:
    """A hash of each shipped config that a command line names, as it is today unless `files` has it."""
    digests = {}
    for flag, path in pairwise(argv):
        with suppress(UserError):  # A file of the user's may be gone, or be named from another folder.
            if flag == "--config" and (name := shipped_name(path)):
                digests[name] = digest(read_as_begun(path, dict(files or {})))
    return digests


def flat_options(options: Mapping[str, Any], *configs: str) -> dict[str, Any]:
    """Config files and then single options, under the keys that the command line uses."""
    flat: dict[str, Any] = {}
    for path in configs:
        if not isinstance(content := read_file(path), dict):
            raise UserError(f"{path} cannot be read as a config: it must map options to values.")
        flat |= _flat(content)
    return flat | _flat(options)


def _flat(options: Mapping[str, Any]) -> dict[str, Any]:
    """A mapping that is one option's value, such as class weights by name, stays whole."""
    flat: dict[str, Any] = {}
    for key, value in options.items():
        if key in ("model", "data", "trainer") and isinstance(value, Mapping):
            inner = {name: each for name, each in value.items() if name != "init_args"} | value.get("init_args", {})
            flat |= {f"{key}.{name}": each for name, each in inner.items()}
        else:
            flat[key.removeprefix("--").replace(".init_args.", ".")] = value
    return flat
