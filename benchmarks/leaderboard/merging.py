"""New rows beside those recorded earlier, whose predictions are gone and so allow no paired test."""

from typing import Any

Record = dict[str, Any]
UNTESTED = "not tested"


def merged(old: list[Record], new: list[Record]) -> list[Record]:
    """One dataset's records. An old model stays unless it was run again, or its data or ranking metric differ."""
    ranked = [row for row in new if row["rank"]]
    alike = any(row["rank"] and _basis(row) == _basis(ranked[0]) for row in old)
    kept = [row for row in old if alike and row["model"] not in {each["model"] for each in new}]
    if not kept:
        return new
    rows = sorted((row for row in kept + new if row["rank"]), key=lambda row: -_mean(row))
    best = rows[0]
    tested = {row["model"] for group in (new, kept) for row in _verdicts_that_hold(group, best)}
    standings = {}
    for row in rows:
        rank = 1 + sum(_mean(other) > _mean(row) for other in rows)
        standings[row["model"]] = {"rank": rank} | ({} if row["model"] in tested else _by_intervals(row, best, rank))
    together = [row | standings[row["model"]] if row["rank"] else row for row in kept + new]
    return sorted(together, key=lambda row: list(standings).index(row["model"]))


def _verdicts_that_hold(group: list[Record], best: Record) -> list[Record]:
    """All, if the group's own best still leads. Otherwise a row that lost to it is not the best either."""
    leaders = [row for row in group if row["against_best"] == "best"]
    return [row for row in group if leaders and (best in leaders or row["against_best"] == "behind")]


def _by_intervals(row: Record, best: Record, rank: int) -> Record:
    apart = float(row["ci_high"]) < float(best["ci_low"])
    return {"against_best": "best" if rank == 1 else "behind" if apart else UNTESTED, "p_holm": None}


def _basis(row: Record) -> tuple[str, str]:
    return row["data_fingerprint"], row["metric"]


def _mean(row: Record) -> float:
    """To the six digits that the file keeps, so that equal scores share a rank."""
    return float(f"{float(row['mean']):.6g}")
