from collections import Counter

import numpy as np
import pytest

from lightning_text.text.features import Feature, TextWithFeatures, codes_of, expand
from lightning_text.text.numbers import decimal_mark, read_number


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
