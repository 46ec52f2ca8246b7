"""Studies and suites of the first release and of this one, continued by a simulated later one."""

import contextlib
import csv
import shutil
from pathlib import Path

import pytest
import yaml

from lightning_text.cli.main import main
from lightning_text.store.run_files import dotted
from tests.experiments import later_release
from tests.released.freeze import SUITE, SWEEP
from tests.released.stored import RELEASES

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("later_release")]
STUDY = [*SWEEP, "--seeds", "0"]
PLAIN = ["benchmark", "--config", "suite.yaml", "--wandb", "false"]
TUNED = [*PLAIN, "--trials", "2", "--trainer.max_epochs", "2", "--model.ngrams", "2", "--run_dir", "tuned"]
QUICK = ["benchmark", "--config", "configs/suites/quick.yaml", "--wandb", "false", "--seeds", "1"]
QUICK += ["--models", "fasttext", "--data.dataset", "sample_sentences"]
ADDED = {"model.added_to_model": 3, "model.added_to_all": 3, "data.added_to_data": 3, "added_at_top": 2}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The folders `first` and `now`, begun by those releases, and what the later one said to each command."""
    root = tmp_path_factory.mktemp("releases")
    first, now = shutil.copytree(RELEASES[0] / "experiments", root / "first"), root / "now"
    now.mkdir()
    (now / "suite.yaml").write_text(yaml.safe_dump(SUITE))
    with contextlib.chdir(now):
        assert [main(argv) for argv in ([*STUDY, "--trials", "1"], [*TUNED, "--seeds", "1"], QUICK)] == [0, 0, 0]
    # As if the tuning and a run had been stopped
    for path in (*now.glob("tuned/tuning/*/*/best.yaml"), *first.glob("runs/suite/*/fasttext-*-seed1/result.json")):
        path.unlink()
    (old,) = first.glob("runs/sweep-*")
    commands = {
        "first study": [first, *STUDY, "--trials", "4"],
        "first suite": [first, *PLAIN, "--seeds", "3"],
        "now study": [now, *STUDY, "--trials", "2"],
        "now suite": [now, *TUNED, "--seeds", "2"],
        "quick": [now, *QUICK, "--dry_run"],
        "changed flag": [first, *STUDY, "--model.label_smoothing", "0.25", "--run_dir", old],
        "dropped flag": [first, *(word for word in STUDY if word not in ("--model.buckets", "200")), "--run_dir", old],
        "other study": [root, *STUDY, "--trials", "1", "--run_dir", "fresh"],
        "other suite": [first, *PLAIN, "--data.max_length", "7", "--dry_run"],
    }
    return root, later_release.run(later_release.make(root / "later"), commands)


def settings(run):
    return dotted(yaml.safe_load((run / "config.yaml").read_text()))


def assert_same_settings(old, new, *apart_from):
    old, new = settings(old), settings(new)
    assert new.items() >= ADDED.items()
    assert {key for key in old if old[key] != new[key]} <= {"seed_everything", *apart_from}


def notices(world, name):
    code, said = world[1][name]
    assert code == 0, said
    return [line for line in said.splitlines() if "begun with" in line]


@pytest.mark.parametrize(("release", "last"), [("first", 3), ("now", 1)])
def test_a_study_goes_on_with_its_own_settings_and_says_so(world, release, last):
    assert len(notices(world, f"{release} study")) == 1
    (folder,) = world[0].glob(f"{release}/runs/sweep-*")
    old, new = (folder / f"trials/trial-00{number}" for number in (0, last))
    searched = yaml.safe_load(Path(later_release.ROOT, "sweeps/fasttext.yaml").read_text())["space"]
    assert_same_settings(old, new, "model.lr", *(searched if release == "now" else ()))
    assert settings(new)["model.lr"] < 5
    assert settings(new)["data.tokenizer_version"] == settings(old).get("data.tokenizer_version", 1)


@pytest.mark.parametrize(("release", "folder", "seeds"), [("first", "runs/suite", 3), ("now", "tuned", 2)])
def test_a_suite_goes_on_and_its_old_and_new_runs_share_rows(world, release, folder, seeds):
    assert len(notices(world, f"{release} suite")) == 1
    folder = world[0] / release / folder
    (old,), (new,) = (folder.glob(f"*/fasttext-*-seed{seed}") for seed in (0, seeds - 1))
    assert_same_settings(old, new)
    with (folder / "leaderboard.csv").open() as file:
        rows = {row["model"]: row for row in csv.DictReader(file)}
    assert {name: int(row["seeds"]) for name, row in rows.items()} == dict.fromkeys(
        ["fasttext", "majority", "tfidf"], seeds
    )
    assert "seed0/config.yaml" in rows["tfidf"]["command"]  # configs/tfidf.yaml would now train something else.
    assert "configs/majority.yaml" in rows["majority"]["command"]


def test_a_shipped_suite_whose_file_has_changed_is_still_finished(world):
    assert notices(world, "quick")
    assert world[1]["quick"][1].count(": finished") == 3


def test_what_the_user_changes_is_still_refused_or_kept_apart(world):
    for name, words in [
        ("changed flag", "model.label_smoothing = 0.0, which is now 0.25"),
        ("dropped flag", "buckets = 200"),
    ]:
        code, said = world[1][name]
        assert code == 2 and words in said
    assert not notices(world, "other suite")
    assert world[1]["other suite"][1].count(": to run") == 6


def test_a_new_study_takes_the_later_settings(world):
    assert not notices(world, "other study")
    new = settings(world[0] / "fresh/trials/trial-000")
    assert (new["data.max_length"], new["data.max_extra_words"], new["patience"]) == (7, 5, 4)
