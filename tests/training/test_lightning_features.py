"""Every argument of Lightning's Trainer and every built-in callback either works or is named in a message."""

import csv
import inspect
import json
import math
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.tuner import Tuner

from lightning_text import HAN, ClassificationDataModule
from lightning_text.training.building import new_trainer
from tests.support import trainer, write_tiny
from tests.training.interruptions import curve, result


@dataclass
class Refused:
    words: str


class Watch(pl.Callback):
    """What a run of two epochs, of three batches each, did."""

    def __init__(self):
        self.rows, self.notes, self.loaders, self.sanity_steps = [], {}, [], 0

    def on_train_batch_start(self, trainer, model, batch, index):
        self.trainer = trainer
        self.rows.append(batch.rows.tolist())
        self.loaders.append(trainer.train_dataloader)
        self.notes["anomaly"] = torch.is_anomaly_enabled()
        self.notes["deterministic"] = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.deterministic

    def on_before_zero_grad(self, trainer, model, optimizer):
        gradients = [weight.grad.to_dense() for weight in model.parameters() if weight.grad is not None]
        self.notes["gradient"] = max((gradient.abs().max().item() for gradient in gradients), default=None)

    def on_validation_batch_start(self, trainer, *_):
        self.sanity_steps += trainer.sanity_checking

    def on_test_batch_start(self, *_):
        self.notes["inference"] = torch.is_inference_mode_enabled()

    @property
    def steps(self):
        """Those after which it validated"""
        return [int(row["step"]) for row in curve(Path("run"))]

    @property
    def result(self):
        return result(Path("run"))

    def has(self, pattern, text=""):
        return any(text.encode() in path.read_bytes() for path in Path().glob(pattern))

    def logged(self, name):
        (log,) = Path().glob(LOGGED)
        return [float(row[name]) for row in csv.DictReader(log.read_text().splitlines()) if row[name]]

    def scores_again(self):
        return json.loads(self.lt_run("validate", "--ckpt_path=run")[1]) == pytest.approx(self.result["val"])

    def kept_what_it_validated(self):
        best = curve(Path("run"))[self.result["best_epoch"] - 1]
        return self.scores_again() and float(best["val_log_loss"]) == pytest.approx(self.result["val"]["log_loss"])


def says(words):
    return lambda run: words in run.err


def hello(trainer, model):
    print("Hello from a hook")


def rows_in(batch):
    return len(batch)


