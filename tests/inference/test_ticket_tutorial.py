"""The ticket tutorial's commands and Python are run as they are written, but for the server's port."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.runtime.serving import LT_RUN, running

TUTORIAL = (ROOT / "docs" / "tutorial-tickets.md").read_text(encoding="utf-8")


def steps():
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL, re.S | re.M):
        if language == "python":
            yield "exec", [block]
        for command in re.split(r"\n(?=\w)", block.replace("\\\n", "")) if language == "bash" else ():
            program, *argv = shlex.split(command)
            yield program, argv


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_from_a_table_to_a_server_that_declines(lt_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    printed = {}
    with ExitStack() as servers:
        for program, argv in steps():
            if program == "exec":
                exec(argv[0], {})
            elif program == "python":
                subprocess.run([sys.executable, ROOT / argv[0]], check=True)
            elif argv[0] == "serve":
                server = servers.enter_context(running([*LT_RUN, *argv, "--port", 0], tmp_path))
            elif program == "curl":
                address = argv[0].replace("http://127.0.0.1:8000", server.url)
                assert address.startswith(server.url)
                answers = json.loads(subprocess.check_output(["curl", "-sS", address, *argv[1:]]))
            else:
                code, out, err = lt_run(*argv)
                assert (program, code) == ("lt-run", 0), err
                printed.setdefault(argv[0], out)

    assert json.loads(printed["fit"])["test"]["accuracy"] == pytest.approx(0.87, abs=0.02)
    before, after = pd.read_csv("table.csv"), pd.read_csv("corrected.csv")
    assert set(before.split[before.team != after.team]) == {"train"}
    refunds = before.body.str.contains("charged twice|invoice|refund|declined") & (before.split == "train")
    assert (after.team[refunds] != "billing").sum() <= 1 < 5 <= (before.team[refunds] != "billing").sum()

    report = json.loads(printed["calibrate"])["calibration"]
    assert report["test"]["precision"]["value"] > 0.94 and report["warnings"] == []
    assert report["test"]["coverage"]["value"] == pytest.approx(0.86, abs=0.05)
    assert [(answer["subject"], answer["abstain"]) for answer in answers] == [
        ("Faulty lamp", False),
        ("Help", True),
        ("Football", True),
    ]
    assert answers[0]["label"] == "returns"
