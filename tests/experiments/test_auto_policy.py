"""The policy against a simulated clock: no model is trained."""

import math
from datetime import timedelta

import pytest

from lightning_text.config.durations import seconds_in
from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import Attempt, Candidate, Context
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.auto.portfolio import load_portfolio
from lightning_text.experiments.auto.request import Request
from lightning_text.experiments.auto.standings import Standings
from lightning_text.experiments.auto.survey import Survey
from lightning_text.experiments.auto.surveying import _models
from lightning_text.experiments.sweep.checks import checked
from lightning_text.experiments.yaml_files import flat_options
from lightning_text.models.registry import TASK_KINDS

RECIPES = {recipe.name: recipe for recipe in load_portfolio()}


def context(rows=5000, kind="classification", tokens=15, options=None, **facts):
    few, options = rows < 3000, options or {}
    splits = {"train": rows, "test": 200} if few else {"train": rows, "val": rows // 10, "test": rows // 10}
    models = _models(Request(1, 1, 100, list(RECIPES.values()), options | {"data.dataset": "made up"}), kind)
    survey = {"name": "made up", "kind": kind, "fingerprint": "", "rows": splits, "labels": 4, "tokens": tokens}
    survey |= {"vocabulary": "english", "folds": 3 if few else None, "held_out_rows": 1000, "models": models}
    survey |= {"unlabelled_rows": 0, "metric": "accuracy", "test": True, "wandb": False, "speed": 1.0}
    survey |= {"pinned": {}, "notes": [], "typical_rows": [], "warnings": []}
    return Context(Survey(**survey | facts), options)


def usual(candidate):
    alone = 0.80 if candidate.baseline else 0.92 if candidate.recipe.startswith("bert") else 0.84
    return (
        alone
        + 0.04 * bool(candidate.teacher)
        + 0.02 * candidate.recipe.startswith("pruned")
        - 0.03 * bool(candidate.rows)
    )


def simulate(context, budget, workers=2, slowness=1.0, score=usual, earlier=()):
    """The policy after a search on a machine that is `slowness` times slower than it seems, and the time it took."""
    standings, survey = Standings(list(earlier), "accuracy", 1.0, 100), context.survey
    policy, now, running = Policy(list(RECIPES.values()), context, standings, budget, workers), 10.0, {}
    while True:
        while len(running) < workers:
            expected = {name: (each.candidate, max(hoped - now, 0)) for name, (each, hoped, _) in running.items()}
            if not (candidate := policy.next(budget - now, expected)):
                break
            recipe, model = RECIPES[candidate.recipe], survey.models[candidate.recipe]
            limit = policy.allowance(recipe) if standings.best or running else math.inf
            rate = recipe.tokens_per_second / slowness / survey.tokens
            one_pass = (candidate.rows or survey.rows["train"]) / rate
            by_steps = not (candidate.baseline or recipe.frozen)
            needed = recipe.start_seconds + one_pass * (model.epochs * (survey.folds or 1) if by_steps else 1)
            attempt = Attempt(
                candidate,
                min(needed, candidate.seconds if by_steps else limit),
                too_slow=needed > limit and not by_steps,
            )
            attempt.cut_short, attempt.rows_per_s = by_steps and needed > candidate.seconds, 3 * rate
            running[candidate.name] = attempt, now + candidate.seconds, now + attempt.seconds
        if not running:
            leaders = list(map(policy.finishing, standings.leaders.values()))
            return policy, now + (max(leaders) if workers > 1 else sum(leaders))
        attempt, _, now = running.pop(min(running, key=lambda name: running[name][2]))
        recipe = attempt.candidate.recipe
        if not attempt.too_slow and isinstance(result := score(attempt.candidate), str):
            attempt.error = result
        elif not attempt.too_slow:
            attempt.score, attempt.noise, attempt.size = result, 0.01, 10**7
            attempt.milliseconds = 8 if survey.models[recipe].encoder and recipe != "pruned_bert" else 0.5
        standings.attempts.append(attempt)


def tried(policy):
    return [attempt.candidate for attempt in policy.standings.attempts]


@pytest.mark.parametrize("budget", [60, 600, 3600])
@pytest.mark.parametrize(("rows", "tokens"), [(200, 15), (5000, 15), (500_000, 200), (20_000, 1300)])
@pytest.mark.parametrize(("workers", "slowness"), [(1, 1), (2, 0.3), (2, 2.5)])
def test_the_budget_holds_even_if_the_guesses_are_wrong(budget, rows, tokens, workers, slowness):
    policy, seconds = simulate(context(rows, tokens=tokens, held_out_rows=300), budget, workers, slowness)
    assert seconds <= 1.1 * budget
    assert policy.standings.within_limits(policy.standings.fast)
    assert len({each.name for each in tried(policy)}) == len(tried(policy))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_baseline_comes_first_and_a_fine_tuned_encoder_teaches_the_fast_model(workers):
    policy, _ = simulate(context(), 600, workers)
    assert tried(policy)[0].recipe == "tfidf" and policy.standings.best.candidate.recipe.startswith("bert")
    assert str(policy.standings.fast.candidate).startswith("pruned_bert, taught by bert")


@pytest.mark.parametrize("vocabulary", ["english", "multilingual"])
@pytest.mark.parametrize(("rows", "tokens"), [(200, 15), (5000, 60), (500_000, 200), (20_000, 1300)])
def test_an_encoder_of_the_right_vocabulary_is_always_tried(vocabulary, rows, tokens):
    policy, _ = simulate(context(rows, tokens=tokens, vocabulary=vocabulary, held_out_rows=300), 600)
    assert {RECIPES[each.recipe].vocabulary for each in tried(policy)} == {None, vocabulary}
    assert any(policy.survey.models[each.recipe].encoder for each in tried(policy))


def test_a_few_rows_of_each_label_get_the_recipe_for_few_rows():
    few, many = ({each.recipe for each in tried(simulate(context(1500, labels=n), 600)[0])} for n in (150, 4))
    assert "bert_few" in few - many and "bert_small" in many - few


def test_answers_get_a_deep_reranker_and_not_the_encoders_for_sentences():
    recipes = {each.recipe for each in tried(simulate(context(kind="qa"), 600)[0])}
    assert {"bert_reranker", "bert_reranker_deep", "piece_cnn"} <= recipes
    assert recipes.isdisjoint(["bert_small", "bert_medium"])


def test_a_large_encoder_is_tried_only_with_time_to_learn():
    short, long = ({each.recipe for each in tried(simulate(context(), budget)[0])} for budget in (600, 3600))
    assert "bert_mpnet" in long - short


def test_large_data_is_sampled_and_more_time_sees_more_of_it():
    large = context(500_000, tokens=200)
    short, _ = simulate(large, 60)
    longer, _ = simulate(large, 1800, earlier=short.standings.attempts)
    seen = [max(each.rows for each in tried(policy) if each.recipe == "tfidf") for policy in (short, longer)]
    assert 1000 <= seen[0] < seen[1] / 4


def test_where_no_encoder_wins_none_is_pruned_and_a_small_model_learns_from_the_baseline():
    policy, _ = simulate(context(vocabulary="multilingual"), 900, score=lambda each: 0.8 if each.baseline else 0.7)
    students = [str(each) for each in tried(policy) if each.teacher]
    assert students == ["piece_cnn_multilingual_student, taught by tfidf"]


def test_a_student_whose_best_teacher_has_no_time_to_label_the_rows_takes_the_next():
    def score(candidate):
        return 0.81 if candidate.recipe == "bert_multilingual" else 0.8 if candidate.baseline else 0.7

    policy, _ = simulate(context(20_000, tokens=30, vocabulary="multilingual"), 600, score=score)
    assert "piece_cnn_multilingual_student, taught by tfidf" in map(str, tried(policy))


def test_an_encoder_that_cannot_be_fetched_is_asked_for_once():
    offline = context()

    def score(candidate):
        encoder = offline.survey.models[candidate.recipe].encoder_name
        return f"{encoder} could not be loaded: offline" if encoder else usual(candidate)

    policy, _ = simulate(offline, 600, workers=1, score=score)
    errors = [attempt.error for attempt in policy.standings.attempts if attempt.error]
    assert len(errors) == len(set(errors)) > 0
    assert "could not be loaded" in policy.why_not(RECIPES["frozen_encoder"])


def test_the_search_ends_once_the_fast_model_makes_no_mistakes():
    assert len(tried(simulate(context(), 3600, workers=1, score=lambda _: 1.0)[0])) == 1


def test_the_users_options_reach_every_model_that_has_them_and_only_the_last_job_scores_test():
    own = context(options={"model.dropout": 0.4, "trainer.max_epochs": 2, "test": True})
    options = {name: own.candidate(RECIPES[name], 60, teacher="t").options for name in ("tfidf", "piece_cnn_student")}
    assert options["tfidf"].keys().isdisjoint(["model.dropout", "trainer.max_epochs", "test"])
    assert options["piece_cnn_student"].items() >= {"model.dropout": 0.4, "trainer.max_epochs": 2}.items()


def attempt(name, score, milliseconds=0.5, size=1, **facts):
    candidate = Candidate(name, name, "", {}, **facts)
    return Attempt(candidate, score=score, noise=0.01, milliseconds=milliseconds, size=size)


@pytest.mark.parametrize(
    ("baseline", "ensemble", "chosen"), [(0.78, 0.78, "cnn"), (0.795, 0.78, "tfidf"), (0.795, 0.795, "ensemble")]
)
def test_within_the_noise_an_ensemble_or_else_a_baseline_is_preferred(baseline, ensemble, chosen):
    attempts = [attempt("cnn", 0.8), attempt("tfidf", baseline, baseline=True)]
    standings = Standings([*attempts, attempt("ensemble", ensemble, members={"cnn": 1})], "accuracy", 1, 100)
    assert standings.best.candidate.name == standings.fast.candidate.name == chosen


def test_a_bundle_over_the_limit_on_size_is_not_fast():
    standings = Standings([attempt("large", 0.9, size=410e6), attempt("small", 0.8)], "accuracy", 1, 100)
    assert [each.candidate.name for each in standings.leaders.values()] == ["large", "small"]


def test_lower_is_better_for_a_loss_and_the_quickest_stands_in_for_fast():
    attempts = [attempt("a", 0.3, 9), attempt("b", 0.5, 2), attempt("c", 0.6, 3)]
    standings = Standings(attempts, "log_loss", 1.0, 100)
    assert (standings.best, standings.fast, standings.front) == (attempts[0], attempts[1], attempts[:2])


@pytest.mark.parametrize("kind", TASK_KINDS)
def test_every_task_starts_with_a_baseline_and_has_an_encoder_for_each_vocabulary(kind):
    models = context(kind=kind).survey.models
    assert next(iter(models.values())).baseline
    assert {RECIPES[name].vocabulary for name, model in models.items() if model.encoder} >= {"english", "multilingual"}


@pytest.mark.slow
def test_every_shipped_recipe_is_valid():
    for recipe in RECIPES.values():
        assert checked(RunConfig([recipe.config, recipe.set])).settings["model.class_path"]


def test_a_portfolio_can_add_to_the_shipped_one_with_a_config_beside_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("model: {}")
    (file := tmp_path / "portfolio.yaml").write_text("- default\n- {config: mine.yaml, teachers: [bert_small]}")
    *shipped, own = load_portfolio(file)
    assert shipped == list(RECIPES.values()) and (own.name, own.config) == ("mine", str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("config: han", "must be a list"),
        ("- han", "must have a `config`"),
        ("- {config: han, shares: 0.5}", "wrong `shares`"),
        ("- {config: han, share: 2}", "wrong `share`"),
        ("- {config: han, name: ../up}", "wrong `name`"),
        ("- {config: han, tasks: [tagging]}", "wrong `tasks`"),
        ("- {config: han, teachers: [bert]}", "refers to bert"),
        ("- {config: han, instead_of: [han]}", "must come before"),
        ("- default\n- config: tfidf", "two recipes named tfidf"),
    ],
)
def test_a_mistake_in_a_portfolio_is_named(content, message, tmp_path):
    (file := tmp_path / "portfolio.yaml").write_text(content)
    with pytest.raises(UserError, match=message):
        load_portfolio(file)


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("90s", 90),
        ("10m", 600),
        ("1h30m", 5400),
        ("1.5 Hours", 5400),
        ("2 min", 120),
        (45, 45),
        (timedelta(hours=1), 3600),
    ],
)
def test_times(time, seconds):
    assert seconds_in(time) == seconds


@pytest.mark.parametrize("time", ["10", "", "0m", "-5m", "5ms", "soon", "1h30", math.inf, None])
def test_a_time_without_a_unit_or_a_length_is_refused(time):
    with pytest.raises(UserError, match="--time must"):
        seconds_in(time)


def test_nested_options_are_flattened_but_a_value_stays_whole():
    nested = {"model": {"init_args": {"class_weights": {"a": 2}}}, "data": {"dataset": "x"}, "--wandb": False}
    assert flat_options(nested) == {"model.class_weights": {"a": 2}, "data.dataset": "x", "wandb": False}
