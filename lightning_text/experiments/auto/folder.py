"""The folder of an `auto` search: its record of attempts, their runs, and the copies that are delivered."""

import json
import shutil
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lightning_text.config.traits import Trait, has
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import WHOLE, Attempt, Context
from lightning_text.experiments.identity import as_json, differences, in_words
from lightning_text.store.copies import Checksums, checksums, remove_copy, replace_copy
from lightning_text.store.files import write_json
from lightning_text.store.migrations import SEARCH_FORMAT, VERSION, upgraded_search
from lightning_text.store.run_files import BEST, LOCK, PREDICTIONS

RECORD, REPORT, BUNDLE, FINAL = "auto.json", "report.html", "bundle", "final"
INDEX, BEST_BUNDLE = "index", "best_bundle"
VAL_PREDICTIONS = "val_predictions.jsonl"
FINGERPRINT = "the data's fingerprint"  # In a search's identity, beside the user's options


class AutoFolder:
    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        """`identity` has what must stay the same for the scores of two commands to be compared."""
        self.path, self.identity = path, identity
        self.attempts: list[Attempt] = []
        self.delivered: dict[str, str] = {}  # What best, fast and their bundles are copies of, within `candidates`
        self.checksums: dict[str, Checksums] = {}  # Of the files of those, as they were delivered
        self.kept: dict[str, Any] = {}  # What the first command decided for all later ones
        self.earlier_seconds = 0.0
        if (path / RECORD).is_file():
            self._read()
        elif any(entry.name != LOCK and entry.suffix != ".partial" for entry in path.iterdir()):
            raise UserError(f"{path} has other files in it, which are never overwritten. Choose another --run_dir.")

    def candidate(self, name: str) -> Path:
        return self.path / "candidates" / name

    def scored_runs(self, attempt: Attempt, context: Context) -> list[Path]:
        return [self.candidate(attempt.candidate.name) / part for part in context.folds or [WHOLE]]

    def is_final(self, attempt: Attempt, tested: bool = False) -> bool:
        final = self.candidate(attempt.candidate.name) / FINAL
        if attempt.size and not (final / BUNDLE).exists():
            return False
        return (final / WHOLE / PREDICTIONS if tested else final / WHOLE).exists()

    def save(self, seconds: float) -> None:
        record = {"format": SEARCH_FORMAT, "identity": self.identity, "kept": self.kept, "delivered": self.delivered}
        record["checksums"] = self.checksums
        record |= {"seconds": self.earlier_seconds + seconds, "attempts": list(map(asdict, self.attempts))}
        write_json(self.path / RECORD, record)

    def deliver(self, best: Attempt, fast: Attempt | None) -> None:
        """Bring best, fast, their bundles and any index up to date. Each is whole, as it was or as it will be."""
        wanted = [("best", best, WHOLE), (BEST_BUNDLE, best, BUNDLE), (INDEX, best, INDEX)]
        for name, attempt, part in wanted + ([("fast", fast, WHOLE), (BUNDLE, fast, BUNDLE)] if fast else []):
            sources = (Path(attempt.candidate.name, within, part).as_posix() for within in (FINAL, ""))
            source = next((each for each in sources if self.candidate(each).is_dir()), None)
            target, as_written = self.path / name, self.checksums.get(name, {})
            if source and (self.delivered.get(name) != source or not target.is_dir()):
                self.checksums[name] = replace_copy(target, self.candidate(source), as_written, VAL_PREDICTIONS)
                self.delivered[name] = source
            elif not source and name == BEST_BUNDLE and name in self.delivered:  # It is another model's.
                del self.delivered[name]
                remove_copy(target, as_written)

    def deliver_again(self, candidate: str) -> None:
        """Have the next delivery copy this candidate's files, which are about to be rewritten."""
        self.delivered = {name: source for name, source in self.delivered.items() if Path(source).parts[0] != candidate}

    def drop_weights(self, keep: Collection[str]) -> None:
        """The other attempts keep their configs, curves and results."""
        for attempt in self.attempts:
            if (name := attempt.candidate.name) not in keep:
                attempt.has_weights = False
                for folder in (BUNDLE, FINAL):
                    shutil.rmtree(self.candidate(name) / folder, ignore_errors=True)
                for checkpoint in self.candidate(name).glob("*/*.ckpt"):
                    checkpoint.unlink()

    def _read(self) -> None:
        file = self.path / RECORD
        try:
            record = upgraded_search(json.loads(file.read_bytes()), self.path)
            if record["format"] > SEARCH_FORMAT:
                raise UserError(f"{self.path} was written by a newer release. Upgrade to continue it.")
            attempts = list(map(Attempt.from_plain, record["attempts"]))
            identity, self.kept, self.delivered = deciding(record["identity"]), record["kept"], record["delivered"]
            self.earlier_seconds = record["seconds"]
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{file} is damaged. Restore it, or choose another --run_dir.") from error
        if identity != self.identity:
            changes = in_words(identity, self.identity, differences(identity, self.identity))
            raise UserError(
                f"{self.path} holds a search with other data or options ({changes}). "
                "Give the same ones, or choose another --run_dir."
            )
        # Without stored checksums, take those of the candidates that the delivered folders were copied from.
        self.checksums = record["checksums"] or {
            name: checksums(self.candidate(source)) for name, source in self.delivered.items()
        }
        # What failed is tried again, since the network may be back; and what was too slow, since there may be time.
        self.attempts = [attempt for attempt in attempts if attempt.score is not None]
        for attempt in attempts:
            if attempt.too_slow:  # Its folder would hold it to the steps that fitted then.
                shutil.rmtree(self.candidate(attempt.candidate.name), ignore_errors=True)
        for attempt in self.attempts:
            attempt.has_weights = (self.candidate(attempt.candidate.name) / WHOLE / BEST).is_file()

    def forget_missing(self, leaders: Collection[Attempt]) -> bool:
        """Drop those leaders whose weights are gone, so that they are trained again."""
        gone = [each for each in self.attempts if each in leaders and not each.has_weights]
        for attempt in gone:
            shutil.rmtree(self.candidate(attempt.candidate.name), ignore_errors=True)
            self.attempts.remove(attempt)
        return bool(gone)


def deciding(options: dict[str, Any]) -> dict[str, Any]:
    """Those of the user's options that must stay the same for a search to continue."""
    free = ("data.dataset", "trainer.accelerator", "trainer.devices")
    return as_json({key: value for key, value in options.items() if key not in free and not has(key, Trait.NO_EFFECT)})


def begun_with(path: Path) -> tuple[dict[str, Any], int] | None:
    """The identity and the `--data.tokenizer_version` of the search in this folder, if there is one."""
    try:
        record = upgraded_search(json.loads((path / RECORD).read_bytes()), path)
        return deciding(record["identity"]), record["kept"][VERSION]
    except (OSError, ValueError, KeyError, TypeError):
        return None
