"""Runs as a leaderboard sees them: which belong together, and which cannot be ranked."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lightning_text.config.manifest import implied_options
from lightning_text.config.traits import Trait, has
from lightning_text.errors import UserError
from lightning_text.experiments.bundle_cost import BUNDLE_COST
from lightning_text.experiments.yaml_files import recipe_digests
from lightning_text.store.files import digest
from lightning_text.store.migrations import first_release
from lightning_text.store.run import Result, Run, find_run_folders, is_finished, read_config, read_note, read_result
from lightning_text.store.run_files import (
    CALIBRATION,
    CONFIG,
    FURTHER_TESTS,
    METRICS,
    PREDICTIONS,
    RESULT,
    SCORES,
    dotted,
)

# What a board shows of a run. A result may lack these, as that of a calibrated checkpoint does.
_NEEDED = (
    *("task", "protocol", "data_fingerprint", "monitor", "seed", "rows", "partial", "pretrained"),
    *("parameters", "train_seconds", "predict_rows_per_s", "hardware"),
)


class FurtherScores(NamedTuple):
    name: str  # Of the test set
    folder: Path
    notes: list[str]


@dataclass(frozen=True)
class RankedRun(Run):
    """A run with the settings that say which runs it belongs with. It may stand for all the folds of one seed."""

    config: dict[str, Any]  # Dotted keys, without nulls
    note: dict[str, Any]
    folds: Sequence["RankedRun"] = ()
    implied: dict[str, Any] = field(default_factory=dict)  # Options that were added after it was trained
    further_test: FurtherScores | None = None  # If `result` has its scores on one of a suite's further test sets

    @property
    def predictions(self) -> Path:
        return (self.further_test.folder if self.further_test else self.folder) / PREDICTIONS

    @property
    def teacher(self) -> str:
        """The model that taught it, if any did. A suite keeps it next door, and knows `bert_small` from `bert`."""
        if not isinstance(teacher := self.result.get("teacher"), dict):
            return ""
        note = read_note(self.folder.parent / Path(str(self.config.get("teacher"))).name) if self.note else {}
        return str(note.get("name") or teacher.get("model"))

    @property
    def name(self) -> str:
        taught = f" taught by {self.teacher}" if self.teacher else ""
        return str(self.note.get("name") or self.result["model"] + taught)

    @property
    def dataset(self) -> str:
        """The name that a suite gave its data, or else that of the file."""
        return str(self.note.get("dataset") or self.result["dataset"])

    @property
    def seed(self) -> int:
        return self.result["seed"]

    @property
    def parts(self) -> Sequence["RankedRun"]:
        return self.folds or [self]

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """What must agree, besides the data, for two runs to be seeds of one experiment."""
        # The oldest version that reads this data in the same way, whichever one was asked for
        settings = self.config | self.implied | {"data.tokenizer_version": self.result["tokenizer_version"]}
        recipe = {key: value for key, value in settings.items() if not has(key, Trait.NO_EFFECT)}
        for key in ("seed_everything", "data.dataset"):  # The result's fingerprint stands for the dataset's path.
            recipe.pop(key, None)
        if source := self.note.get("source"):  # The hash of the user's own code
            recipe["source"] = source
        if self.result["imbalanced"]:
            recipe["imbalanced"] = True
        if self.result.get("baseline"):  # It takes no training steps, so the machine's precision changes nothing.
            recipe.pop("trainer.precision", None)
        if vectors := recipe.pop("data.vectors", None):
            coverage = self.result.get("vector_coverage")  # It tells apart two files of one name.
            recipe |= {"data.vectors": Path(str(vectors)).name, "vector_coverage": coverage} if coverage else {}
        return recipe

    @property
    def experiment(self) -> str:
        return self.experiment_apart_from()

    def experiment_apart_from(self, *keys: str) -> str:
        # 2 and 2.0 are one setting, except to Lightning, for which 1 is a batch and 1.0 is all of them.
        kept = {key: value for key, value in self.recipe.items() if key not in keys}
        alike = {key: json.loads(json.dumps(value, default=str), parse_int=float) for key, value in kept.items()}
        return digest(self.result["model"], alike | {key: kept[key] for key in kept if key.startswith("trainer.")})

    @property
    def arguments(self) -> list[str]:
        """The `fit` arguments that a suite noted, unless a shipped recipe among them has changed since."""
        argv = list(map(str, self.note.get("argv") or ()))
        then = self.note.get("recipes", recipe_digests(argv, first_release()["files"]))
        return argv if then == recipe_digests(argv) else []

    @cached_property
    def bundle_cost(self) -> dict[str, Any]:
        """Empty unless a suite has tried to export this run."""
        try:
            return dict(json.loads((self.folder / BUNDLE_COST).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    @property
    def shared(self) -> dict[str, Any]:
        """If train has some of the test rows too: how many are `shared`, and the `metrics` of the others."""
        return self.result["without_shared_rows"].get("test", {})

    def whole(self, split: str) -> bool:
        """Whether every row of the split was scored."""
        return self.result["scored_rows"].get(split) == self.result["rows"].get(split)

    def curve(self, metric: str) -> list[tuple[float, float]]:
        """The step and the score at each validation; nothing if the file is missing or damaged."""
        if self.further_test:
            return []
        try:
            with (self.folder / METRICS).open(encoding="utf-8", newline="") as file:
                return [(float(row["step"]), float(row[f"val_{metric}"])) for row in csv.DictReader(file)]
        except (OSError, KeyError, TypeError, ValueError, csv.Error):
            return []


@dataclass(frozen=True)
class Unranked:
    """A run that is on no board, and why."""

    model: str
    dataset: str
    folder: Path
    reason: str
    failed: bool = False

    @classmethod
    def of(cls, run: RankedRun, reason: str) -> "Unranked":
        return cls(run.name, run.dataset, run.folder, reason)


def read_runs(folders: Sequence[Path]) -> tuple[list[RankedRun], list[Unranked]]:
    """Every run in or under these folders, in order of path."""
    runs = [run for folder in find_run_folders(folders) if (run := _read(folder))]
    runs += [further for run in runs if isinstance(run, RankedRun) for further in _on_further_tests(run)]
    return [run for run in runs if isinstance(run, RankedRun)], [run for run in runs if isinstance(run, Unranked)]


def _on_further_tests(run: RankedRun) -> Iterator[RankedRun | Unranked]:
    tests = run.note.get("tests")
    for name, key in tests.items() if isinstance(tests, dict) else ():
        folder, dataset = run.folder / FURTHER_TESTS / str(key), f"{run.dataset}: {name}"
        try:
            scores = json.loads((folder / SCORES).read_bytes())
            if scores["own_test"] != run.result["test"]:
                raise ValueError("The run has been trained further since.")
            rows = {"test": scores["rows"]}
            result: Result = {
                **run.result,
                "dataset": dataset,
                "labels": scores["labels"],
                "test": scores["test"],
                "report": {"test": scores["report"]},
                "rows": run.result["rows"] | rows,
                "scored_rows": run.result["scored_rows"] | rows,
                "without_shared_rows": {},
                "protocol": scores["protocol"],
                "synthetic": scores["synthetic"],
                "data_fingerprint": digest(run.result["data_fingerprint"], scores["data_fingerprint"], name),
            }
            further = FurtherScores(name, folder, scores["notes"])
        except (OSError, KeyError, TypeError, ValueError):
            yield Unranked(run.name, dataset, run.folder, "Not scored on this test set. Run the suite again.", True)
        else:
            yield replace(run, result=result, note=run.note | {"dataset": dataset}, further_test=further)


def _read(folder: Path) -> RankedRun | Unranked | None:
    note, stated = read_note(folder), read_config(folder)
    config = dotted(stated)
    is_run = "seed_everything" in config and "model.class_path" in config
    model = str(note.get("name") or str(config.get("model.class_path", "?")).rpartition(".")[2])
    dataset = str(note.get("dataset") or Path(str(config.get("data.dataset", "?"))).name)
    if not is_finished(folder):
        if note.get("error"):
            return Unranked(model, dataset, folder, f"Failed: {note['error']}", failed=True)
        reason = "Not finished: it is still running, or was stopped, pruned or failed."
        return Unranked(model, dataset, folder, reason) if is_run else None
    try:
        result = read_result(folder)
    except UserError as error:
        return Unranked(model, dataset, folder, str(error).replace(str(folder / RESULT), RESULT))
    defaults = implied_options(str(config.get("model.class_path")))
    implied = {key: value for key, value in defaults.items() if key not in stated}
    run = RankedRun(folder, result, config, note, implied=dotted(implied))
    if not is_run:
        return Unranked.of(run, f"Cannot read {CONFIG}, so there is no telling which runs it belongs with.")
    if (folder / CALIBRATION).exists():
        return Unranked.of(run, "A calibrated copy: the run that it was made from stands for it.")
    if missing := [name for name in _NEEDED if result.get(name) is None]:
        return Unranked.of(run, f"{RESULT} has no '{missing[0]}'.")
    if not result["test"]:
        return Unranked.of(run, "No test score: it was trained with --test false, or had no rows to hold out.")
    if not run.whole("test"):
        scored, rows = result["scored_rows"].get("test"), result["rows"].get("test")
        return Unranked.of(run, f"Only {scored} of the {rows} test rows were scored.")
    return run
