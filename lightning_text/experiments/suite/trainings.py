"""A suite's single runs: the folder, config and job of each, and the order in which they start."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.experiments.editions import Edition, recipe_digests
from lightning_text.experiments.executors import Job, train
from lightning_text.experiments.leaderboard.runs import NOTE
from lightning_text.experiments.suite.earlier import entries_in, tuning_folder
from lightning_text.experiments.suite.plan import Entry, Plan
from lightning_text.experiments.sweep.configs import options
from lightning_text.experiments.sweep.folder import BEST_CONFIG, SUMMARY
from lightning_text.experiments.sweep.space import CONFIG as CONFIG_KEY
from lightning_text.store.files import write_json
from lightning_text.store.migrations import NO_EFFECT_ON_SCORES
from lightning_text.store.run import is_finished
from lightning_text.store.run_files import CONFIG


@dataclass(frozen=True)
class Training:
    entry: Entry
    seed: int
    fold: int | None
    root: Path
    teacher: "Training | None" = None

    @property
    def folder(self) -> Path:
        return self.root / (f"{self.entry.folder}-seed{self.seed}" + ("" if self.fold is None else f"-fold{self.fold}"))

    @property
    def log(self) -> Path:
        return self.root / "logs" / f"{self.folder.relative_to(self.root)}.log"

    @property
    def finished(self) -> bool:
        return is_finished(self.folder)

    @property
    def key(self) -> tuple[str, str]:
        return self.entry.dataset.key, self.entry.name

    @property
    def config(self) -> RunConfig:
        """Less the seed, the fold and the folder."""
        entry, taught = self.entry, self._taught
        if not entry.sweep:
            return RunConfig([*entry.config.layers, *taught])
        under = entry.edition.under(entry.checked.defaults, entry.checked.settings["model.class_path"])
        return RunConfig([*under, tuning_folder(entry, self.root) / BEST_CONFIG, *taught])

    @property
    def argv(self) -> list[str]:
        """For a tuned run, the recipe and the values that won, which are easier to read and to pass on than a file."""
        entry, config = self.entry, self.config
        if entry.sweep and not entry.sweep.set and entry.sweep.metric == "auto" and (search := self._search):
            config = RunConfig([*entry.config.layers, options(search["best"]["values"]), *self._taught])
        return config.arguments()

    @property
    def _taught(self) -> list[dict[str, str]]:
        return [{"teacher": str(self.teacher.folder)}] if self.teacher else []

    @property
    def _search(self) -> dict[str, Any] | None:
        """The summary of its finished tuning, unless that chose among configs."""
        file = tuning_folder(self.entry, self.root) / SUMMARY
        summary = json.loads(file.read_bytes()) if file.is_file() else None
        return summary if summary and CONFIG_KEY not in summary["best"]["values"] else None

    def __str__(self) -> str:
        fold = "" if self.fold is None else f", fold {self.fold}"
        return f"{self.entry.name} on {self.entry.dataset.name}, seed {self.seed}{fold}"

    def job(self, group: str) -> Job:
        (self.folder / NOTE).unlink(missing_ok=True)  # An earlier attempt's error
        given = {key: value for layer in self.entry.layers for key, value in layer.set.items()}
        free = {key: value for key, value in given.items() if key.startswith((*NO_EFFECT_ON_SCORES, "data.dataset"))}
        if (self.folder / CONFIG).is_file():  # Its classes are those that the suite itself names.
            config = RunConfig([free], resume=self.folder, trust=True)
        else:
            own = {"seed_everything": self.seed} | ({} if self.fold is None else {"data.fold": self.fold})
            trust = str(given.get("trust")).lower() in ("true", "yes")
            origin = None if self.entry.sweep else given.get("init_from")
            config = RunConfig([*self.config.layers, free, own], self.folder, init_from=origin, trust=trust)
        env = {"WANDB_RUN_GROUP": group, "WANDB_JOB_TYPE": "benchmark"}
        return Job(str(self.folder), train, (config,), env, self.log)

    def write_note(self, seconds: float | None = None, error: str | None = None) -> None:
        entry, argv = self.entry, self.argv
        note = {"name": entry.name, "dataset": entry.dataset.name, "seed": self.seed, "argv": argv}
        note["recipes"] = recipe_digests(argv, Edition())
        if entry.folder != entry.folder_without_source:  # So a leaderboard tells the code's versions apart.
            note["source"] = entry.source
        # A grid can have fewer points than the budget.
        note["trials"] = len(search["trials"]) if (search := self._search) else entry.sweep and entry.sweep.trials
        write_json(self.folder / NOTE, note | {"seconds": seconds, "error": error})


def trainings(plan: Plan, root: Path) -> list[Training]:
    """A dataset at a time, and each model's first seed before any second, so that the time left is soon known.

    Students come last, as they wait for their teachers.
    """
    order = [dataset.key for dataset in plan.datasets]
    entries = {(entry.dataset.key, entry.name): entry for entry in entries_in(plan, root)}

    def made(entry: Entry, seed: int, fold: int | None) -> Training:
        """All of a student's seeds learn from its teacher's first."""
        teacher = entries.get((entry.dataset.key, entry.teacher or ""))
        return Training(entry, seed, fold, root, made(teacher, teacher.seeds[0], fold) if teacher else None)

    placed = [
        ((bool(entry.teacher), order.index(entry.dataset.key), turn, fold or 0), made(entry, seed, fold))
        for entry in entries.values()
        for turn, seed in enumerate(entry.seeds)
        for fold in entry.dataset.folds
    ]
    return [training for _, training in sorted(placed, key=lambda pair: pair[0])]