CSV = '--trainer.logger={"class_path":"CSVLogger","init_args":{"save_dir":"logs"}} --trainer.log_every_n_steps=1'
LOGGED, STUCK = "logs/**/metrics.csv", "--model.lr=1e-30 --patience=1 --trainer.max_epochs=9"
IMPATIENT = {"monitor": "val_loss", "min_delta": 9, "patience": 1}
# The argument, its value and any further flags, and what must then be true
ARGUMENTS = [
    ("accelerator", "cpu", lambda run: run.trainer.strategy.root_device.type == "cpu"),
    ("accelerator", "tpu", Refused("--trainer")),
    ("strategy", "fsdp", Refused("FSDP")),
    ("strategy", "deepspeed", Refused("DeepSpeed")),
    ("strategy", "ddp_fork", Refused("--trainer.strategy ddp")),
    ("devices", "0", Refused("devices")),  # test_distributed.py has several, and several nodes.
    ("num_nodes", "0", Refused("num_nodes")),
    ("precision", "bf16-true", Refused("--trainer.precision bf16-true")),
    ("precision", "16-true", Refused("--trainer.precision 16-true")),
    ("precision", "64-true", lambda run: run.trainer.lightning_module.dtype == torch.float64 and run.scores_again()),
    ("logger", "true", says("--trainer.logger has no effect")),
    ("callbacks", "Timer", lambda run: any(isinstance(c, pl.callbacks.Timer) for c in run.trainer.callbacks)),
    ("fast_dev_run", "true", lambda run: len(run.rows) == 1 and not run.has("run*/**/*") and "nothing is" in run.err),
    ("max_epochs", "1", lambda run: run.steps == [3]),
    ("max_epochs", "0", says("Nothing was trained")),
    ("min_epochs", f"4 {STUCK}", lambda run: run.result["epochs"] == 4),
    ("max_steps", "5 --monitor=log_loss", lambda run: run.steps == [3, 5] and run.result["best_epoch"] == 2),
    ("min_steps", f"8 {STUCK}", lambda run: run.steps[-1] == 8),
    ("max_time", "00:00:00:01 --trainer.max_epochs=-1 --patience=null", lambda run: run.steps[-1] == len(run.rows)),
    ("limit_train_batches", "2", lambda run: run.steps == [2, 4]),
    ("limit_train_batches", "0", says("Nothing was trained")),
    ("limit_train_batches", "0.01", Refused("limit_train_batches")),
    ("limit_val_batches", "1", lambda run: run.result["scored_rows"] == {"val": 5, "test": 12}),
    ("limit_test_batches", "1", lambda run: run.result["scored_rows"] == {"val": 12, "test": 5}),
    ("limit_predict_batches", "1", says("--trainer.limit_predict_batches has no effect")),
    ("overfit_batches", "2", lambda run: run.rows[:2] == run.rows[2:]),
    ("val_check_interval", "2", lambda run: run.steps == [2, 5, 6]),
    ("val_check_interval", "4", Refused("--trainer.val_check_interval")),
    ("val_check_interval", '{"hours":1}', lambda run: run.steps == [6]),
    ("check_val_every_n_epoch", "2 --trainer.max_epochs=3", lambda run: run.steps == [6, 9]),
    ("num_sanity_val_steps", "2", lambda run: (run.sanity_steps, run.steps) == (2, [3, 6])),
    ("log_every_n_steps", f"1 {CSV}", lambda run: run.has(LOGGED, "train_loss")),
    ("enable_checkpointing", "false", Refused("--trainer.enable_checkpointing")),
    ("enable_progress_bar", "false", lambda run: "Epoch 1" not in run.err),
    ("enable_model_summary", "true", says("Trainable params")),
    ("accumulate_grad_batches", "2", lambda run: run.steps == [2, 4]),
    ("gradient_clip_val", "1e-4", lambda run: run.notes["gradient"] < 1e-4),
    (
        "gradient_clip_algorithm",
        "value --trainer.gradient_clip_val=0.0009765625",
        lambda run: run.notes["gradient"] == 2**-10,
    ),
    (
        "gradient_clip_algorithm",
        "value --trainer.gradient_clip_val=null",
        says("gradient_clip_algorithm has no effect"),
    ),
    ("deterministic", "true", lambda run: all(run.notes["deterministic"]) and not torch.backends.cudnn.deterministic),
    ("deterministic", "true --trainer.benchmark=true", Refused("--trainer.benchmark")),
    ("benchmark", "true", says("--trainer.benchmark has no effect")),
    ("inference_mode", "false", lambda run: not run.notes["inference"]),
    ("use_distributed_sampler", "false", lambda run: sorted(chain(*run.rows[:3])) == list(range(12))),
    ("profiler", "simple", says("Profiler Report")),
    ("detect_anomaly", "true", lambda run: run.notes["anomaly"]),
    ("barebones", "true", Refused("--trainer.barebones")),
    ("plugins", "AsyncCheckpointIO", Refused("CheckpointIO")),
    ("plugins", "HalfPrecision", Refused("--trainer.precision")),
    ("sync_batchnorm", "true", Refused("--trainer.sync_batchnorm")),
    ("reload_dataloaders_every_n_epochs", "1", lambda run: run.loaders[0] is not run.loaders[-1]),
    ("default_root_dir", "root --trainer.callbacks=ModelCheckpoint", lambda run: run.has("root/**/*.ckpt")),
    ("enable_autolog_hparams", f"true {CSV}", lambda run: run.has("logs/**/hparams.yaml", "hidden_size")),
    ("enable_autolog_hparams", f"false {CSV}", lambda run: not run.has("logs/**/hparams.yaml", "hidden_size")),
    ("model_registry", "mine", Refused("--trainer.model_registry")),
]
BARE = ("BaseFinetuning", "Callback", "Checkpoint", "ProgressBar")
# The callback, its arguments, any further flags, and what must then be true
CALLBACKS = [
    *((name, {}, "", Refused(name)) for name in (*BARE, "BackboneFinetuning", "BasePredictionWriter")),
    ("BatchSizeFinder", {}, "", Refused("BatchSizeFinder")),
    ("LearningRateFinder", {}, "", Refused("LearningRateFinder")),
    ("ModelPruning", {"pruning_fn": "l1_unstructured"}, "", Refused("ModelPruning")),
    ("StochasticWeightAveraging", {"swa_lrs": 0.01}, "", Refused("StochasticWeightAveraging")),
    ("DeviceStatsMonitor", {}, CSV, lambda run: run.has(LOGGED, "cpu_percent")),
    ("DeviceStatsMonitor", {}, "", Refused("DeviceStatsMonitor")),
    ("EarlyStopping", IMPATIENT, "--trainer.max_epochs=4", lambda run: run.steps == [3, 6]),
    ("EarlyStopping", {"monitor": "val_acc"}, "", Refused("val_accuracy")),
    ("EarlyStopping", {"monitor": "val_loss"}, "--trainer.limit_val_batches=0", Refused("Validation is turned off")),
    ("GradientAccumulationScheduler", {"scheduling": {1: 3}}, "", lambda run: run.steps == [3, 4]),
    ("LambdaCallback", {"on_fit_start": f"{__name__}.hello"}, "", says("Hello from a hook")),
    (
        "LearningRateMonitor",
        {},
        f"{CSV} --model.schedule=inverse_epoch",
        lambda run: run.logged("lr-Optimizer/pg1") == pytest.approx([0.02] * 4 + [0.01] * 4),
    ),
    ("ModelCheckpoint", {"monitor": "train_loss"}, "", lambda run: run.has("checkpoints/*.ckpt")),
    ("ModelCheckpoint", {"monitor": "val_acc"}, "", Refused("val_accuracy")),
    ("ModelSummary", {}, "", says("Trainable params")),
    ("RichModelSummary", {}, "", says("Trainable params")),
    ("OnExceptionCheckpoint", {"dirpath": "."}, "--monitor=nothing", Refused("to monitor")),
    ("RichProgressBar", {}, "", says("3/3")),
    ("TQDMProgressBar", {}, "", says("3/3")),
    ("SpikeDetection", {"mode": "max", "window": 2, "warmup": 1, "rtol": None}, "", Refused("SpikeDetection")),
    ("ThroughputMonitor", {"batch_size_fn": f"{__name__}.rows_in"}, CSV, lambda run: run.has(LOGGED, "samples")),
    ("Timer", {"duration": "00:00:00:00"}, "", says("Nothing was trained")),
    ("WeightAveraging", {}, "", Watch.kept_what_it_validated),
    ("EMAWeightAveraging", {"decay": 0.5}, "", Watch.kept_what_it_validated),
]


