"""A copy of this project as a later release might have it: more options, other defaults and other recipes."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from lightning_text.models.registry import find_model

ROOT = Path(__file__).parents[2]
_COMMANDS = """
import contextlib, io, json, logging, os, sys
from lightning_text.cli.main import main

answers = {}
for name, (folder, *argv) in json.loads(sys.argv[1]).items():
    said = io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
        answers[name] = main(argv), said.getvalue()
print(json.dumps(answers))
"""


def make(folder):
    for name in ("lightning_text", "configs", "sweeps"):
        shutil.copytree(ROOT / name, folder / name)
    package, fasttext = folder / "lightning_text", find_model("fasttext")
    _edit_options(folder / f"{fasttext.module.replace('.', '/')}.py", fasttext.class_name, "added_to_model")
    _edit_options(package / "models/base.py", "Model", "added_to_all", label_smoothing=0.25)
    _edit_options(package / "data/modules.py", "TextDataModule", "added_to_data", max_extra_words=5)
    command = package / "training/parser.py"
    flag = 'add("--added_at_top", type=float, default=2); add("--patience", type=int | None, default=4'
    command.write_text(command.read_text().replace('add("--patience", type=int | None, default=5', flag))
    write_manifest = [sys.executable, "-m", "lightning_text.cli.write_manifest"]
    subprocess.run(write_manifest, env=os.environ | {"PYTHONPATH": str(folder)}, cwd=folder, check=True)
    for name in ("fasttext", "tfidf"):
        _edit_yaml(folder / f"configs/{name}.yaml", "data", max_length=7)
    _edit_yaml(folder / "sweeps/fasttext.yaml", "space", **{"model.lr": {"log": [5, 6]}})
    _edit_yaml(folder / "configs/suites/quick.yaml", "set", **{"data.min_count": 3})
    return folder


def run(release, commands):
    """`lt-run` of that release, for each name's folder and arguments. Gives each one's exit code and output."""
    env = os.environ | {"PYTHONPATH": str(release)}
    argv = [sys.executable, "-c", _COMMANDS, json.dumps(commands, default=str)]
    return json.loads(subprocess.run(argv, env=env, cwd=release, check=True, stdout=subprocess.PIPE).stdout)


def _edit_options(path, class_name, added, **defaults):
    module = ast.parse(path.read_bytes())
    (cls,) = (node for node in module.body if getattr(node, "name", "") == class_name)
    (init,) = (node.args for node in cls.body if getattr(node, "name", "") == "__init__")
    init.args.append(ast.arg(added, ast.Name("int")))
    init.defaults.append(ast.Constant(3))
    names = [each.arg for each in init.args]
    for name, value in defaults.items():
        init.defaults[names.index(name) - len(names)] = ast.Constant(value)
    path.write_text(ast.unparse(module), encoding="utf-8")


def _edit_yaml(path, section, **values):
    content = yaml.safe_load(path.read_text(encoding="utf-8"))
    path.write_text(yaml.safe_dump(content | {section: content.get(section, {}) | values}, sort_keys=False))
