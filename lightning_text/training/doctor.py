"""What this machine offers a training, and whether each of its devices can take a few steps."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lightning_text.config.run_config import RunConfig
from lightning_text.store.files import cache_dir, data_dir
from lightning_text.store.run import read_result
from lightning_text.training import slurm
from lightning_text.training.result import hardware, versions
from lightning_text.training.wandb_state import wandb_state

STEPS = 5
_SECONDS = 300
_LIBRARIES = ("transformers", "datasets", "wandb", "optuna", "onnxruntime", "numpy")
_OF_A_JOB = ("SLURM_", "TORCHELASTIC_", "RANK", "LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "WORLD_SIZE")


class Device(NamedTuple):
    name: str
    description: str
    options: dict[str, Any]  # The Trainer's


def facts() -> dict[str, Any]:
    builds = {"CUDA": torch.version.cuda, "cuDNN": torch.backends.cudnn.version()}
    return {
        "versions": versions() | {name: _version(name) for name in _LIBRARIES} | builds,
        "cluster": _cluster(),
        "wandb": str(wandb_state()),
        "cache": _cache(),
        "data": _data(),
    }


def devices() -> list[Device]:
    machine = hardware()
    cpu = f"{machine['cpu']}; cores: {machine['cores']}, threads in use: {machine['threads']}"
    found = [Device("cpu", cpu, {"accelerator": "cpu"})]
    for index in range(torch.cuda.device_count()):
        try:
            gpu = torch.cuda.get_device_properties(index)
            about = f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, compute capability {gpu.major}.{gpu.minor}"
        except RuntimeError:  # As with too old a driver. The trial gives the reason.
            about = "a GPU that torch cannot open"
        found.append(Device(f"cuda:{index}", about, {"accelerator": "cuda", "devices": [index]}))
    if torch.mps.is_available():
        found.append(Device("mps", "Apple's GPU", {"accelerator": "mps"}))
    return found


def try_out(device: Device) -> dict[str, str | None]:
    """Run `lt-run fit` in a process of its own, which a bad driver may crash. Gives its precision, or its error."""
    trainer = device.options | {"max_steps": STEPS, "limit_val_batches": 1}
    recipe = {"model": {"class_path": "lightning_text.models.HAN"}, "data": {"dataset": "sample_documents"}}
    # Inside a job, the trial would take itself for one of its ranks.
    alone = {name: value for name, value in os.environ.items() if not name.startswith(_OF_A_JOB)}
    with tempfile.TemporaryDirectory() as folder:
        config = RunConfig([recipe | {"trainer": trainer, "wandb": False, "test": False}], folder)
        command = [sys.executable, "-m", "lightning_text", "fit", *config.arguments()]
        try:
            done = subprocess.run(command, env=alone, capture_output=True, errors="replace", timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            return {"precision": None, "error": f"{STEPS} steps had not ended after {_SECONDS} s."}
        if done.returncode:
            return {"precision": None, "error": _reason(done.returncode, done.stderr)}
        return {"precision": read_result(Path(folder))["precision"], "error": None}


def _reason(code: int, stderr: str) -> str:
    """The last error's first line: CUDA follows its own with several lines of advice."""
    lines = [line for line in stderr.splitlines() if "error: " in line.lower() and not line.startswith(" ")]
    return lines[-1].removeprefix("lt-run: error: ") if lines else f"The process ended with status {code}."


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _cluster() -> str:
    env, distributed = os.environ, torch.distributed
    if slurm.in_batch_job():
        requeue = "SIGUSR1 saves and requeues" if shutil.which("scontrol") else "requeuing needs scontrol on PATH"
        sizes = f"nodes: {env.get('SLURM_NNODES', '?')}, tasks: {env.get('SLURM_NTASKS', '?')}"
        job = f"SLURM job {env['SLURM_JOB_ID']} ({sizes}); {requeue}"
    elif "SLURM_JOB_ID" in env:
        job = f"interactive SLURM job {env['SLURM_JOB_ID']}; lt-run starts its own ranks"
    elif "TORCHELASTIC_RUN_ID" in env:
        job = f"torchrun, rank {env.get('RANK')} of {env.get('WORLD_SIZE')}"
    else:
        job = "not in a SLURM or torchrun job"
    backends = [
        name for name in ("nccl", "gloo") if distributed.is_available() and distributed.is_backend_available(name)
    ]
    return f"{job}; back ends: {', '.join(backends) or 'none'}"


def _cache() -> str:
    folder = cache_dir().absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return f"{folder} cannot be written. Set LT_CACHE_DIR elsewhere."
    used = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return f"{folder}, {used / 1e6:,.0f} MB used, {shutil.disk_usage(nearest).free / 1e9:,.1f} GB free"


def _data() -> str:
    if (folder := data_dir()) is None:
        return "LT_DATA_DIR is not set, so datasets are downloaded"
    return f"LT_DATA_DIR is {folder}" + ("" if folder.is_dir() else ", which is not a folder")
