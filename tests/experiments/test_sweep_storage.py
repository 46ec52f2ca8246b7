import os
import pickle
import signal

import pytest
import sqlalchemy

from lightning_text.experiments.sweep.storage import storage_url
from tests.experiments import jobs
from tests.experiments.sweeping import PASSWORD, events, postgres_server, started_command, summary, write_sweep

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fork_server")]
FATES = {"model.fate": {"choice": ["wait"]}, "model.skill": {"choice": [0.6, 0.7]}}


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as url:
        yield url


def states(url, study):
    engine = sqlalchemy.create_engine(storage_url(url))
    with engine.connect() as connection:
        query = "SELECT state FROM trials JOIN studies USING (study_id) WHERE study_name = :study ORDER BY number"
        found = connection.scalars(sqlalchemy.text(query), {"study": study}).all()
    engine.dispose()
    return found


@pytest.mark.parametrize(("kind", "stop"), [("sqlite", "SIGKILL"), ("sqlite", "SIGTERM"), ("postgres", "SIGKILL")])
def test_a_killed_sweep_continues_to_the_same_total(kind, stop, tmp_path, lt_run, request):
    argv = [*write_sweep(tmp_path, FATES, defaults_first=True), "--study", "killed"]
    url = request.getfixturevalue("postgres") if kind == "postgres" else f"sqlite:///{tmp_path}/out/study.db"
    argv += ["--storage", url] if kind == "postgres" else []
    with started_command(argv, tmp_path / "log") as command:
        (waiting,) = jobs.wait_for(lambda: events(tmp_path, "wait-*-epoch1-*"))
        os.kill(command.pid, getattr(signal, stop))
        jobs.wait_for(lambda: jobs.gone(waiting.rsplit("-", 1)[1]), 30)  # Its trial dies with it.
        command.answer()
    assert states(url, "killed") == ["COMPLETE", "RUNNING" if stop == "SIGKILL" else "WAITING"]

    (tmp_path / "gate" / "open").touch()
    code, _, err = lt_run(*argv)
    assert code == 0, err
    assert states(url, "killed") == ["COMPLETE"] * 3
    assert sorted(trial["value"] for trial in summary(tmp_path / "out")["trials"]) == [0.5, 0.6, 0.7]
    assert len(events(tmp_path, "*-epoch0-*")) == 3  # No finished trial, or finished epoch, was run again.


def test_commands_share_a_study_and_take_over_from_one_that_dies(postgres, tmp_path):
    space = {"model.fate": {"choice": ["wait"]}, "model.skill": {"float": [0, 1]}}
    argv = write_sweep(tmp_path, space, sampler="random", trials=4, defaults_first=False)[:-1]
    first, second = ([*argv, tmp_path / name, "--storage", postgres] for name in ("first", "second"))
    with started_command(first, tmp_path / "1.log") as doomed, started_command(second, tmp_path / "2.log") as survivor:
        jobs.wait_for(lambda: len(events(tmp_path, "wait-*-epoch1-*")) == 2)
        doomed.kill()
        (tmp_path / "gate" / "open").touch()
        assert pickle.loads(survivor.answer().pickled) == 0
    result = summary(tmp_path / "second")
    assert states(postgres, result["study"]) == ["COMPLETE"] * 4
    assert len({trial["values"]["model.skill"] for trial in result["trials"]}) == 4


def test_the_password_is_written_nowhere_and_wandb_runs_are_grouped(postgres, tmp_path, lt_run, monkeypatch):
    argv = [*write_sweep(tmp_path, {"model.skill": {"choice": [0.6]}}), "--study", "secret-keeper", "--wandb", "true"]
    monkeypatch.setattr("sys.argv", ["lt-run", "sweep", "--storage", postgres])
    code, out, err = lt_run(*argv, "--storage", postgres)
    assert code == 0 and PASSWORD not in out + err
    files = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert not [path for path, content in files.items() if PASSWORD.encode() in content]
    (run,) = {content for path, content in files.items() if path.suffix == ".wandb"}
    assert b"secret-keeper" in run

    for flag, url, words in [
        ("--storage", postgres.replace("tuner", "stranger"), "password authentication failed"),
        ("--storage", postgres.replace("postgresql", "mysql"), "--storage must be"),
        ("--storage", postgres.replace("s3cret", "s3@cret"), "%40"),
        ("--storeage", postgres, "--storeage"),
    ]:
        code, out, err = lt_run(*argv, flag, url)
        assert code == 2 and words in err and "Tulip" not in out + err
    code, _, err = lt_run(*argv)
    assert code == 2 and "keeps its trials in postgresql+psycopg://tuner@127.0.0.1" in err


def test_a_folder_is_never_taken_from_something_else(tmp_path, lt_run):
    argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.6]}})
    code, _, err = lt_run(*argv[:-1], tmp_path)
    assert code == 2 and "is not a sweep's folder" in err
    assert lt_run(*argv)[0] == 0
    (tmp_path / "out" / "study.db").unlink()
    code, _, err = lt_run(*argv)
    assert code == 2 and "another study" in err
    assert (tmp_path / "out" / "trials" / "trial-000" / "best.ckpt").is_file()
