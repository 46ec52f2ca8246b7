import pytest

from lightning_text.safe_text import printable, spreadsheet_cell


def test_control_characters_are_spelled_out_and_writing_is_kept():
    assert printable("a\x1b[0m\n\x9b\u202e\ud800") == r"a\x1b[0m\n\x9b\u202e\ud800"
    assert printable("好\u3000é 👩\u200d🔬 [b]") == "好\u3000é 👩\u200d🔬 [b]"


@pytest.mark.parametrize("cell", ["=1", "+A1", "-1+1", "@SUM(1)", "\tx", "\rx", " \n=1", "＝1", "-1\n=2"])
def test_formulas_get_an_apostrophe(cell):
    assert spreadsheet_cell(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-1", "+0.5", "-1e-3", "a=b", "", -3, None])
def test_other_cells_are_kept(cell):
    assert spreadsheet_cell(cell) == cell
