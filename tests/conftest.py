import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Only tests that ask get LT_DATA_DIR. Workers start after it is removed, so they inherit it under another name.
if given := os.environ.pop("LT_DATA_DIR", None):
    os.environ["LT_TEST_DATA_DIR"] = given
BENCHMARKS = Path(os.environ.get("LT_TEST_DATA_DIR") or ROOT.parent / "shared" / "data").resolve()

# Set before torch and wandb are imported: test workers run side by side, one core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["WANDB_MODE"] = "offline"
# Even offline, the client would ask a cloud's metadata service about the machine.
os.environ.update(WANDB_ERROR_REPORTING="false", WANDB__DISABLE_STATS="true", WANDB__DISABLE_MACHINE_INFO="true")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file on one worker unless it says otherwise, so that its shared fixtures are made once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        if item.get_closest_marker("gpu"):
            import torch

            item.add_marker(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"))


@pytest.fixture
def lt_run(capsys):
    """Run the real command in this process. Gives (exit code, stdout, stderr)."""
    from lightning_text.cli.main import main

    def run(*argv):
        capsys.readouterr()
        try:
            code = main([str(arg) for arg in argv])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["LT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("wandb"))


@pytest.fixture
def benchmarks(monkeypatch):
    """The folder of real benchmark files, also set as LT_DATA_DIR."""
    if not (BENCHMARKS / "trec").is_dir():
        pytest.skip("needs the real benchmark files: set LT_DATA_DIR")
    monkeypatch.setenv("LT_DATA_DIR", str(BENCHMARKS))
    return BENCHMARKS
