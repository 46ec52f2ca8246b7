"""The interface that the job runner uses, and the loop that keeps every worker busy."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """`function(*args)`, where the function is a top-level one and the arguments and the value can be pickled."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # Added to the environment
    log: Path | None = None  # Its stdout and stderr are appended here; without it they go to stderr.


@dataclass(frozen=True)
class Outcome:
    job: Job
    value: Any
    error: str | None  # Why there is no value: an exception, or the death of the process
    seconds: float


class Executor:
    """A back end implements `start`, `wait` and `cancel` over numbered slots."""

    remote = False  # Whether jobs may run on other machines

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.running: dict[int, Any] = {}

    def run(self, jobs: Iterable[Job | None]) -> Generator[Outcome, None, None]:
        """Outcomes as they finish. A slot's next job is pulled only after its last outcome has been handled.

        None leaves the slot idle until another job ends.
        """
        if self.running:
            raise RuntimeError("An executor runs one set of jobs at a time.")
        waiting = iter(jobs)
        try:
            while True:
                for slot in range(self.workers):
                    if slot not in self.running and (job := next(waiting, None)):
                        self.running[slot] = self.start(job, slot)
                if not self.running:
                    return
                slot, outcome = self.wait()
                del self.running[slot]
                yield outcome
        finally:
            self._cancel_all()

    def start(self, job: Job, slot: int) -> Any:
        """Start the job, and return what `self.running[slot]` should hold."""
        raise NotImplementedError

    def wait(self) -> tuple[int, Outcome]:
        """Block until one of `self.running` has ended."""
        raise NotImplementedError

    def cancel(self, running: Any) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self._cancel_all()

    def _cancel_all(self) -> None:
        while self.running:
            self.cancel(self.running.popitem()[1])
