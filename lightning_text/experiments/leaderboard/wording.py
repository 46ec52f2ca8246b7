"""The sentences and small tables that every form of the leaderboard shares."""

from collections import defaultdict
from statistics import fmean

from lightning_text.experiments.leaderboard.boards import Board, Leaderboard, Overall, Row
from lightning_text.experiments.leaderboard.runs import RankedRun
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES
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
    return "" if row.rank == 1 else "p<0.001" if row.p_value < 0.001 else f"p={row.p_value:.3f}"


def every_seed(row: Row) -> str:
    return ", ".join(f"{run.seed}: {score(value)}" for run, value in zip(row.runs, row.values()))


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
