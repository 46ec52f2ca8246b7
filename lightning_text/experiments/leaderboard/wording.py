"""The sentences and small tables that every form of the leaderboard shares."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from lightning_text.experiments.leaderboard.boards import Board, Leaderboard, Overall, Row, Section
from lightning_text.experiments.leaderboard.runs import RankedRun
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
from lightning_text.experiments.leaderboard.uncertainty import ALPHA, Difference, against_first
from lightning_text.reports.formats import Table, score

METHOD = (
    "Models are ordered by their mean test score over seeds; each run's checkpoint was picked on validation. "
    "The 95% intervals cover both the seeds and the choice of test examples. "
    "A paired test, Holm-corrected over all pairs of models, compares each with the best at the 5% level. Where it is "
    "too noisy to tell, the two may still differ. To choose a model, go by validation."
)


def verdict(name: str) -> str:
    """A model whose seeds disagree can be `tied` while it lies below others that are behind, so say why."""
    return "too noisy to tell" if name == "tied" else name


def p_value(row: Row) -> str:
    return "" if row.rank == 1 else _p(row.p_value)


def _p(value: float) -> str:
    return "p<0.001" if value < 0.001 else f"p={value:.3f}"


def differences(rows: Sequence[Row]) -> dict[str, Difference]:
    """Each row after the first, against the first."""
    return dict(zip((row.name for row in rows[1:]), against_first([row.estimate for row in rows])))


def differences_section(rows: Sequence[Row]) -> Section:
    def cells(name: str, found: Difference) -> list[str]:
        word = verdict("tied") if found.p_value >= ALPHA else "ahead" if found.value > 0 else "behind"
        return [name, f"{found.value:+.3f}", f"{found.low:+.3f} to {found.high:+.3f}", _p(found.p_value), word]

    text = f"Paired differences in {METRIC_NAMES[rows[0].metric]}."
    text += " The p-values are Holm-corrected over these rows, and the intervals are not." * (len(rows) > 2)
    header = ["Model", "Difference", "95% interval", "Paired test", "Verdict"]
    return Section(f"Against {rows[0].name}", text, Table(header, [cells(*each) for each in differences(rows).items()]))


def every_seed(row: Row) -> str:
    seeded = ((run.seed, value) for run, value in zip(row.runs, row.values()) if run.seed is not None)
    return ", ".join(f"{seed}: {score(value)}" for seed, value in seeded)


def published_beside(row: Row) -> str:
    return ", ".join(score(each.value) for each in row.published if each.metric == row.metric)


def published_table(board: Board) -> Table:
    header = ["Model", "Metric", "Ours", "Published", "Gap", "Our embeddings", "Theirs", "Variant", "Source"]
    rows = [
        [
            *(row.name, METRIC_NAMES[each.metric], score(ours := fmean(row.values(each.metric))), score(each.value)),
            *(f"{ours - each.value:+.3f}", row.pretrained or "none", each.embeddings, each.variant, each.source),
        ]
        for row in board.rows
        for each in row.published
        if each.metric == board.metric or not published_beside(row)  # The CSV has every metric's.
    ]
    return Table(header, rows)


def overall_table(overall: Overall) -> Table:
    rows = [[name, f"{fmean(ranks):.2f}", *(f"{rank:g}" for rank in ranks)] for name, ranks in overall.ranks.items()]
    return Table(["Model", "Mean rank", *overall.datasets], rows)


def unranked_table(leaderboard: Leaderboard) -> Table:
    """One line for runs that share a reason, as a sweep leaves dozens. Failures come first."""
    alike = defaultdict(list)
    for entry in sorted(leaderboard.unranked, key=lambda entry: not entry.failed):
        alike[entry.model, entry.dataset, entry.reason].append(entry.folder)
    rows = [[model, data, str(len(found)), why, str(found[0])] for (model, data, why), found in alike.items()]
    return Table(["Model", "Dataset", "Runs", "Why", "First folder"], rows)


def machine(run: RankedRun) -> str:
    facts = run.result["hardware"]
    device = str(facts.get("gpu") or f"{facts.get('cpu')}, {facts.get('threads')}-thread")
    return f"{device}, {precision}" if (precision := run.result.get("precision")) else device


def hardware(leaderboard: Leaderboard) -> str:
    machines = {machine(run) for board in leaderboard.boards for row in board.rows for run in row.runs}
    return f"Times are medians over seeds, measured on: {'; '.join(sorted(machines))}."
