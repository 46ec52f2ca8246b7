"""A command whose output did not all arrive says so once, and fails."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")]
buffering = pytest.mark.parametrize("unbuffered", ["", "1"])


def start(argv, stdout, unbuffered, before=None):
    command = [sys.executable, "-B", "-m", "lightning_text", *map(str, argv)]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=before)


def assert_one_message(done, cause):
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and f"Could not write to standard output: {cause}" in done.stderr


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))


@buffering
@pytest.mark.parametrize("argv", ["--version", "predict --help", "list models", "inspect --data.dataset sample_qa"])
def test_a_full_disk(argv, unbuffered):
    with Path("/dev/full").open("w") as full:
        assert_one_message(start(argv.split(), full, unbuffered), "No space left")


@buffering
@pytest.mark.parametrize("command", ["predict", "list"])
def test_a_disk_that_fills_during_the_last_write(saved, tmp_path, command, unbuffered):
    argv = ["--ckpt_path", saved(), *["--text=kab"] * 200] if command == "predict" else ["models", "--json"]
    with (tmp_path / "out").open("w") as file:
        assert_one_message(start([command, *argv], file, unbuffered, limit_files), "File too large")
    assert (tmp_path / "out").stat().st_size == 500


def test_closed_output():
    assert_one_message(start(["list", "models"], None, "", lambda: os.close(1)), "Bad file descriptor")


@buffering
def test_a_reader_that_has_had_enough_is_no_error_to_report(unbuffered):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as pipe:
        done = start(["list", "models"], pipe, unbuffered)
    assert (done.returncode, done.stderr) == (141, "")
