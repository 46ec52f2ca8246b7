"""Running a page's commands and Python as they are written, but for the server's port."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest

from lightning_text import UserError
from lightning_text.pretrained.coverage import ENGLISH as MINILM
from lightning_text.pretrained.hub_encoder import fetch_files
from tests.conftest import ROOT
from tests.runtime.serving import LT_RUN, running


def require_minilm():
    try:
        fetch_files(MINILM)
    except UserError:
        pytest.skip(f"needs {MINILM}, from the Hugging Face Hub or its cache")


def steps(page):
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        if language == "python":
            yield "exec", [block]
        for command in re.split(r"\n(?=\w)", block.replace("\\\n", "")) if language == "bash" else ():
            if words := shlex.split(command, comments=True):
                yield words[0], words[1:]


def follow(page, lt_run, folder):
    """What each command first printed, by its name. `make` is left out: it is what runs these tests."""
    printed = {}
    with ExitStack() as servers:
        for program, argv in steps(page):
            if program == "exec":
                exec(argv[0], {})
            elif program == "python":
                subprocess.run([sys.executable, ROOT / argv[0], *argv[1:]], check=True)
            elif argv[0] == "serve":
                server = servers.enter_context(running([*LT_RUN, *argv, "--port", 0], folder))
            elif program == "curl":
                address = argv[0].replace("http://127.0.0.1:8000", server.url)
                assert address.startswith(server.url)
                curl = ["curl", "-sS", "--noproxy", "127.0.0.1", address, *argv[1:]]
                printed["curl"] = json.loads(subprocess.check_output(curl))
            elif program != "make":
                code, out, err = lt_run(*argv)
                assert (program, code) == ("lt-run", 0), err
                printed.setdefault(argv[0], out)
    return printed