def test_the_tables_are_complete():
    assert {row[0] for row in ARGUMENTS} == set(inspect.signature(pl.Trainer).parameters)
    assert {row[0] for row in CALLBACKS} == set(pl.callbacks.__all__)


@pytest.fixture
def check(tiny_args, lt_run, tmp_path, monkeypatch, caplog):
    def run(flags, expected):
        watch = Watch()
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(pl._logger, "propagate", True)
        small = ["--trainer.max_epochs=2", "--data.eval_batch_size=5", "--trainer.accelerator=cpu", "--run_dir=run"]
        with monkeypatch.context() as patch:
            patch.setattr(
                "lightning_text.training.fitting.new_trainer",
                lambda options, ours, loggers: new_trainer(options, [*ours, watch], loggers),
            )
            code, out, err = lt_run("fit", *tiny_args(), *small, *flags)
        watch.err, watch.lt_run = err + caplog.text, lt_run
        if isinstance(expected, Refused):
            assert (code, out, watch.has("run/result.json")) == (2, "", False)
            assert expected.words in err.partition("lt-run: error:")[2]
        else:
            assert code == 0, err
            assert math.isfinite(json.loads(out)["val"]["log_loss"])
            assert expected(watch), watch.err

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags", "expected"), ARGUMENTS, ids=[row[0] for row in ARGUMENTS])
def test_an_argument(check, name, flags, expected):
    check(f"--trainer.{name}={flags}".split(), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options", "flags", "expected"), CALLBACKS, ids=[row[0] for row in CALLBACKS])
def test_a_callback(check, lt_run, name, options, flags, expected):
    callback = {"class_path": f"pytorch_lightning.callbacks.{name}", "init_args": options}
    check([f"--trainer.callbacks={json.dumps([callback])}", *flags.split()], expected)
    if not isinstance(expected, Refused) and name != "Timer":
        trust = any(__name__ in str(value) for value in options.values())
        code, _, err = lt_run("fit", "--ckpt_path=run", "--trainer.max_epochs=4", f"--trust={trust}")
        assert (code, result(Path("run"))["epochs"] > 2) == (0, True), err


@pytest.mark.slow
def test_a_scheduler_needs_an_optimizer(check):
    check(["--lr_scheduler=StepLR", "--lr_scheduler.step_size=1"], Refused("--lr_scheduler needs --optimizer"))


@pytest.mark.slow
def test_lr_find_tries_its_rates_and_training_takes_the_one_found(tmp_path):
    rates = []
    model, data = HAN(hidden_size=4, warmup=2), ClassificationDataModule(**write_tiny("classification", tmp_path))
    model.on_before_optimizer_step = lambda optimizer: rates.append(optimizer.param_groups[0]["lr"])
    plain = trainer(max_epochs=30, default_root_dir=tmp_path)
    finder = Tuner(plain).lr_find(model, data, min_lr=1e-5, max_lr=0.1, num_training=20, early_stop_threshold=None)
    assert rates == pytest.approx(finder.results["lr"])
    assert (rates[0], rates[-1]) == pytest.approx((1e-5, 0.1))
    plain.fit(model, data)
    assert rates[-1] == pytest.approx(finder.suggestion())


@pytest.mark.slow
def test_scoring_takes_no_shortcut_that_predict_does_not(tmp_path, request):
    backend, seen = torch.backends.mkldnn.matmul, set()
    request.addfinalizer(partial(setattr, backend, "fp32_precision", backend.fp32_precision))
    backend.fp32_precision = "bf16"  # The CPU's counterpart of TF32
    model, data = HAN(hidden_size=4), ClassificationDataModule(**write_tiny("classification", tmp_path))
    model.register_forward_hook(lambda module, *_: seen.add((module.training, backend.fp32_precision)))
    plain = trainer(max_epochs=1)
    plain.fit(model, data)
    plain.test(model, data, verbose=False)
    assert seen == {(True, "bf16"), (False, "ieee")}
