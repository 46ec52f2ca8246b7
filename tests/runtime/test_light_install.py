"""packaging/runtime, installed as a user would into an empty environment."""

import csv
import json
import os
import subprocess
import sys
import tomllib
from functools import partial

import pandas as pd
import pytest
from huggingface_hub import InferenceClient

from lightning_text import load
from lightning_text.cli.main import COMMANDS
from tests.conftest import ROOT
from tests.runtime.serving import running
from tests.support import WORDS

ROWS = [
    {"body": f"{word} {'good' if n % 2 else 'bad'}, 好 {WORDS[-n]}", "mood": "-+"[n % 2]}
    for n, word in enumerate(WORDS)
]
TEXTS = ["good kab", "bad, lof", "unheard of 好", ""]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def test_the_runtimes_requirements_are_among_the_projects():
    light, full = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in ("packaging/runtime", ".")
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert (light["scripts"], light["requires-python"]) == (full["scripts"], full["requires-python"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the environment `light`, and the `run` and `bundle` that the full installation made from a CSV."""
    folder = tmp_path_factory.mktemp("light")
    call = partial(subprocess.run, check=True, cwd=folder)
    call([sys.executable, "-m", "venv", "light"])
    pins = (ROOT / "requirements.txt").read_text().splitlines(keepends=True)
    (folder / "pins.txt").write_text("".join(line for line in pins if "[" not in line))  # pip takes no extras here.
    call(
        [folder / "light/bin/pip", "install", "--quiet", "-c", "pins.txt", ROOT / "packaging/runtime"], env=ENVIRONMENT
    )
    pd.DataFrame(ROWS).to_csv(folder / "moods.csv", index=False)
    fit = ["fit", "--config=configs/textcnn.yaml", "--data.dataset=moods.csv", "--data.label_column=mood"]
    for argv in (
        [*fit, "--trainer.max_epochs=3", "--wandb=false", "--run_dir=run"],
        ["export", "--ckpt_path=run", "--output=bundle"],
    ):
        call([sys.executable, "-m", "lightning_text", *argv], env=os.environ | {"PYTHONPATH": str(ROOT)})
    return folder


@pytest.fixture
def light(folder):
    def run(program, *argv, **options):
        command = [folder / "light/bin" / program, *argv]
        return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="module")
def expected(folder):
    records = load(folder / "run").records(TEXTS)
    return [record | {"probabilities": pytest.approx(record["probabilities"], abs=1e-4)} for record in records]


@pytest.mark.slow
def test_it_is_small_and_has_no_torch(folder, light):
    for module in ("torch", "pytorch_lightning", "transformers", "pyarrow"):
        assert f"No module named '{module}'" in light("python", "-c", f"import {module}").stderr
    files = (path for path in (folder / "light").rglob("*") if path.is_file() and not path.is_symlink())
    assert sum(path.stat().st_size for path in files) < 300e6


@pytest.mark.slow
def test_a_csv_goes_through_fit_export_and_serve(folder, expected):
    command = [folder / "light/bin/lt-run", "serve", "--ckpt_path", "bundle", "--port", 0, "--workers", 2]
    with running(command, folder, ENVIRONMENT) as server:
        rows = [{"id": n, "body": text} for n, text in enumerate(TEXTS)]
        assert server.call("/records", rows) == (200, [row | record for row, record in zip(rows, expected)])
        found = InferenceClient(server.url, token="unused").text_classification(TEXTS[0])
        assert {each.label: each.score for each in found} == expected[0]["probabilities"]
        assert server.call("/predict", {"inputs": "a" * 2_000_000})[0] == 413
    assert server.process.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["new.txt", "new.csv", "new.tsv", "new.jsonl", "new.csv.gz", "new.xlsx", "-"])
def test_predict_reads_ordinary_files(folder, light, expected, name):
    frame, lines = pd.DataFrame({"id": range(len(TEXTS)), "body": TEXTS}), "".join(f"{text}\n" for text in TEXTS)
    if name == "new.txt":
        (folder / name).write_text(lines, encoding="utf-16")
    elif name == "new.jsonl":
        frame.to_json(folder / name, orient="records", lines=True)
    elif name == "new.xlsx":
        frame.to_excel(folder / name, index=False)
    elif name != "-":
        frame.to_csv(folder / name, index=False, sep="\t" if name == "new.tsv" else ",")
    done = light("lt-run", "predict", "--ckpt_path", "bundle", "--input", name, input=lines)
    records = map(json.loads, done.stdout.splitlines())
    assert [{key: row[key] for key in ("label", "probabilities")} for row in records] == expected, done.stderr


@pytest.mark.slow
def test_a_table_is_written_and_python_loads_a_bundle(folder, light, expected):
    light("lt-run", "predict", "--ckpt_path", "bundle", "--text", TEXTS[0], "--output", "out.csv", check=True)
    (row,) = csv.DictReader((folder / "out.csv").read_text().splitlines())
    assert {label: float(row[f"probability_{label}"]) for label in "-+"} == expected[0]["probabilities"]
    script = f"import json, lightning_text; print(json.dumps(lightning_text.load('bundle').records({TEXTS})))"
    assert json.loads(light("python", "-c", script).stdout) == expected


@pytest.mark.slow
def test_the_full_installation_predicts_with_a_bundle_and_says_what_needs_the_run(folder, lt_run, expected):
    source = ("--ckpt_path", folder / "bundle", "--text", TEXTS[0])
    assert json.loads(lt_run("predict", *source)[1]) == {"text": TEXTS[0]} | expected[0]
    for argv in (["explain"], ["predict", "--device=cuda"]):
        code, _, err = lt_run(*argv, *source)
        assert code == 2 and "the run that it was exported from" in err


@pytest.mark.slow
def test_whatever_needs_more_says_what_to_install(folder, light):
    pd.DataFrame(ROWS).to_parquet(folder / "new.parquet")
    commands = [[name] for name in COMMANDS if name not in ("predict", "serve")] + [
        ["predict", "--ckpt_path=run", "--text=a"],
        ["predict", "--ckpt_path=bundle", "--input=new.parquet"],
        ["serve", "--ckpt_path=run", "--port=0"],
    ]
    for argv in commands:
        done = light("lt-run", *argv)
        assert (done.returncode, done.stderr.count("\n"), done.stderr.endswith("pip install .\n")) == (2, 1, True), argv
    for code in ("load('run')", "fit", "TextCNN"):
        assert light("python", "-c", f"import lightning_text; lightning_text.{code}").stderr.endswith("pip install .\n")
    assert "no such run folder" in light("lt-run", "predict", "--ckpt_path=absent", "--text=a").stderr
