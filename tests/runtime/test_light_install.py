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
from lightning_text.cli.main import COMMANDS, WITHOUT_TORCH
from lightning_text.text.feeds import FEEDS
from tests.conftest import ROOT
from tests.released import test_index as stored_index
from tests.runtime.bundles import BUNDLES, EXPECTED, STORED, assert_alike
from tests.runtime.serving import running
from tests.support import WORDS

ROWS = [
    {"body": f"{word} {'good' if n % 2 else 'bad'}, 好 {WORDS[-n]}", "mood": "-+"[n % 2]}
    for n, word in enumerate(WORDS)
]
TEXTS = ["good kab", "bad, lof", "unheard of 好", ""]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
LIGHT = tomllib.loads((ROOT / "packaging/runtime/pyproject.toml").read_text())["project"]
PREDICT_WITH_EACH = """
import json, sys, lightning_text
texts, bundles = json.loads(sys.argv[1]), map(lightning_text.load, sys.argv[2:])
print(json.dumps([bundle.records(texts, texts[::-1] if bundle.schema.pairs else None) for bundle in bundles]))
"""


def install(environment, *options):
    """The commands of docs/deploying.md. With no options, pip takes the newest release of each library."""
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/pip", "install", "--quiet", *options, "./packaging/runtime"]
    subprocess.run(pip, check=True, cwd=ROOT, env=ENVIRONMENT)
    return environment


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    return install(tmp_path_factory.mktemp("newest"))


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    pins = tmp_path_factory.mktemp("pins") / "pins.txt"
    pins.write_text("".join(line.split(",")[0].replace(">=", "==") + "\n" for line in LIGHT["dependencies"]))
    return install(tmp_path_factory.mktemp("oldest"), "--constraint", pins)


@pytest.mark.slow
@pytest.mark.parametrize("versions", ["newest", "oldest"])
def test_every_kind_of_feed_runs_and_is_served_at_both_ends_of_the_bounds(request, tmp_path, versions):
    programs = request.getfixturevalue(versions) / "bin"
    texts = [
        *EXPECTED["texts"],
        "Plan B\u00a0. " * 300,
    ]  # The last is long enough to be cut.
    command = [programs / "python", "-c", PREDICT_WITH_EACH, json.dumps(texts), *BUNDLES]
    done = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    feeds = set()
    for path, records in zip(BUNDLES, json.loads(done.stdout), strict=True):
        bundle = load(path)
        feeds.update(feed["kind"] for feed in bundle.description["graphs"]["scores"])
        assert_alike(records, bundle.records(texts, texts[::-1] if bundle.schema.pairs else None), bundle)
    assert feeds == set(FEEDS)
    bundle = load(STORED / "han")
    command = [programs / "lt-run", "serve", "--ckpt_path", bundle.folder, "--port", 0]
    with running(command, tmp_path, ENVIRONMENT) as server:
        status, records = server.call("/records", "text,n\nkab lof,1\n", **{"Content-Type": "text/csv"})
        assert status == 200 and records[0]["label"] == bundle.predict("kab lof")
        assert server.call("/predict", {"inputs": "kab lof"})[1][0]["label"] == records[0]["label"]
        assert [server.call(path)[0] for path in ("/info", "/metrics", "/openapi.json", "/absent")] == [200] * 3 + [404]
        assert server.call("/predict", {"inputs": 1})[0] == 422


@pytest.fixture(scope="module")
def folder(tmp_path_factory, newest):
    """Holds the environment `light`, and the `run` and `bundle` that the full installation made from a CSV."""
    folder = tmp_path_factory.mktemp("light")
    call = partial(subprocess.run, check=True, cwd=folder)
    (folder / "light").symlink_to(newest)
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
    commands = [[name] for name in COMMANDS if name not in WITHOUT_TORCH] + [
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


@pytest.mark.slow
def test_an_index_is_searched_updated_and_served(newest, tmp_path):
    def lt_run(*argv):
        done = subprocess.run([newest / "bin/lt-run", *map(str, argv)], env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "questions.txt").write_text("\n".join(stored_index.EXPECTED))
    stored, new = stored_index.STORED / "index", tmp_path / "new"
    lines = lt_run("search", "--ckpt_path", stored, "--input", tmp_path / "questions.txt", "--top_k", 3).splitlines()
    stored_index.assert_as_stored(json.loads(line)["results"] for line in lines)
    lt_run("index", "--ckpt_path", stored, "--input", tmp_path / "questions.txt", "--output", new)
    command = [newest / "bin/lt-run", "serve", "--ckpt_path", new, "--port", 0, "--workers", 2]
    with running(command, tmp_path, ENVIRONMENT) as server:
        status, results = server.call("/search", {"query": "kab", "top_k": 100})
        assert status == 200 and {row["text"] for row in results} == set(stored_index.EXPECTED)
