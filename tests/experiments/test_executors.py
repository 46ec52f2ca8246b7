import os

import pytest

from lightning_text.errors import UserError
from lightning_text.experiments.executors import Job, open_executor, process, train
from lightning_text.experiments.executors.placement import places
from tests.experiments import jobs
from tests.experiments.sweeping import free_port, ray_cluster, summary, write_sweep

pytestmark = pytest.mark.xdist_group("fork_server")
CORES = [[0, 4], [1, 5], [2, 6], [3, 7]]
FAILURES = {
    "raise": "RuntimeError: on purpose",
    "kill": "killed (SIGKILL)",
    "memory": "allocate memory",
    "exit": "exited with code 3",
    "unpicklable": "local object",
}


def test_workers_get_whole_cores_and_their_own_gpus(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    first, second = places(2, CORES, ["3", "5"], None)
    assert (first.cpus, first.threads, first.gpus) == ((0, 4, 1, 5), 2, ("3",))
    assert (second.cpus, second.threads, second.gpus) == ((2, 6, 3, 7), 2, ("5",))
    assert sorted(place.cpus for place in places(8, CORES, [], None)) == [(cpu,) for cpu in range(8)]
    assert [place.gpus for place in places(2, CORES, list("01234"), 2)] == [("0", "1"), ("2", "3")]
    assert [place.gpus for place in places(4, CORES, list("01"), 0.5)] == [("0",), ("1",), ("0",), ("1",)]
    assert places(1, CORES, list("01"), 0)[0].gpus == ()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert places(1, CORES, [], None)[0].threads == 1
    with pytest.raises(UserError, match="more GPUs than the 2 here"):
        places(3, CORES, list("01"), 1)


@pytest.mark.parametrize("options", [{"workers": 0}, {"gpus_per_job": -1}, {"gpus_per_job": 1.5}])
def test_senseless_options_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))), open_executor(**options):
        pass


@pytest.mark.slow
def test_jobs_are_pinned_and_have_their_own_environment_and_log(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    work = [Job(name, jobs.describe_process, env={name: "1"}, log=tmp_path / "logs" / name) for name in "AB"]
    with open_executor(2) as executor:
        seen = {outcome.job.name: outcome.value for outcome in executor.run(work)}
    assert "A" in seen["A"]["env"] and "A" not in seen["B"]["env"] and "A" not in os.environ
    assert seen["A"]["threads"] == 1
    assert len(os.sched_getaffinity(0)) == 1 or not seen["A"]["cpus"] & seen["B"]["cpus"]
    assert sorted((tmp_path / "logs" / "A").read_text().splitlines()) == ["to stderr", "to stdout"]


@pytest.mark.slow
def test_a_failure_is_an_outcome_and_stops_nothing_else(tmp_path):
    work = [Job(how, jobs.fail, (how,), log=tmp_path / how) for how in FAILURES]
    with open_executor(2) as executor:
        outcomes = {outcome.job.name: outcome for outcome in executor.run([*work, Job("big", bytes, (2**22,))])}
    for how, words in FAILURES.items():
        assert words in outcomes[how].error and outcomes[how].value is None
    assert (outcomes["big"].value, outcomes["big"].error) == (bytes(2**22), None)
    assert "Traceback" in (tmp_path / "raise").read_text()


@pytest.mark.slow
def test_jobs_are_pulled_as_slots_free_up_and_stop_with_the_executor(tmp_path):
    pulled = []

    def work():
        yield Job("endless", jobs.linger, (tmp_path,))
        for number in range(100):
            pulled.append(number)
            yield Job(str(number), abs, (-number,))

    with open_executor(2) as executor:
        outcomes = executor.run(work())
        assert [next(outcomes).value for _ in range(3)] == pulled == [0, 1, 2]
        jobs.wait_for(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
    assert jobs.wait_for(lambda: all(jobs.gone(file.stem) for file in tmp_path.glob("*.pid")), 30)


@pytest.mark.slow
def test_a_job_trains_under_ddp_and_a_dead_rank_ends_it(tmp_path):
    write_sweep(tmp_path, {})
    argv = ["--config", str(tmp_path / "base.yaml"), "--trainer.devices", "2", "--model.skill", "0.8"]
    fates = ("fine", "kill")
    work = [Job(fate, train, ([*argv, f"--model.fate={fate}", f"--run_dir={tmp_path / fate}"],)) for fate in fates]
    with open_executor(1) as executor:
        fine, dead = executor.run(work)
    assert fine.value["hardware"]["processes"] == 2
    assert fine.value["test"]["accuracy"] == 0.8
    assert dead.error.startswith("Rank 1: The process was killed")


@pytest.mark.slow
def test_where_forking_is_unsafe_jobs_and_their_ranks_are_new_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "CAN_FORK", False)
    write_sweep(tmp_path, {})
    argv = [f"--config={tmp_path / 'base.yaml'}", "--trainer.devices=2", f"--run_dir={tmp_path / 'run'}"]
    with open_executor(1) as executor:
        (outcome,) = executor.run([Job("job", jobs.train_without_forking, (argv,), log=tmp_path / "log")])
    result, preloaded = outcome.value
    assert result["hardware"]["processes"] == 2 and not preloaded
    assert (tmp_path / "log").read_text().count("Training in") == 1


@pytest.mark.slow
def test_ray_runs_jobs_and_a_sweep_and_survives_a_dead_worker(tmp_path, lt_run, monkeypatch):
    with ray_cluster() as address:
        monkeypatch.setenv("LT_CARRIED", "yes")
        with open_executor(2, ray=address, gpus_per_job=1) as executor:
            work = [Job(name, jobs.describe_process, log=tmp_path / name) for name in "AB"]
            seen = [outcome.value["env"] for outcome in executor.run(work)]
            assert {env["CUDA_VISIBLE_DEVICES"] for env in seen} == {"0", "1"}
            assert seen[0]["LT_CARRIED"] == "yes" and "to stdout" in (tmp_path / "A").read_text()

            argv = write_sweep(tmp_path, {"model.skill": {"choice": [0.6, 0.7]}})
            code, _, err = lt_run(*argv, "--ray", address)
            assert code == 0, err
            assert summary(tmp_path / "out")["best"]["value"] == 0.7

            work = [Job("worker", jobs.kill_ray_worker), Job("job", jobs.fail, ("kill",)), Job("next", abs, (-2,))]
            outcomes = {outcome.job.name: outcome for outcome in executor.run(work)}
            assert "WorkerCrashedError" in outcomes["worker"].error
            assert "SIGKILL" in outcomes["job"].error
            assert outcomes["next"].value == 2


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:{port}"])
def test_a_wrong_ray_address_is_refused_at_once(address):
    pytest.importorskip("ray", reason="needs the ray extra")
    address = address.format(port=free_port())
    with pytest.raises(UserError, match="cannot reach a Ray cluster"), open_executor(ray=address):
        pass
