"""The figures and sentences of a search, for its report and for the terminal."""

import shlex
from pathlib import Path
from typing import Any

from lightning_text.config.run_config import RunConfig
from lightning_text.config.traits import Trait, has
from lightning_text.experiments.auto.candidates import WHOLE, Attempt
from lightning_text.experiments.auto.evidence import RESAMPLES, caution
from lightning_text.experiments.auto.folder import FINAL, VAL_PREDICTIONS, AutoFolder
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.auto.standings import latency
from lightning_text.experiments.auto.survey import Survey
from lightning_text.experiments.leaderboard.scores import METRIC_NAMES, scores_in
from lightning_text.experiments.leaderboard.uncertainty import estimate, interval, lead
from lightning_text.readers.table import count
from lightning_text.store.run import read_result
from lightning_text.store.run_files import PREDICTIONS

_NO_CLEAR_GAP = "These rows show neither that the best model is better, nor that the two are equal."


def about_the_data(survey: Survey) -> list[str]:
    rows = ", ".join(f"{count:,} {split}" for split, count in survey.rows.items())
    encoders = "English" if survey.vocabulary == "english" else "multilingual"
    lines = [f"{survey.name} is {survey.kind} with {rows} rows. It gets {encoders} encoders."]
    if survey.folds:
        lines.append(
            f"Rows are few, at least of some labels, so models are compared by {survey.folds}-fold cross-validation, "
            "and the chosen ones are then trained on all the training rows."
        )
    if survey.held_out_rows:
        lines.append(f"Validation and test are sampled to at most {survey.held_out_rows:,} rows each, to save time.")
    return lines


def summarise(policy: Policy, folder: AutoFolder, seconds: float) -> dict[str, Any]:
    standings, survey = policy.standings, policy.survey
    best = standings.best
    assert best
    leaders = standings.leaders
    # Intervals and charts need a score that can be resampled, and that is better when higher.
    shown = standings.metric if standings.metric in METRIC_NAMES else next(iter(best.val))
    final = all(folder.is_final(attempt, survey.test) for attempt in leaders.values())
    models = {role: _model(attempt, policy, folder, final) for role, attempt in leaders.items()}
    split = "test" if final and survey.test else "val"
    gap = _add_intervals(models, leaders, policy, folder, split, shown)
    held_out = [file for name in dict.fromkeys(["val", split]) for file in _predictions(best, policy, folder, name)]
    warned = {"best": best} if standings.fast is best else leaders
    summary = {
        "run_dir": str(folder.path),
        "dataset": survey.name,
        "metric": standings.metric,
        "shown_metric": shown,
        "finished": final,
        "index": final and survey.kind == "retrieval",
        "seconds": seconds,
        "total_seconds": folder.earlier_seconds + seconds,
        "max_ms": standings.max_ms,
        "max_mb": standings.max_mb,
        "within_max_ms": bool(standings.fast and latency(standings.fast) <= standings.max_ms),
        "scored_on": split,
        **models,
        "fast_gives_up": gap,
        "caution": caution(held_out, survey, shown, len(standings.ranked)),
        "data": [*about_the_data(survey), *survey.notes],
        "warnings": [*survey.warnings, *(f"{role}: {text}" for role in warned for text in warned[role].warnings)],
        "attempts": [_row(each, leaders) for each in sorted(standings.attempts, key=standings.order)],
        "not_tried": {recipe.name: why for recipe in policy.recipes.values() if (why := policy.why_not(recipe))},
    }
    return summary | {"advice": _advice(summary, survey)}


def _row(attempt: Attempt, leaders: dict[str, Attempt]) -> dict[str, Any]:
    candidate = attempt.candidate
    return {
        "name": str(candidate),
        "folder": candidate.name,
        "family": candidate.recipe,
        "roles": [role for role, leader in leaders.items() if leader is attempt],
        "problem": "It was stopped to keep the budget." if attempt.too_slow else attempt.error,
        **{name: getattr(attempt, name) for name in ("val", "milliseconds", "size", "seconds")},
    }


def _model(attempt: Attempt, policy: Policy, folder: AutoFolder, final: bool) -> dict[str, Any]:
    run = folder.candidate(attempt.candidate.name) / (FINAL if final else "") / WHOLE
    result = read_result(run)
    facts = {"test": result["test"], "calibrated": "calibration" in result, "pretrained": result["pretrained"]}
    facts |= {"without_shared_rows": result["without_shared_rows"], "calibration": None}
    facts |= {"rows": attempt.candidate.rows, "cut_short": attempt.cut_short, "int8": bool(attempt.quantize)}
    if folds := result.get("calibration", {}).get("folds"):
        again = f"runs/{attempt.candidate.name}"
        words = ["--ckpt_path", again, "--output", f"{again}-calibrated", "--folds", *folds]
        facts["calibration"] = shlex.join(["lt-run", "calibrate", *words])
    return _row(attempt, {}) | facts | {"commands": _commands(attempt, policy)}


