"""The splits that are carved from a user's file never leak."""

import csv
import random
from collections import Counter
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_text.data.copies import bare
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.errors import UserError

FORMS = [str, str.upper, str.title, lambda text: f"{text}!", lambda text: "« " + text.replace(" ", ",\u00a0 ") + " »"]


def texts(count, seed=0):
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices("abcdeßıé", k=5)) for _ in range(3)) for _ in range(count)]


@pytest.fixture
def splits(tmp_path):
    """Write rows, and give each split's rows as numbers into them."""
    files = (tmp_path / f"rows{number}.csv" for number in range(99))

    def load(rows, header=("text", "label"), **options):
        with (path := next(files)).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        load.corpus = load_corpus(Source(str(path), **options))
        return {name: places["row"].to_pylist() for name, places in load.corpus.places.items()}

    return load


@pytest.mark.parametrize("options", [{}, {"split_seed": 3}, {"folds": 3, "fold": 1}, {"val_folds": 3, "fold": 2}])
def test_copies_share_a_split(splits, options):
    rows = [(form(text), "ab"[number % 2]) for number, text in enumerate(texts(200)) for form in FORMS]
    found = splits(rows, **options)
    assert sorted(row for numbers in found.values() for row in numbers) == list(range(1000))
    assert all(set(Counter(row // 5 for row in numbers).values()) == {5} for numbers in found.values())


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(categories=["Ll", "Lu", "Lo", "Nd"], max_codepoint=0x0E7F), min_size=1))
def test_case_spacing_and_punctuation_make_no_new_text(text):
    assert bare(f" {text.upper()}\u3000…!") == bare(text)


def test_the_hashes_never_change(splits):
    assert splits([(f"text {number}", "ab"[number % 2]) for number in range(40)])["test"] == [10, 39]
    assert bare(":)") != bare(":(")


def test_a_row_keeps_its_split_when_the_file_grows_and_is_reordered(splits):
    rows = [(text, "abc"[number % 3]) for number, text in enumerate(texts(1500))]
    more = random.Random(0).sample(rows, len(rows))
    before, after = splits(rows[:1000]), splits(more)
    for name, numbers in before.items():
        assert {rows[number] for number in numbers} <= {more[number] for number in after[name]}
    assert all(110 < len(after[name]) < 190 for name in ("val", "test"))


@pytest.mark.parametrize("seed", range(8))
def test_a_rare_label_reaches_every_split(splits, seed):
    found = splits([(text, "rare" if n < 12 else "usual") for n, text in enumerate(texts(200))], split_seed=seed)
    assert all(min(numbers) < 12 for numbers in found.values())


def test_a_pair_stays_with_itself_reversed(splits):
    pairs = list(zip(texts(100), texts(100, 1), "01" * 50))
    found = splits(pairs + [(b, a, label) for a, b, label in pairs], ("sentence1", "sentence2", "label"))
    assert all(set(Counter(row % 100 for row in numbers).values()) == {2} for numbers in found.values())


def test_a_question_with_two_ids_stays_in_one_split(splits):
    asked = [form(text) for text in texts(60) for form in FORMS[:2]]
    rows = [(n, text, f"answer {n} {right}", right) for n, text in enumerate(asked) for right in (0, 1)]
    found = splits(rows, ("question_id", "question", "answer", "label"))
    assert all(set(Counter(row // 4 for row in numbers).values()) == {4} for numbers in found.values())


def test_groups_stay_whole_and_a_text_that_they_share_is_not_scored(splits):
    rows = [(text if n % 4 else "Thanks!", "ab"[n % 2], f"user {n // 4}") for n, text in enumerate(texts(400))]
    found = splits(rows, ("text", "label", "user"), group_column="user")
    assert sum(len({row // 4 for row in numbers}) for numbers in found.values()) == 100
    assert all(row % 4 for row in found["val"] + found["test"])
    assert f"Left {len(found['test']) // 3} rows out of test" in " ".join(splits.corpus.notes)


def test_a_few_stock_texts_are_split_by_their_features(splits):
    rows = [("claim", "ab"[number % 2], number) for number in range(300)]
    assert 15 < len(splits(rows, ("text", "label", "amount"), feature_columns=("amount",))["test"]) < 45


DAYS = random.Random(0).sample(range(100), 100)
HEADER = ("text", "label", "when")


def dated(spell, days=DAYS):
    start = datetime(2023, 11, 20, 9, 30)
    return [(text, "ab"[day % 2], spell(start + timedelta(day))) for text, day in zip(texts(100), days)]


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda time, form=form: time.strftime(form)
            for form in ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%d.%m.%y %H:%M")
        ),
        *(lambda time, form=form: time.strftime(form) for form in ("%m/%d/%Y %I:%M %p", "%d %b %Y", "%Y%m%d")),
        lambda time: time.isoformat() + ("Z", "+02:00")[time.day % 2],
        lambda time: int(time.timestamp()),
        lambda time: time.strftime("%d %b %Y %H:%M ") + ("EST", "GMT", "+0200")[time.day % 3],
    ],
)
def test_the_latest_rows_are_test_and_those_before_them_val(splits, spell):
    found = splits(dated(spell), HEADER, time_column="when")
    days = {name: sorted(DAYS[row] for row in numbers) for name, numbers in found.items()}
    assert days == {"train": list(range(80)), "val": list(range(80, 90)), "test": list(range(90, 100))}
    assert splits.corpus.splits["train"].column_names == ["text", "label"]


def test_one_day_is_in_one_split_and_an_old_text_is_not_scored(splits):
    rows = dated(datetime.date, [number // 4 for number in range(100)])
    rows[-1] = (rows[0][0].upper(), *rows[-1][1:])
    found = splits(rows, HEADER, time_column="when")
    assert found["test"] == list(range(92, 99))
    assert found["val"][0] % 4 == 0


def test_dates_that_read_both_ways_need_their_format(splits):
    rows = [(text, "ab"[n % 2], f"{date(2024, 1 + n // 10, 1 + n % 10):%d/%m/%Y}") for n, text in enumerate(texts(100))]
    with pytest.raises(UserError, match=r"line 3: .*'02/01/2024'.*--data.time_format"):
        splits(rows, HEADER, time_column="when")
    assert splits(rows, HEADER, time_column="when", time_format="%d/%m/%Y")["test"] == list(range(90, 100))


@pytest.mark.parametrize(("cell", "fault"), [("", "empty"), ("soon", "not a date"), ("March 3", "not a date")])
def test_a_cell_that_is_no_date_is_named(splits, cell, fault):
    with pytest.raises(UserError, match=f"line 102: the time in 'when' is .*{fault}"):
        splits([*dated(datetime.date), ("last", "a", cell)], HEADER, time_column="when")


def test_toy_data_of_one_text_for_each_label_is_split_by_rows(splits):
    found = splits([("a fine film", "good"), ("a dull film", "bad")] * 50, HEADER[:2])
    assert [len(found[name]) for name in ("train", "val", "test")] == [80, 10, 10]


def test_months_with_a_dot_are_not_decimals(splits):
    rows = [(text, "ab"[n % 2], f"{1 + n % 10:02}.{2015 + n // 10}") for n, text in enumerate(texts(100))]
    assert splits(rows, HEADER, time_column="when")["test"] == list(range(90, 100))


def test_times_that_cannot_split_are_refused(splits):
    with pytest.raises(UserError, match="too few different times"):
        splits(dated(lambda time: "2024-01-01"), HEADER, time_column="when")
    with pytest.raises(UserError, match="cannot go with folds"):
        splits(dated(datetime.date), HEADER, time_column="when", folds=3)
