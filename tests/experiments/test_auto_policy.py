"""The policy against a simulated clock: no model is trained."""

import math
from datetime import timedelta

import pytest

from lightning_text.config.run_config import RunConfig
from lightning_text.errors import UserError
from lightning_text.experiments.auto.candidates import Attempt, Candidate, Context
from lightning_text.experiments.auto.costs import Costs
from lightning_text.experiments.auto.policy import Policy
from lightning_text.experiments.auto.recipes import MINILM, RECIPES
from lightning_text.experiments.auto.request import flat_options, seconds_in
from lightning_text.experiments.auto.standings import Standings
from lightning_text.experiments.auto.survey import Survey
from lightning_text.experiments.sweep.checks import checked
from lightning_text.models.registry import TASK_KINDS

USUAL = {"baseline": 0.80, "light": 0.84, "frozen": 0.86, "fine-tuned": 0.92}


def context(rows=5000, kind="classification", tokens=15, options=None, **facts):
    few, sides = rows < 3000, 1 if kind in ("classification", "multilabel", "regression") else 2
    splits = {"train": rows, "test": 200} if few else {"train": rows, "val": rows // 10, "test": rows // 10}
    survey = {"name": "made up", "kind": kind, "fingerprint": "", "rows": splits, "labels": 4, "correct_share": 0.1}
    survey |= {"lengths": [[tokens] * sides], "english": True, "folds": 3 if few else None, "held_out_rows": 1000}
    survey |= {"unlabelled_rows": 0, "metric": "accuracy", "test": True, "wandb": False, "speed": 1.0, "bf16": True}
    survey |= {"pinned": {}, "takes": {name: [] for name in RECIPES}, "notes": [], "typical_rows": [], "warnings": []}
    return Context(Survey(**survey | facts), options or {})


def usual(candidate):
    return USUAL[candidate.recipe.role] + 0.04 * bool(candidate.teacher) - 0.03 * bool(candidate.rows)


def simulate(context, budget, workers=2, slowness=1.0, score=usual, earlier=()):
    """The policy after a search in which everything takes `slowness` times the guess, and the time that it took."""
    standings = Standings(list(earlier), "accuracy", 1.0)
    policy, now, running = Policy(context, standings, budget, workers), 10.0, {}
    while True:
        while len(running) < workers:
            expected = {name: (each, max(hoped - now, 0)) for name, (each, hoped, _, _) in running.items()}
            if not (candidate := policy.next(budget - now, expected)):
                break
            limit = policy.allowance(candidate) if standings.best or running else math.inf
            needed = slowness * policy.costs.guess(candidate)
            gives_up = limit < math.inf and needed > policy.patience(candidate)
            ends = now + policy.costs.seconds(candidate), now + (min(needed / 8, limit) if gives_up else needed)
            running[candidate.name] = candidate, *ends, gives_up
        if not running:
            leaders = [policy.costs.finishing(each.candidate) for each in (standings.best, standings.fast)]
            return policy, now + (max(leaders) if workers > 1 else sum(leaders))
        candidate, _, now, killed = running.pop(min(running, key=lambda name: running[name][2]))
        attempt = Attempt(candidate, 0, slowness, too_slow=killed)
        if not killed and isinstance(result := score(candidate), str):
            attempt.error = result
        elif not killed:
            attempt.score, attempt.milliseconds = result, 8 if candidate.recipe.runs_encoder else 0.5
        standings.attempts.append(attempt)


def tried(policy):
    return [attempt.candidate for attempt in policy.standings.attempts]


@pytest.mark.parametrize("budget", [60, 600, 3600])
@pytest.mark.parametrize(("rows", "tokens"), [(200, 15), (5000, 15), (500_000, 200)])
@pytest.mark.parametrize(("workers", "slowness"), [(1, 1), (2, 0.3), (2, 2.5)])
def test_the_budget_holds_even_if_the_guesses_are_wrong(budget, rows, tokens, workers, slowness):
    policy, seconds = simulate(context(rows, tokens=tokens), budget, workers, slowness)
    assert seconds <= 1.1 * budget
    assert policy.standings.in_time(policy.standings.fast)


def test_a_baseline_comes_first_and_the_best_model_teaches_the_fast_one():
    policy, _ = simulate(context(), 600, workers=1)
    best, fast = policy.standings.best.candidate, policy.standings.fast.candidate
    assert tried(policy)[0].recipe_name == "tfidf"
    assert (best.recipe.role, fast.recipe.role, fast.teacher) == ("fine-tuned", "light", best.name)


@pytest.mark.parametrize("slowness", [1.9, 2.5, 4])
def test_a_slow_machine_still_gets_a_fine_tuned_teacher(slowness):
    policy, _ = simulate(context(speed=2.0), 600, slowness=slowness)
    best = policy.standings.best.candidate
    assert best.recipe_name == "bert_small" and best.name in [each.teacher for each in tried(policy)]


def test_a_machine_that_was_slow_for_small_models_is_taken_to_be_slow_for_encoders():
    def paces(pace):
        costs = Costs(context(), [Attempt(Candidate("piece_cnn", 6), 0, pace)])
        return [costs.pace(RECIPES[name]) for name in ("textcnn", "frozen_encoder")]

    assert (paces(2.0), paces(0.5)) == ([2.0, 2.0], [0.5, 1.0])


def test_a_slow_validation_does_not_shrink_the_labelling_of_a_teacher_that_trained_at_its_usual_pace():
    def seconds(rows_per_s, pace=1.0):
        teacher = Attempt(Candidate("bert_small", 3), 0, pace, score=0.9, rows_per_s=rows_per_s)
        return Costs(context(), [teacher]).guess(Candidate("piece_cnn", 6, teacher=teacher.candidate.name, copies=10))

    assert seconds(1000) < seconds(100) == seconds(10) < seconds(10, pace=2.0)


def test_a_quick_student_does_not_shorten_its_teachers_work():
    teacher = Attempt(Candidate("frozen_encoder", 8), 0, 1.0, score=0.9, rows_per_s=100)
    costs = Costs(context(bf16=False), [teacher, Attempt(Candidate("piece_cnn", 6), 0, 0.1)])
    scoring = 5000 * 11 / 100
    student = Candidate("piece_cnn", 6, teacher=teacher.candidate.name, copies=10)
    assert scoring < costs.seconds(student) < 1.1 * scoring


def test_scoring_weighs_more_in_a_short_fine_tuning():
    short, long = (Costs(context(), []).beyond_steps(Candidate("bert_small", epochs)) for epochs in (1, 3))
    assert 1 < long < short == pytest.approx(1 + 3 * (long - 1))


def test_large_data_is_sampled_and_more_time_sees_more_of_it():
    large = context(500_000, tokens=200)
    short, _ = simulate(large, 60)
    longer, _ = simulate(large, 1800, earlier=short.standings.attempts)
    seen = [max(policy.costs.rows(each) for each in tried(policy)) for policy in (short, longer)]
    assert 1000 <= seen[0] < seen[1] / 4
    assert len({each.name for each in tried(longer)}) == len(tried(longer))


def test_other_languages_get_their_own_encoder_and_a_winning_baseline_is_tuned():
    def score(candidate):
        return 0.9 if candidate.recipe_name == "tfidf" else 0.7

    policy, _ = simulate(context(english=False), 900, score=score)
    encoders = [each.recipe_name for each in tried(policy) if each.recipe.role == "fine-tuned"]
    assert encoders[0] == "bert_multilingual"
    assert not any(each.teacher for each in tried(policy))
    assert sum(bool(each.tuned) for each in tried(policy) if each.recipe_name == "tfidf") >= 5


@pytest.mark.parametrize(("baseline", "small"), [(0.81, 0.80), (0.80, 0.81)])
def test_where_no_encoder_wins_a_small_model_learns_from_its_equal_of_another_kind(baseline, small):
    def score(candidate):
        alone = {"tfidf": baseline, "piece_cnn_multilingual": small}.get(candidate.recipe_name, 0.7)
        return alone + 0.015 * bool(candidate.teacher)

    best = simulate(context(english=False), 900, score=score)[0].standings.best.candidate
    assert str(best) == "piece_cnn_multilingual, taught by tfidf"


def test_both_shapes_of_student_are_taught_though_a_classic_model_is_a_little_ahead():
    def score(candidate):
        return USUAL[candidate.recipe.role] + 0.01 * (candidate.recipe_name == "textcnn")

    taught = {each.recipe_name for each in tried(simulate(context(), 600, score=score)[0]) if each.teacher}
    assert taught == {"piece_cnn", "piece_cnn_deep"}


def test_a_recipe_that_has_a_teacher_is_tuned_with_it_though_it_scored_a_little_better_alone():
    def score(candidate):
        return USUAL[candidate.recipe.role] + 0.01 * (candidate.recipe_name == "piece_cnn" and not candidate.teacher)

    own = [each for each in tried(simulate(context(), 1800, score=score)[0]) if each.recipe_name == "piece_cnn"]
    assert {bool(each.teacher) for each in own if each.tuned} == {True}


@pytest.mark.parametrize(
    ("options", "copies", "in_a_fold"), [({}, 30, 10), ({}, 5, 3), ({}, 1, 1), ({"teacher_copies": 30}, 30, 30)]
)
def test_the_folds_of_a_student_share_its_copies(options, copies, in_a_fold):
    few, student = context(1000, options=options), Candidate("piece_cnn", 6, teacher="t", copies=copies)
    given = [few.fit_options(student, part, "t")["teacher_copies"] for part in (*few.folds, "run")]
    assert given == [in_a_fold] * 3 + [copies]


def test_a_student_with_many_copies_has_less_dropout_unless_the_user_chose_it():
    def dropout(copies, **options):
        own = context(options=options, takes={"piece_cnn": list(options)})
        return own.fit_options(Candidate("piece_cnn", 6, teacher="t", copies=copies), "run", "t").get("model.dropout")

    assert (dropout(1), dropout(10), dropout(10, **{"model.dropout": 0.4})) == (None, 0.1, 0.4)


def test_text_that_only_looks_like_english_gets_the_other_encoder_too():
    def score(candidate):
        return {True: 0.6, None: 0.7, False: 0.8}[candidate.recipe.english]

    assert simulate(context(), 1200, score=score)[0].standings.best.candidate.recipe.english is False


def test_an_encoder_that_cannot_be_fetched_is_asked_for_once():
    def score(candidate):
        encoder = candidate.recipe.settings.get("model.encoder", MINILM)
        return usual(candidate) if candidate.recipe.english is None else f"{encoder} could not be loaded: offline"

    policy, _ = simulate(context(), 600, workers=1, score=score)
    errors = [attempt.error for attempt in policy.standings.attempts if attempt.error]
    assert len(errors) == len(set(errors)) > 0
    assert "could not be loaded" in policy.why_not(RECIPES["bert_small"])


def test_the_search_ends_once_the_fast_model_makes_no_mistakes():
    assert len(tried(simulate(context(), 3600, workers=1, score=lambda _: 1.0)[0])) == 1


def test_the_users_options_are_not_searched():
    options = {"model.lr": 0.01, "trainer.max_epochs": 2}
    own = context(options=options, takes={name: ["model.lr"] * (name != "tfidf") for name in RECIPES})
    trained = [each for each in tried(simulate(own, 3000)[0]) if each.recipe.role != "baseline"]
    assert any(each.tuned for each in trained)
    assert not any("model.lr" in each.tuned or each.epochs != 2 for each in trained)


def test_lower_is_better_for_a_loss_and_the_quickest_stands_in_for_fast():
    attempts = [Attempt(Candidate("tfidf", 1), 0, score=s, milliseconds=ms) for s, ms in [(0.3, 9), (0.5, 2), (0.6, 3)]]
    standings = Standings(attempts, "log_loss", 1.0)
    assert (standings.best, standings.fast, standings.front) == (attempts[0], attempts[1], attempts[:2])


@pytest.mark.slow
def test_every_task_has_each_role_and_every_recipe_and_search_space_is_valid():
    from lightning_text.experiments.auto.tuning import next_point

    for kind in TASK_KINDS:
        roles = set(USUAL) - ({"light"} if kind == "retrieval" else set())  # A search has no students.
        assert {recipe.role for recipe in RECIPES.values() if recipe.does(kind)} == roles
    for recipe in RECIPES.values():
        point = next_point(recipe.sweep, (), [], 0) if recipe.sweep else {}
        teacher, copies = ("runs/teacher", 10) if recipe.as_student else (None, 0)
        options = context().fit_options(Candidate(recipe.name, 2, copies=copies, tuned=point), "run", teacher)
        assert checked(RunConfig([recipe.config, options])).model.name == recipe.model.name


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


@pytest.mark.parametrize("name", ["piece_cnn", "frozen_encoder", "bert_small"])
def test_the_cost_of_reading_word_pieces_grows_with_the_whole_text(name):
    def seconds(tokens, options=None):
        takes = {name: list(options or ())}
        return Costs(context(tokens=tokens, options=options, takes=takes), []).guess(Candidate(name, 1))

    assert seconds(4000) == pytest.approx(2 * seconds(2000), rel=0.05)
    assert seconds(4000, {"model.long_texts": "cut"}) == seconds(2000, {"model.long_texts": "cut"})


def test_a_sample_of_long_rows_is_sized_by_its_tokens():
    policy, seconds = simulate(context(20_000, tokens=1300, held_out_rows=300), 1800)
    assert seconds <= 1.1 * 1800
    assert any(each.recipe.runs_encoder and each.rows < 1000 for each in tried(policy))
