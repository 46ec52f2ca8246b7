"""Many clients against one server process on loopback. Each sends a text and waits for its answer before the next."""

import asyncio
import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.shipping import ROOT, Shipped, call, one_thread

CLIENTS, REQUESTS = 64, 20_000
_HOST = "127.0.0.1"
_ROUNDING = 1e-5  # By which a probability may depend on its batch
_PATIENCE = 300  # Seconds for one answer, after which the server has hung and the test fails


def odd_inputs() -> list[Any]:
    """Synthetic requests within the default limits, each of a kind that can stall or crash a tokeniser or a model."""
    words, rng = ["the", "a", "of", "and", "to", "in", "is", "it", "was", "for", "on", "with"], random.Random(0)
    long_rows = [[" ".join(rng.choices(words, k=600))] for _ in range(512)]
    repeats = ["🇩🇪" * 50_000, "' " * 250_000, "好。" * 50_000, "yé" + "s" * 200, "x" + "\u0301\u0316" * 50_000]
    return ["I chose plan B\u00a0. It failed.", "half a pair \ud83d", long_rows, *repeats]


def rows(shipped: Shipped) -> Iterator[tuple[str, dict[str, Any]]]:
    run, bundle, requests = shipped.run("textcnn"), shipped.bundle("textcnn"), 300 if shipped.smoke else REQUESTS
    texts = [text for split in json.loads(shipped.rows.read_text()).values() for text, _ in split]
    light, full = [shipped.light / "bin/lt-run"], [sys.executable, "-m", "lightning_text"]
    from_bundle, from_run = _predicted(light, bundle, texts), _predicted(full, run, texts)
    sides = {
        "ours": load_test([*light, "serve", "--ckpt_path", bundle, "--port"], from_bundle, requests),
        "ours_on_the_run": load_test([*full, "serve", "--ckpt_path", run, "--port"], from_run, requests),
        # Fewer requests, because it takes so much longer over each.
        "plain_fastapi": load_test([sys.executable, "-m", "benchmarks.plain_server", run], from_run, requests // 4),
    }
    rates = {side: figures["requests_per_s"] for side, figures in sides.items()}
    ratios = {side: round(rates["ours"] / rate, 2) for side, rate in rates.items() if side != "ours"}
    yield f"textcnn on sst2, {CLIENTS} clients", sides | {"ours_over": ratios}
    for name, count in (("textcnn", requests), ("bert_small", requests // 10)):
        bundle = shipped.bundle(name)
        serve, records = [*light, "serve", "--ckpt_path", bundle, "--port"], _predicted(light, bundle, texts[:count])
        figures = load_test(serve, records, count, odd_inputs())
        yield f"{name} on sst2, {CLIENTS} clients and one that sends odd and long requests", {"ours": figures}


def _predicted(lt_run: list[Any], model: Path, texts: list[str]) -> list[dict[str, Any]]:
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    out = call(*lt_run, "predict", "--ckpt_path", model, "--input", "-", input=lines, cwd=ROOT, env=one_thread())
    return [json.loads(line) for line in out.splitlines()]


def load_test(
    command: list[Any], records: list[dict[str, Any]], requests: int, odd: Sequence[Any] = ()
) -> dict[str, float]:
    """`command` lacks only the port. `records` are what `lt-run predict` gave, and are asked for in turn.

    Meanwhile one more client sends the `odd` inputs: each at least once, and in turn until the others have finished.
    """
    with socket.create_server((_HOST, 0)) as free:
        port = free.getsockname()[1]
    cpus = sorted(os.sched_getaffinity(0))
    asked = [records[index % len(records)] for index in range(requests)]
    os.sched_setaffinity(0, cpus[:1])  # The server's one core; the clients get the others.
    with subprocess.Popen(list(map(str, [*command, port])), cwd=ROOT, env=one_thread()) as server:
        try:
            os.sched_setaffinity(0, cpus[1:] or cpus)
            start_s = _wait_for(server, port)
            texts = [row["text"] for row in asked]
            answers, memory, seconds, odd_statuses = asyncio.run(_clients(port, texts, psutil.Process(server.pid), odd))
        finally:
            os.sched_setaffinity(0, cpus)
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            server.kill()  # One that has hung
    statuses, bodies, waits = zip(*answers)
    figures = {
        "requests": requests,
        "errors": sum(status != 200 for status in (*statuses, *odd_statuses)),
        "unlike_predict": sum(
            status != 200 or not same_as_record(*rest) for status, *rest in zip(statuses, bodies, asked)
        ),
        "requests_per_s": requests / seconds,
        "p50_ms": 1000 * np.percentile(waits, 50),
        "p99_ms": 1000 * np.percentile(waits, 99),
        "start_s": start_s,
    } | {f"mb_at_{25 * quarter}%": size / 1e6 for quarter, size in enumerate(memory, 1)}
    if odd:
        figures |= {"odd_requests": len(odd_statuses), "slowest_ms": 1000 * max(waits)}
    return {name: round(float(value), 2) for name, value in figures.items()}


def _wait_for(server: subprocess.Popen, port: int) -> float:
    """Seconds until the first answer."""
    started = time.perf_counter()
    while server.poll() is None:
        try:
            asyncio.run(_clients(port, ["Ready?"], psutil.Process(server.pid), clients=1))
            return time.perf_counter() - started
        except ConnectionRefusedError:
            time.sleep(0.01)
    raise RuntimeError(f"{server.args!r} ended with {server.returncode}")


async def _clients(
    port: int, texts: list[str], server: psutil.Process, odd: Sequence[Any] = (), clients: int = CLIENTS
) -> tuple[list, list, float, list[int]]:
    """Each text's status, body and seconds; memory after each quarter; the whole time; the odd statuses."""
    answers: list[Any] = [None] * len(texts)
    pending, memory, marks = enumerate(texts), [], {len(texts) * quarter // 4 - 1 for quarter in (1, 2, 3, 4)}

    async def client() -> None:
        reader, writer = await asyncio.open_connection(_HOST, port)
        for index, text in pending:
            answers[index] = await _ask(reader, writer, _request(text))
            if index in marks:
                memory.append(server.memory_info().rss)
        writer.close()

    async def odd_client() -> list[int]:
        statuses: list[int] = []
        reader, writer = await asyncio.open_connection(_HOST, port)
        for request in cycle(odd_requests):
            if len(statuses) >= len(odd) and ordinary.done():
                break
            statuses.append((await _ask(reader, writer, request))[0])
        writer.close()
        return statuses

    odd_requests, started = list(map(_request, odd)), time.perf_counter()
    ordinary = asyncio.gather(*(client() for _ in range(clients)))
    meanwhile = asyncio.create_task(odd_client()) if odd else None
    await ordinary
    seconds = time.perf_counter() - started
    return answers, memory, seconds, await meanwhile if meanwhile else []


def _request(inputs: Any) -> bytes:
    body = json.dumps({"inputs": inputs})
    headers = f"Host: {_HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST /predict HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()


async def _ask(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: bytes) -> tuple[int, bytes, float]:
    """Over a plain socket, because an HTTP library's client would be slower than the server that it measures."""
    started = time.perf_counter()
    writer.write(request)
    async with asyncio.timeout(_PATIENCE):
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
    return int(head.split()[1]), answer, time.perf_counter() - started


def same_as_record(body: bytes, record: dict[str, Any]) -> bool:
    found, expected = {each["label"]: each["score"] for each in json.loads(body)}, record["probabilities"]
    if found.keys() != expected.keys() or next(iter(found)) != record["label"]:
        return False
    return all(abs(found[label] - expected[label]) < _ROUNDING for label in expected)
