import pytest

from lightning_text.text.disturbances import DISTURBANCES, disturbed

TEXT = " ".join(f"Word{number}" for number in range(2000))


@pytest.mark.parametrize("kind", DISTURBANCES)
def test_the_rate_is_the_share_of_words_changed(kind):
    noisy = disturbed(TEXT, kind, 0.2)
    changed = [a != b for a, b in zip(TEXT.split(" "), noisy.split(" "), strict=True)]
    assert sum(changed) / len(changed) == pytest.approx(0.2, abs=0.03)
    assert noisy == disturbed(TEXT, kind, 0.2) and (noisy.lower() == TEXT.lower()) == (kind == "case")


@pytest.mark.parametrize("text", ["", "?!", "a", "don't", "สวัสดี", "好 \udc80"])
def test_no_text_loses_all_its_words(text):
    assert disturbed(text, "dropped_words", 1) == text
    assert bool(disturbed(text, "typos", 1).strip()) == bool(text)


def test_a_script_without_spaces_loses_single_characters():
    assert 10 < len(disturbed("这个电影非常好看" * 5, "dropped_words", 0.3)) < 40
