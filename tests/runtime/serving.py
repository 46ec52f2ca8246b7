"""A real server process on loopback, and a model whose timing a test controls. As a script, it serves that model."""

import json
import logging
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from lightning_text.runtime.predictor import BasePredictor, Scored
from lightning_text.text.records import Decoder
from lightning_text.text.schema import TextSchema
from lightning_text.text.tokenizer import Tokenizer
from lightning_text.text.vocabulary import Vocabulary

LT_RUN = [sys.executable, "-m", "lightning_text"]


class Held(BasePredictor):
    """The first label's probability is a hundredth of the text's length.

    On "hold" it makes the file `held` and waits for the file `go`. It fails on a text that starts with "fail".
    """

    def __init__(self, folder):
        labels, words = ["long", "short"], Vocabulary([""], np.zeros(1), lowercase=True)
        schema = TextSchema("", "", "classification", False, labels, labels, [1, 1], 2, {}, Tokenizer(), words)
        super().__init__("held", schema, Decoder("label", schema.labels))
        self.folder = folder

    def run_model(self, texts, pairs):
        if "hold" in texts:
            (self.folder / "held").touch()
            until((self.folder / "go").exists)
        if failing := [text for text in texts if text.startswith("fail")]:
            raise KeyError(failing[0])
        return Scored(np.array([[len(text) / 100, 1 - len(text) / 100] for text in texts]), 0, 0)

    def run_encoder(self, texts):
        return np.array([[len(text), 0.0] for text in texts])


def left_in_place(path, folder):
    return path


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return found


class Server:
    def __init__(self, process, log):
        self.process, self.log = process, log
        until(lambda: "Serving" in log.read_text() or process.poll() is not None)
        found = re.search(r"Serving \w+ at (http://127\.0\.0\.1:(\d+))\n", log.read_text())
        assert found, log.read_text()
        self.url, self.port = found[1], int(found[2])

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=120)

    def send(self, path, body=None, **headers):
        """Send a request, and leave its answer for `answer`."""
        connection = self.connect()
        data = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request(
            "GET" if body is None else "POST", path, data, {"Content-Type": "application/json"} | headers
        )
        return connection

    def call(self, path, body=None, **headers):
        return answer(self.send(path, body, **headers))

    def figure(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.call("/metrics")[1], re.M)
        return float(found[1]) if found else 0


def answer(connection):
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if "json" in response.headers["content-type"] else text


@contextmanager
def running(command, folder, environment=None):
    with (folder / "server.log").open("w") as log:
        command, environment = list(map(str, command)), environment or os.environ
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=folder)
    try:
        yield Server(process, folder / "server.log")
    finally:
        (folder / "go").touch()
        process.terminate()
        process.wait(120)


if __name__ == "__main__":
    from lightning_text.runtime.server.limits import Limits
    from lightning_text.runtime.server.process import ModelFiles, serve

    logging.basicConfig(level=logging.INFO)
    limits = Limits(max_body_bytes=1000, max_client_batch_size=8, max_queue=4, max_upload_seconds=1)
    serve(ModelFiles(Path.cwd(), Held, left_in_place), "127.0.0.1", 0, int(sys.argv[1]), limits)
