"""One call in a child process, whose death is reported like any other error."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any

from lightning_text.errors import UserError
from lightning_text.experiments.executors.base import Job, Outcome
from lightning_text.experiments.executors.placement import Place

# Each of these names one W&B run, which all the jobs would then write over.
_ONE_RUN = ("WANDB_RUN_ID", "WANDB_RESUME", "WANDB_RESUME_FROM", "WANDB_FORK_FROM")
# On macOS, seeding torch or importing transformers' models starts Metal, which a forked process cannot use.
CAN_FORK = sys.platform != "darwin"


class ChildError(Exception):
    """An error that has already been put into words."""


@dataclass(frozen=True)
class Answer:
    pickled: bytes | None
    error: str | None
    seconds: float

    def outcome(self, job: Job) -> Outcome:
        try:
            return Outcome(job, self.pickled and pickle.loads(self.pickled), self.error, self.seconds)
        except Exception as error:
            return Outcome(job, None, describe(error), self.seconds)


class Child:
    """Runs `function(*args)`. It ends when this process does, and takes with it any process group that it leads.

    `method` is how it is forked. Where forking is not safe, it starts a new interpreter instead.
    """

    def __init__(self, method: str, function: Callable[..., Any], *args: Any) -> None:
        context: Any = multiprocessing.get_context(method if CAN_FORK else "spawn")
        self._answers, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(sender, function, args))
        self._process.start()
        sender.close()
        self._started = time.perf_counter()
        self.pid, self.died = self._process.pid, False

    def answer(self) -> Answer:
        wait([self._answers, self._process.sentinel])
        pickled = error = None
        with suppress(EOFError, OSError):
            if self._answers.poll():
                pickled, error = self._answers.recv()
        self._process.join(10)
        self.kill()
        if pickled is None and error is None:
            self.died, error = True, _describe_exit(self._process.exitcode)
        return Answer(pickled, error, time.perf_counter() - self._started)

    def kill(self) -> None:
        if self._answers.closed:  # Its id may be another process's by now.
            return
        self._process.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.join()
        self._answers.close()


def first_ended(children: dict[int, Child], timeout: float | None = None) -> int | None:
    keys = {end: key for key, child in children.items() for end in (child._answers, child._process.sentinel)}
    return next((keys[end] for end in wait(list(keys), timeout)), None)


def start_fork_server(*more: str) -> None:
    """Returns at once; the server loads its imports, and any `more`, meanwhile. A process has only one."""
    if CAN_FORK:
        forkserver.set_forkserver_preload([f"{__package__}.preload", *more])
        forkserver.ensure_running()


def start_job(call: bytes, env: dict[str, str], log: Path | None, place: Place, needs_main: bool = False) -> Child:
    """Fork a process from the server, to run a pickled `(function, args)`."""
    main = sys.modules["__main__"]
    if not needs_main:  # multiprocessing would run the caller's script again in every job.
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        return Child("forkserver", _run_job, call, env, log, place)
    finally:
        sys.modules["__main__"] = main


def describe(error: BaseException) -> str:
    if isinstance(error, UserError | ChildError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "The process was killed (SIGKILL), which is what the system does when memory runs out."
    return f"The process died: {signal.strsignal(-code)}." if code < 0 else f"The process exited with code {code}."


def _serve(sender: Connection, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        answer: tuple[bytes | None, str | None] = pickle.dumps(function(*args)), None
    except BaseException as error:
        answer = None, describe(error)
        print(answer[1] if isinstance(error, UserError | ChildError) else traceback.format_exc(), file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    sender.send(answer)
    os._exit(0)  # Threads that the job left behind must not hold up its slot.


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _run_job(call: bytes, env: dict[str, str], log: Path | None, place: Place) -> Any:
    os.setsid()  # So that whatever the job starts can be killed with it, and Ctrl-C is the parent's to handle
    del sys.argv[1:]  # W&B records them, and the parent's may hold a database password.
    os.environ.clear()
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    os.environ.update({name: value for name, value in env.items() if name not in _ONE_RUN})
    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            os.dup2(file.fileno(), 2)
    os.dup2(2, 1)
    place.enter()
    set_up_process()
    function, args = pickle.loads(call)
    return function(*args)


def set_up_process() -> None:
    """The logging and the memory settings of a job or a rank. A forked rank has its job's already."""
    from tqdm import tqdm

    from lightning_text.ops.kernels import tune_process

    logger = logging.getLogger("lightning_text")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed job would leak with a warning.
    tune_process()
