"""Small sweeps of a scripted model, and servers on loopback to run them against."""

import glob
import json
import os
import pickle
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from lightning_text.experiments.executors import process
from lightning_text.experiments.executors.placement import Place
from tests.experiments import jobs

PASSWORD = "s3cret-Tulip"
# Ray's dashboard process starts even when it is turned off, and asks cloud metadata services where it is.
_RAY_HEAD = """
import sys, ray
from ray._private.node import Node
assert Node.start_api_server
Node.start_api_server = lambda *args, **kwargs: None
cluster = ray.init("local", num_cpus=2, num_gpus=2, include_dashboard=False, object_store_memory=80 * 2**20,
                   _temp_dir=sys.argv[1], log_to_driver=False)
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


def write_sweep(folder, space, **settings):
    """A grid sweep of `jobs.Scripted`, whose epochs leave files in folder/gate."""
    (folder / "gate").mkdir(exist_ok=True)
    base = {
        "model": {"class_path": "tests.experiments.jobs.Scripted", "init_args": {"gate": str(folder / "gate")}},
        "data": {"dataset": "sample_sentences", "eval_batch_size": 512},
        "trainer": {"max_epochs": 3, "limit_train_batches": 1, "accelerator": "cpu"},
        "wandb": False,
    }
    (folder / "base.yaml").write_text(yaml.safe_dump(base))
    sweep = {"config": "base.yaml", "sampler": "grid", "pruner": "none", "seeds": 0, "space": space} | settings
    (folder / "toy.yaml").write_text(yaml.safe_dump(sweep, sort_keys=False))
    return ["sweep", "--config", folder / "toy.yaml", "--run_dir", folder / "out"]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def events(folder, pattern):
    return sorted(path.name for path in (folder / "gate").glob(pattern))


@contextmanager
def started(function, *args, log):
    """A call in another process, which has its imports already."""
    process.start_fork_server()
    child = process.start_job(pickle.dumps((function, args)), dict(os.environ), log, Place(1))
    try:
        yield child
    finally:
        child.kill()


def started_command(argv, log):
    return started(jobs.command_line, argv, log=log)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgres_server():
    """Yields the URL of a real server that wants a password."""
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    places = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]  # noqa: PTH207
    if not (initdb := shutil.which("initdb", path=os.pathsep.join(places))):
        pytest.skip("needs PostgreSQL's initdb and pg_ctl, on PATH or under /usr/lib/postgresql")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb", "-U", "tuner", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync", "--no-locale", "-EUTF8"
        )
        options = f"-p {port} -h 127.0.0.1 -k '' -F"
        run("pg_ctl", "-l", "log", "-o", options, "-w", "start")
        try:
            yield f"postgresql://tuner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def ray_cluster():
    """Yields the address of a real one-node cluster, whose two GPUs are only names."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for loopback only, on Linux too
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        pytest.importorskip("ray", reason="needs the ray extra")
        command = [sys.executable, "-c", _RAY_HEAD, folder]
        for _ in range(3):  # Ray gives its node a fixed 30 s to start, which a busy machine can miss.
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
                if address := head.stdout.readline().strip():
                    assert address.startswith("127.0.0.1:")
                    yield address
                    return
        pytest.fail("the Ray cluster did not start")
