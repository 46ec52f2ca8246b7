"""The real process, over loopback."""

import json
import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
from huggingface_hub import InferenceClient

from lightning_text import load
from tests.conftest import ROOT
from tests.inference.conftest import saved  # noqa: F401
from tests.runtime import serving
from tests.runtime.serving import LT_RUN, answer, running, until
from tests.support import WORDS

pytestmark = pytest.mark.slow


def held_server(folder, workers=1):
    return running([sys.executable, serving.__file__, workers], folder, os.environ | {"TMPDIR": str(folder)})


@pytest.fixture
def held(tmp_path):
    with held_server(tmp_path) as server:
        yield server


def hold(server, folder):
    """Keep the model busy until the file `go` is made."""
    connection = server.send("/predict", {"inputs": "hold"})
    until((folder / "held").exists)
    return connection


def queue(server, requests):
    """Send these in order. By the time /health has answered twice, the event loop has taken up what came before."""
    connections = []
    for path, inputs in requests:
        connections.append(server.send(path, {"inputs": inputs}))
        assert server.call("/health") == server.call("/health") == (200, {"status": "ok"})
    return connections


def labels(length):
    return [{"label": "short", "score": 1 - length / 100}, {"label": "long", "score": length / 100}]


def test_a_run_behind_a_key_answers_hugging_faces_client_and_many_at_once(saved, tmp_path):  # noqa: F811
    model, texts = load(saved()), [" ".join(WORDS[start : start + 1 + start % 7]) for start in range(len(WORDS))]
    command = [*LT_RUN, "serve", "--ckpt_path", saved(), "--port", 0]
    with running(command, tmp_path, os.environ | {"LT_API_KEY": "sesame"}) as server:
        client = InferenceClient(server.url, token="sesame")
        with ThreadPoolExecutor(16) as clients:
            answers = list(clients.map(client.text_classification, texts))
        for found, record in zip(answers, model.records(texts), strict=True):
            assert {each.label: each.score for each in found} == pytest.approx(record["probabilities"], abs=1e-6)
            assert found[0].label == record["label"]
        assert [each.label for each in client.text_classification(texts[0], top_k=1)] == [model.predict(texts[0])]
        vectors = client.feature_extraction(texts[3], model=f"{server.url}/embed")
        np.testing.assert_allclose(vectors, model.embed(texts[3:4]), atol=1e-6)
        np.testing.assert_allclose(client.feature_extraction(texts[3]), vectors, atol=1e-6)
        for headers in ({}, {"Authorization": "Bearer other"}, {"Authorization": "Basic sesame"}):
            for status, error in (server.call("/predict", {"inputs": "a"}, **headers), server.call("/info", **headers)):
                assert (status, error["error_type"]) == (401, "unauthorized")
        assert server.call("/health")[0] == 200
        assert server.figure('lt_requests_total{route="/",status="200"}') == len(texts) + 2
    assert server.process.returncode == 0
    assert server.log.read_text() == f"Serving han at {server.url}\n"


def test_requests_that_wait_are_scored_together_and_a_full_queue_refuses_at_once(held, tmp_path):
    first = hold(held, tmp_path)
    waiting = queue(held, [("/predict", "a"), ("/predict", [["bb"], ["ccc"]]), ("/", "dddd"), ("/embed", "eeeee")])
    status, error = held.call("/predict", {"inputs": "one too many"})
    assert (status, error["error_type"]) == (429, "overloaded")
    assert held.call("/records", b"not even read")[0] == 429
    (tmp_path / "go").touch()
    expected = [labels(4), labels(1), [labels(2), labels(3)], [labels(4)], [[5, 0]]]
    assert list(map(answer, [first, *waiting])) == [(200, body) for body in expected]
    assert (held.figure("lt_batch_rows_count"), held.figure("lt_batch_rows_sum")) == (3, 6)
    assert held.call("/predict", {"inputs": "again"}) == (200, labels(5))


def test_a_failing_or_abandoned_request_spares_its_batch_and_no_text_is_logged(held, tmp_path):
    first = hold(held, tmp_path)
    before, bad, gone, after = queue(held, [("/predict", text) for text in ("a", "fail private", "private", "bb")])
    gone.close()
    (tmp_path / "go").touch()
    assert [answer(each) for each in (first, before, after)] == [(200, labels(n)) for n in (4, 1, 2)]
    status, error = answer(bad)
    assert (status, error["error_type"]) == (500, "backend")
    assert held.call("/private?private")[0] == 404 and held.call("/predict", "private")[0] == 422
    assert held.call("/records", [{"text": "private", "label": 1}])[0] == 200
    assert held.call("/records", [{"private": 1, "other": 2}])[0] == 422
    log = held.log.read_text()
    assert "/predict failed with KeyError" in log and "run_model" in log
    assert "private" not in log + held.call("/metrics")[1] and "column" not in log