def _commands(attempt: Attempt, policy: Policy) -> list[str]:
    """The commands that train this candidate again, after any that train its teacher or members."""
    candidate, survey = attempt.candidate, policy.survey
    sources = [each for each in policy.standings.ranked if each.candidate.name in candidate.sources]
    options = candidate.fit_options([f"runs/{name}" for name in candidate.sources], survey.folds, None)
    options |= attempt.sized | {"data.dataset": survey.pinned["data.dataset"]}
    options = {key: value for key, value in options.items() if not has(key, Trait.NO_EFFECT)}
    words = RunConfig([candidate.config, options], f"runs/{candidate.name}").arguments()
    earlier = (command for source in sources for command in _commands(source, policy))
    return list(dict.fromkeys([*earlier, shlex.join(["lt-run", "fit", *words])]))


def _add_intervals(
    models: dict[str, Any], leaders: dict[str, Attempt], policy: Policy, folder: AutoFolder, split: str, metric: str
) -> dict[str, float] | None:
    """Give each model its 95% interval. Returns best's lead over fast, on the same resamples of the rows."""
    scores = []
    for attempt in leaders.values():
        files = _predictions(attempt, policy, folder, split)
        scores.append([scores_in(files, read_result(files[0].parent), metric)])
    estimates = estimate(scores, resamples=RESAMPLES)
    for model, each in zip(models.values(), estimates):
        model["score"], model["interval"] = each.mean, list(interval(each))
    return None if leaders.get("fast", leaders["best"]) is leaders["best"] else lead(*estimates)


def _predictions(attempt: Attempt, policy: Policy, folder: AutoFolder, split: str) -> list[Path]:
    if split == "test":
        return [folder.candidate(attempt.candidate.name) / FINAL / WHOLE / PREDICTIONS]
    return [run / VAL_PREDICTIONS for run in folder.scored_runs(attempt, policy.context)]


def _advice(summary: dict[str, Any], survey: Survey) -> list[str]:
    best, fast, gap = summary["best"], summary.get("fast"), summary["fast_gives_up"]
    metric, split = METRIC_NAMES[summary["shown_metric"]], "test" if summary["scored_on"] == "test" else "validation"
    row = "pair" if "pair" in survey.typical_rows[0] else "text"

    def scores(model: dict[str, Any]) -> str:
        low, high = model["interval"]
        text = f"Its {split} {metric} is {model['score']:.3f} (95% interval {low:.3f} to {high:.3f})"
        if (apart := model["without_shared_rows"].get(summary["scored_on"])) and apart["metrics"]:
            unshared = apart["metrics"][summary["shown_metric"]]
            text += f", or {unshared:.3f} without the {count(apart['shared'], 'row')} that train has too"
        return text

    lines = [summary["caution"]] if summary["caution"] else []
    if not summary["finished"]:
        lines.append("The search has not finished: nothing is calibrated or scored on test yet.")
    if summary["index"]:
        lines.append(f"To search, serve the folder named index. Its model is {best['name']}. {scores(best)}.")
        for attempt in summary["attempts"]:
            if attempt["family"] == "bm25" != best["family"] and attempt["val"]:
                own, floor = (each["val"][summary["shown_metric"]] for each in (best, attempt))
                lines.append(f"On validation it scores {own:.3f}, and BM25 alone {floor:.3f}.")
        return lines
    if fast is None:
        return [*lines, f"The best model is {best['name']}. {scores(best)}. No model could be exported."]
    if summary["caution"]:
        return [*lines, f"No model is recommended. The bundle holds {fast['name']}. {scores(fast)}."]
    lines.append(
        f"To serve, use the bundle of the fast model: {fast['name']}. {scores(fast)}, and it takes "
        f"{fast['milliseconds']:.2g} ms for a typical {row}."
    )
    if not summary["within_max_ms"] or fast["size"] > 1e6 * summary["max_mb"]:
        limits = "{max_ms:g} ms and {max_mb:g} MB".format(**summary)
        lines.append(f"No model met the limits of {limits}, so this is the quickest.")
    if gap is None:
        lines.append("No other model was clearly ahead of it on validation.")
    else:
        ratio = (best["milliseconds"] or 0) / fast["milliseconds"]
        times = f", which takes {ratio:.2g} times as long" if ratio else ""
        lines.append(f"The best model on validation is {best['name']}{times}. {scores(best)}.")
        verdict = "Use the best model where that matters more than speed." if gap["low"] > 0 else _NO_CLEAR_GAP
        amount = f"scores {abs(gap['value']):.3f} {'lower' if gap['value'] >= 0 else 'higher'}"
        low, high = (gap["low"], gap["high"]) if gap["value"] >= 0 else (-gap["high"], -gap["low"])
        lines.append(f"Against it, the fast model {amount} (95% interval {low:.3f} to {high:.3f}). {verdict}")
    models = {"fast": fast} if gap is None else {"fast": fast, "best": best}
    for role, model in models.items():
        if model["rows"]:
            lines.append(
                f"The {role} model learnt from a sample of {model['rows']:,} of the {survey.rows['train']:,} training "
                "rows. With more time it would see more."
            )
        elif model["cut_short"]:
            lines.append(f"The {role} model had time for only some of its recipe's steps.")
    if split == "validation":
        lines.append("These scores also chose the models, so new text may score a little lower.")
    return lines
