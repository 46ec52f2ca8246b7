"""Reading the YAML of sweep files, suites and recipes."""

import re
from pathlib import Path
from typing import Any

import yaml

from lightning_text.errors import UserError
from lightning_text.store.files import shipped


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