def test_limits_on_the_body_and_the_batch(held):
    status, error = held.call("/predict", {"inputs": "a" * 3_000_000})
    assert status == 413 and "1,000 bytes" in error["error"]
    assert held.call("/predict", iter([b'{"inputs": "', b"a" * 600, b"a" * 600, b'"}']))[0] == 413  # In chunks
    assert held.call("/predict", b"", **{"Content-Length": "1001"})[0] == 413  # Without waiting for the body
    assert held.call("/predict", b"{", **{"Content-Length": "20"})[0] == 408
    assert held.call("/predict", '{"inputs": "a"}'.ljust(1000)) == (200, labels(1))
    for path, body in (("/predict", lambda n: {"inputs": [["a"]] * n}), ("/records", lambda n: [{"text": "a"}] * n)):
        assert len(held.call(path, body(8))[1]) == 8
        status, error = held.call(path, body(9))
        assert status == 422 and "limit of 8" in error["error"]


def refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0


def test_sigterm_finishes_what_was_accepted(held, tmp_path):
    accepted = [hold(held, tmp_path), *queue(held, [("/predict", "a"), ("/predict", "bb")])]
    held.process.terminate()
    until(lambda: refuses_connections(held))
    assert held.process.poll() is None
    (tmp_path / "go").touch()
    assert list(map(answer, accepted)) == [(200, labels(n)) for n in (4, 1, 2)]
    assert held.process.wait(120) == 0


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def answers_by_worker(server):
    """What each of two workers answers to one text. The first to answer is suspended, so that the other must."""

    def both_workers():
        alive = (child for child in psutil.Process(server.process.pid).children() if not has_ended(child))
        workers = [child for child in alive if "--multiprocessing-fork" in child.cmdline()]
        return len(workers) == 2 and workers

    workers, answers = until(both_workers), {}
    with ExitStack() as suspended:
        for _ in workers:
            with closing(server.send("/predict", {"inputs": "kab lof"})) as connection:
                body, mine = json.load(connection.getresponse()), connection.sock.getsockname()
                (worker,) = (each for each in workers if any(c.raddr == mine for c in each.net_connections()))
            answers[worker] = body
            worker.suspend()
            suspended.callback(worker.resume)
            until(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED)
    return answers


@pytest.mark.parametrize("kind", ["bundle", "run"])
def test_restarted_workers_keep_the_model_that_the_server_loaded(saved, tmp_path, kind):  # noqa: F811
    stored = ROOT / "tests/fixtures/bundle1"
    first, other = (stored / "han", stored / "bert") if kind == "bundle" else (saved(), saved(name="bilstm"))
    model = shutil.copytree(first, tmp_path / "model")
    with running([*LT_RUN, "serve", "--ckpt_path", model, "--port", 0, "--workers", 2], tmp_path) as server:
        shutil.copytree(other, model, dirs_exist_ok=True)  # While the workers are starting
        before = answers_by_worker(server)
        shutil.rmtree(model)
        next(iter(before)).kill()
        until(lambda: has_ended(next(iter(before))))
        after = answers_by_worker(server)
    assert len(before | after) == 3 and server.process.returncode == 0
    for body in (before | after).values():
        found = {each["label"]: each["score"] for each in body}
        assert found == pytest.approx(load(first).records("kab lof")[0]["probabilities"], abs=1e-6)


def test_workers_end_and_leave_nothing_when_the_server_is_killed(tmp_path):
    with held_server(tmp_path, workers=2) as server:
        answers_by_worker(server)
        children = psutil.Process(server.process.pid).children()
        assert list(tmp_path.glob("lt-serve-*"))
        server.process.kill()
        try:
            until(lambda: all(map(has_ended, children)), 60)
        finally:
            for child in (child for child in children if not has_ended(child)):
                child.kill()
        assert refuses_connections(server) and not list(tmp_path.glob("lt-serve-*"))


def test_several_workers_share_the_port_and_the_metrics_and_stop_together(tmp_path):
    with held_server(tmp_path, workers=2) as server:
        served = list(answers_by_worker(server))
        assert server.figure('lt_requests_total{route="/predict",status="200"}') == len(served)
        accepted = hold(server, tmp_path)
        server.process.terminate()
        until(lambda: any(map(has_ended, served)))  # The idle one
        (tmp_path / "go").touch()
        assert answer(accepted) == (200, labels(4))
        assert server.process.wait(120) == 0 and not any(worker.is_running() for worker in served)


def test_mistakes_at_the_start_are_one_message(lt_run, tmp_path, monkeypatch):
    def refusal(*argv):
        code, _, err = lt_run("serve", "--ckpt_path", tmp_path / "absent", *argv)
        assert code == 2 and err.count("\n") == 1
        return err

    assert "no such run folder" in refusal("--port", 0) and "no such run folder" in refusal("--port=0", "--workers=2")
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/bundle.json").write_text("{")
    assert f"{tmp_path / 'absent'} is damaged" in refusal("--port=0", "--workers=2")
    assert "0 to 65535" in refusal("--port", 70000)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--port", taken.getsockname()[1])
    monkeypatch.setenv("LT_API_KEY", " ")
    assert "LT_API_KEY is empty" in refusal("--port", 0)
