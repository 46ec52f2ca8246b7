from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lightning_text.text.features import Feature, TextWithFeatures, codes_of, expand, unknown_values
from lightning_text.text.numbers import decimal_mark, learnt_mark, read_number


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("1234.5", None, 1234.5),
        ("1,234.50", None, 1234.5),
        ("1.234,50 €", None, 1234.5),
        ("1 234,5", None, 1234.5),
        ("-$12", None, -12),
        ("\u22123", None, -3),
        ("12.5%", None, 0.125),
        ("1E+03", None, 1000),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("1,234", None, None),
        ("inf", None, None),
        ("2024-01-02", None, None),
    ],
)
def test_numbers_as_tables_spell_them(cell, mark, number):
    assert read_number(cell, mark) == number


def test_a_column_shows_its_decimal_mark():
    assert [decimal_mark(cells) for cells in (["1,234", "2,5"], ["1,234", "2.5"], ["1,234", "7"])] == [",", ".", None]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["45.000", "12,5"], ","),
        (["12.500 €", "800 €"], ","),
        (["12,500", "800"], "."),
        (["$1,234"], "."),
        (["12.345", "800"], ""),
        (["12.500", "1800"], ""),
        (["100,200", "300"], ""),
        (["7", "n/a"], ""),
    ],
)
def test_the_mark_that_training_learns(cells, mark):
    assert learnt_mark(cells) == mark


def fitted(*cells):
    return replace(Feature.fit("column", Counter(cells * 2)), decimal_mark="")


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (("01010", "02020"), "2020"),
        (("false", "true"), "1"),
        (("no", "yes"), "true"),
        (("0", "1"), "true"),
        (("01.10", "06.20"), "6.2"),
    ],
)
def test_a_value_matches_as_another_program_writes_it(trained, given):
    feature = fitted(*trained)
    assert feature.code(given) == feature.code(trained[1]) != feature.code(trained[0])


def test_an_unclear_match_stays_unknown_and_so_does_any_for_a_stored_model():
    assert np.isnan(fitted("01", "001").code("1"))
    assert np.isnan(Feature.fit("postcode", {"01010": 2}).code("1010"))


def test_a_column_that_is_mostly_unknown_is_reported():
    feature = fitted("north", "south")
    assert "4 of the 6 values of 'column'" in unknown_values(feature, {"N": 4, "south": 2, "": 9}, "new.csv")
    assert unknown_values(feature, {"N": 3, "south": 3}, "new.csv") is None


def test_a_category_is_one_hot_less_its_share_and_an_unseen_one_is_an_average_row():
    feature = Feature.fit(
        "queue", Counter(["Billing"] * 3 + ["ｂｉｌｌｉｎｇ", "app", "App.", "", "", "once", "twice"])
    )
    assert (feature.categories, feature.means) == (["billing", "", "app"], [0.4, 0.2, 0.2])
    rows = [TextWithFeatures.of("x", [cell]) for cell in ("BILLING", "", "once", "never seen")]
    expected = [[0.6, -0.2, -0.2], [-0.4, 0.8, -0.2], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(expand(codes_of(rows, [feature]), [feature]), expected, atol=1e-7)


def test_a_number_is_ramps_between_training_values_and_a_flag_if_it_is_missing():
    feature = Feature.fit("days", Counter(["0", "10", "10", "30", "n/a"]))
    assert (feature.knots, feature.means) == ([0, 10, 30], [0.75, 0.25, 0])
    rows = [TextWithFeatures.of("x", [cell]) for cell in ("5", "20", "1e30", "")] + ["a plain string"]
    expected = [[-0.25, -0.25, 0], [0.25, 0.25, 0], [0.25, 0.75, 0], [0, 0, 1], [0, 0, 1]]
    np.testing.assert_allclose(expand(codes_of(rows, [feature]), [feature]), expected)
    with pytest.raises(ValueError, match="not a number"):
        feature.code("soon")


def test_many_numbers_get_knots_at_their_quantiles_and_codes_stay_categories():
    assert Feature.fit("amount", Counter(map(str, range(1, 161)))).knots == [1, *range(10, 161, 10)]
    assert Feature.fit("postcode", {"01234": 2, "54321": 2}).categories == ["01234", "54321"]
    assert Feature.fit("customer", {"7": 2, "9": 3}, categorical=True).categories == ["9", "7"]
