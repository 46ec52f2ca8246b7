"""docs/leaderboard.md, from the committed results."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.leaderboard.results import ROOT, TITLES, Record, Tables, missing
from lightning_text.experiments.leaderboard import wording
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.experiments.leaderboard.tables import markdown_table
from lightning_text.reports.formats import Table, count, duration, megabytes, milliseconds, score

PATH = ROOT / "docs" / "leaderboard.md"
TOLERANCE = 0.015
_WITH_FEATURES = ("bcnn", "abcnn1", "abcnn2", "abcnn3")
REPRODUCED = (
    ("textcnn", "trec"),
    ("textcnn", "sst2_phrases"),
    ("bilstm", "sst2_phrases"),
    ("ap_cnn", "wikiqa"),
    ("abcnn3", "wikiqa"),
    ("anmm1", "trecqa_raw"),
)


def render(tables: Tables) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, keep_trailing_newline=True
    )
    rows = [row for table in tables.values() for row in table]
    by_pair = {(row["model"], row["dataset"]): row for row in rows if row["published"]}
    targets = [by_pair[pair] for pair in REPRODUCED if pair in by_pair]
    return templates.get_template("page.md.j2").render(
        datasets="\n\n".join(block for dataset, table in tables.items() for block in _section(dataset, table)),
        reproduced=markdown_table(_against_papers(targets)),
        others=markdown_table(_against_papers([row for row in by_pair.values() if row not in targets])),
        runs=sum(int(row["seeds"]) for row in rows),
        tolerance=TOLERANCE,
        not_run="; ".join(
            f"{', '.join(f'`{model}`' for model in models)} on {TITLES[dataset]}"
            if dataset in tables
            else TITLES[dataset]
            for dataset, models in missing(tables).items()
        ),
    )


def _section(dataset: str, rows: list[Record]) -> Iterator[str]:
    first = rows[0]
    unit = "questions" if first["metric"] == "map" else "examples"
    choice = min(rows, key=lambda row: (-float(row["val_mean"]), float(row["train_seconds"])))
    partial = f"Only part of the official {first['partial']} split was used. " if first["partial"] else ""
    budgets = _shared_budgets(rows)
    tuning = f"Each model had {' or '.join(budgets)} tuning trials, unless it is marked. " if budgets else ""
    yield f"### {TITLES.get(dataset, dataset)}"
    yield (
        f"{int(first['train_rows']):,} training rows, {int(first['test_examples']):,} test {unit}; "
        f"{first['protocol']}. {partial}{tuning}Validation picks `{choice['model']}`. {_machines(rows)}"
    )
    header = ["#", "Model", f"Test {METRIC_NAMES[first['metric']]}", "95% interval", "Against best", "Val"]
    header += ["Published", "Epochs", "Params", "Training", "Rows/s", "One row", "Bundle", "Notes"]
    cells = [
        [
            *(row["rank"], row["model"], _mean(row), "-".join(score(float(row[end])) for end in ("ci_low", "ci_high"))),
            wording.verdict(row["against_best"]),
            *(score(float(row["val_mean"])), ", ".join(map(score, _published(row)))),
            *(row["max_epochs"], count(float(row["parameters"])), duration(float(row["train_seconds"]))),
            *(count(float(row["predict_rows_per_s"])), milliseconds(_optional(row, "bundle_milliseconds"))),
            *(megabytes(_optional(row, "bundle_megabytes")), ", ".join(_notes(row, bool(budgets)))),
        ]
        for row in rows
    ]
    # MkDocs would show the backslash.
    yield markdown_table(Table(header, cells).without_empty_columns()).replace(r"\<", "&lt;")


def _machines(rows: list[Record]) -> str:
    """The commonest machine, then the models that were timed on each of the others."""
    (usual, _), *others = Counter(row["hardware"] for row in rows).most_common()
    names = {name: ", ".join(f"`{row['model']}`" for row in rows if row["hardware"] == name) for name, _ in others}
    return "; ".join([f"Timed on {usual}", *(f"{models} on {name}" for name, models in names.items())]) + "."


def _against_papers(rows: list[Record]) -> Table:
    header = ["Model", "Data", "Ours", "Published", "Gap", "Result", "Our recipe", "Their vectors", "Source"]
    cells = [
        [
            *(row["model"], TITLES[row["dataset"]], _mean(row), score(value)),
            *(f"{(gap := float(row['mean']) - value):+.3f}", verdict(gap), ", ".join(_notes(row)), vectors, source),
        ]
        for row in rows
        for value, vectors, source in zip(
            _published(row), row["published_embeddings"].split("; "), row["published_source"].split("; "), strict=True
        )
    ]
    return Table(header, cells)


def verdict(gap: float) -> str:
    return "within" if abs(gap) <= TOLERANCE else "above" if gap > 0 else "missed"


def _optional(row: Record, name: str) -> float | None:
    return float(row[name]) if row.get(name) else None


def _mean(row: Record) -> str:
    return score(float(row["mean"])) + (f" ± {score(float(row['std']))}" if row["std"] else "")


def _published(row: Record) -> list[float]:
    return [float(value) for value in row["published"].split("; ") if value]


def _shared_budgets(rows: list[Record]) -> list[str]:
    """None unless most models had one: a single model's sweep is no budget for its table."""
    models = [row for row in rows if row["baseline"] != "True"]
    trials = [row["tuning_trials"] for row in models if _has_budget(row)]
    return sorted(set(trials)) if 2 * len(trials) > len(models) else []


def _has_budget(row: Record) -> bool:
    """Whether its suite tuned it, as against a sweep of its own whose result is a shipped config."""
    return bool(int(row["tuning_trials"])) and "configs/tuned/" not in row["command"]


def _notes(row: Record, budget: bool = False) -> list[str]:
    """In a table with a tuning `budget`, it is the rows without one that are marked."""
    trials = int(row["tuning_trials"])
    notes = {
        "baseline": row["baseline"] == "True",
        "hand-made features": row["model"] in _WITH_FEATURES,
        f"taught by {row.get('teacher')}": row.get("teacher"),
        "1 seed": row["seeds"] == "1",
        "narrow": "configs/narrow/" in row["command"],
        f"swept: {trials} trials": trials and not (budget and _has_budget(row)),
        "not tuned": budget and not trials and row["baseline"] != "True",
        "adjusted": not trials and "configs/tuned/" in row["command"],
    }
    return [note for note, applies in notes.items() if applies]
