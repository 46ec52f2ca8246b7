"""Jobs on this machine, each forked from a server that has the imports loaded."""

import os
import pickle

from lightning_text.experiments.executors.base import Executor, Job, Outcome
from lightning_text.experiments.executors.placement import physical_cores, places, visible_gpus
from lightning_text.experiments.executors.process import Child, first_ended, start_fork_server, start_job


class LocalExecutor(Executor):
    def __init__(self, workers: int, gpus_per_job: float | None = None) -> None:
        super().__init__(workers)
        self.places = places(workers, physical_cores(), visible_gpus(), gpus_per_job)

    def start(self, job: Job, slot: int) -> tuple[Job, Child]:
        start_fork_server()
        call, in_script = pickle.dumps((job.function, job.args)), job.function.__module__ == "__main__"
        return job, start_job(call, {**os.environ, **job.env}, job.log, self.places[slot], needs_main=in_script)

    def wait(self) -> tuple[int, Outcome]:
        slot = first_ended({slot: child for slot, (_, child) in self.running.items()})
        assert slot is not None
        job, child = self.running[slot]
        return slot, child.answer().outcome(job)

    def cancel(self, running: tuple[Job, Child]) -> None:
        running[1].kill()
