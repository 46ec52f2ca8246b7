"""A training as a job, on one device or several."""

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.executors.process import CAN_FORK, Child, ChildError, first_ended, set_up_process

T = TypeVar("T")
_GRACE_SECONDS = 10  # For the other ranks to close their logs once one has failed


def train(argv: RunConfig | Sequence[str]) -> dict[str, Any]:
    """One training, as a job's function: a `RunConfig`, or the arguments of `lt-run fit`. Returns `Run.summary()`."""
    from lightning_text.training.fitting import fit
    from lightning_text.training.start import resolve

    config = argv if isinstance(argv, RunConfig) else RunConfig.typed(argv)
    return on_every_device(resolve(config).group("trainer"), fit, config).summary()


def on_every_device(trainer: Mapping[str, Any], function: Callable[..., T], *args: Any) -> T:
    """Call `function` in one process for each of these Trainer options' devices, and return rank 0's value.

    Lightning would start the other ranks by running `sys.argv` again, which here is the whole sweep or suite.
    """
    os.environ["SLURM_JOB_NAME"] = "interactive"  # Inside a SLURM allocation a job is still not one of srun's tasks.
    count = device_count(trainer)
    if count == 1:
        return function(*args)
    from lightning_fabric.plugins.environments.lightning import find_free_network_port

    port = find_free_network_port()
    ranks = {rank: Child("fork", _as_rank, rank, count, port, function, args) for rank in range(count)}
    pickled, errors = b"", list[str]()
    try:
        while ranks and (rank := first_ended(ranks, _GRACE_SECONDS if errors else None)) is not None:
            child = ranks.pop(rank)
            answer = child.answer()
            if answer.error:  # A death is the cause; what the others then raise is a lost connection.
                errors.insert(0 if child.died else len(errors), f"Rank {rank}: {answer.error}")
            elif rank == 0:
                pickled = answer.pickled or b""
    finally:
        for child in ranks.values():
            child.kill()
    if errors:
        raise ChildError(errors[0])
    return pickle.loads(pickled)


def between_trainings(trainer: Mapping[str, Any], function: Callable[..., T], *args: Any) -> T:
    """Call a function that computes with torch, in a job that may go on to train with these Trainer options.

    Once a process has started OpenMP's threads, its forks hang. So a job that forks ranks computes in a child.
    """
    if not CAN_FORK or device_count(trainer) == 1:
        return function(*args)
    answer = Child("fork", function, *args).answer()
    if answer.error:
        raise ChildError(answer.error)
    return pickle.loads(answer.pickled or b"")


def device_count(trainer: Mapping[str, Any]) -> int:
    from pytorch_lightning.accelerators import CPUAccelerator, CUDAAccelerator
    from pytorch_lightning.utilities.exceptions import MisconfigurationException

    if trainer["num_nodes"] != 1:
        raise UserError("A job runs on one machine, so --trainer.num_nodes must be 1. Spread jobs with --ray.")
    if trainer["devices"] == 1:
        return 1
    on_gpu = trainer["accelerator"] in ("auto", "gpu", "cuda") and CUDAAccelerator.is_available()
    kind: Any = CUDAAccelerator if on_gpu else CPUAccelerator
    try:
        devices = kind.parse_devices(kind.auto_device_count() if trainer["devices"] == "auto" else trainer["devices"])
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"--trainer.devices {trainer['devices']} does not work in this job: {error}") from error
    return devices if isinstance(devices, int) else len(devices)


def _as_rank(rank: int, count: int, port: int, function: Callable[..., T], args: tuple[Any, ...]) -> T:
    import torch
    from pytorch_lightning.utilities import rank_zero_only

    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE=str(count))
    os.environ.update(NODE_RANK="0", LOCAL_RANK=str(rank), RANK=str(rank))
    # Lightning read the rank from the environment at import, which was before the fork.
    rank_zero_only.rank = rank  # type: ignore[attr-defined]
    set_up_process()
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    return function(*args)
