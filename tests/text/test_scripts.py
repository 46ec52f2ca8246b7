import sys
import unicodedata

import numpy as np
import pytest

from lightning_text.errors import UserError
from lightning_text.inference.display import spaces_before
from lightning_text.text.indexer import Indexer
from lightning_text.text.scripts import fold_case
from lightning_text.text.tokenizer import NEWEST_VERSION, Tokenizer
from lightning_text.text.vocabulary import Vocabulary

CASINGS = [
    ("iyi", "İYİ"),
    ("sıkıcı", "SIKICI"),
    ("ışık", "Işık"),
    ("straße", "STRASSE"),
    ("groß", "GROẞ"),
    ("οδός", "ΟΔΟΣ"),
    ("μάιος", "ΜΑΪΟΣ"),
    ("ᾠδή", "ΩΙΔΗ"),
    ("ki\u0307\u0300tas", "KÌTAS"),
    ("երևան", "ԵՐԵՎԱՆ"),
    ("ﬁn", "FIN"),
    ("ǆep", "ǅep"),
]


def tokens(text, version=2):
    return [token for sentence in Tokenizer(version=version)(text)[0] for token in sentence]


def vocabulary(spellings, lowercase=True, version=2):
    uses = np.arange(len(spellings), 0, -1)
    return Vocabulary.count(spellings, uses, lowercase=lowercase, min_count=1, max_size=None, version=version)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("อาหารแย่มาก", "อา หา ร แย่ มา ก"),
        ("ซื้อiPhone15ราคา3.5", "ซื้ อ iPhone15 รา คา 3.5"),
        ("ສະບາຍດີ", "ສະ ບາ ຍ ດີ"),
        ("ខ្មែរល្អ", "ខ្មែ រ ល្អ"),
        ("မြန်မာ", "မြ န် မာ"),
        ("བོད་སྐད།", "བོད སྐད །"),
        ("ジュースが好き", "ジュ ー ス が 好 き"),
        ("ﾃﾞｰﾀ", "ﾃﾞ ｰ ﾀ"),
        ("ꦗꦮ", "ꦗ ꦮ"),
        ("ꆈꌠ", "ꆈ ꌠ"),
        ("ሰላም፡ዓለም", "ሰላም ዓለም"),
        ("very\u200bgood", "very good"),
        ("한국어 हिन्दी don't", "한국어 हिन्दी do n't"),
    ],
)
def test_scripts_without_spaces_are_divided(text, expected):
    assert tokens(text) == expected.split()
    indexer = Indexer(Tokenizer(version=2))
    forms = indexer([text]).forms
    assert [indexer.spellings[form] for form in forms] == expected.split()


def test_zero_width_spaces_change_no_thai_token():
    assert tokens("ร้าน\u200bอาหาร\u200bแย่") == tokens("ร้านอาหารแย่")


def test_version_1_reads_as_it_did():
    assert tokens("อาหาร\u200bแย่ ジュース", version=1) == ["อาหารแย่", "ジュース"]
    assert vocabulary(["sıkıcı"], version=1).ids(["SIKICI", "Sıkıcı"]).tolist() == [0, 1]


KEYBOARDS = [
    ("❤", "❤\ufe0f"),
    ("☺", "☺\ufe0e"),
    ("👍", "👍🏽"),
    ("🤷\u200d♀", "🤷🏿\u200d♀\ufe0f"),
    ("1\u20e3", "1\ufe0f\u20e3"),
    ("葛", "葛\U000e0100"),
]


@pytest.mark.parametrize(("plain", "variant"), KEYBOARDS)
def test_skin_tones_and_variation_selectors_count_only_before_version_3(plain, variant):
    assert tokens(f"so{variant} good", 3) == tokens(f"so{plain} good", 3) == tokens(f"so{plain} good", 2)
    assert Tokenizer("char", version=3)(variant) == Tokenizer("char", version=3)(plain)
    assert ["".join(tokens(variant, version)) for version in (1, 2)] == [variant, variant]
    assert spaces_before([plain, "!", "so"], f"{variant}! so") == [False, False, True]


def test_an_unknown_version_is_refused():
    with pytest.raises(UserError, match="upgrade"):
        Tokenizer(version=NEWEST_VERSION + 1)


def test_every_letter_folds_like_its_other_cases():
    letters = [chr(point) for point in range(sys.maxunicode + 1) if chr(point).isalpha()]
    for letter in (letter for letter in letters if letter.lower() != letter.upper()):
        cases = (letter, letter.lower(), letter.upper(), letter.title())
        assert len({fold_case(unicodedata.normalize("NFC", case), 2) for case in cases}) == 1, letter


def test_accents_that_capitals_keep_still_count():
    words = ["schon", "schön", "cote", "côte", "мои", "мой", "zle", "żle"]
    assert [fold_case(word.upper(), 2) for word in words] == words


@pytest.mark.parametrize(("lower", "upper"), CASINGS)
def test_a_word_is_known_in_either_case(lower, upper):
    for trained, seen in ((lower, upper), (upper, lower)):
        lexicon = vocabulary([trained]).lexicon([trained, seen])
        assert lexicon.ids.tolist() == [1, 1]
        assert lexicon.keys[0] == lexicon.keys[1]
    assert vocabulary([lower], lowercase=False).ids([upper]).tolist() == [1]


def test_casings_share_a_row_under_the_commonest_spelling():
    counted = vocabulary(["sıkıcı", "SIKICI"])
    assert (counted.words, counted.counts.tolist()) == (["", "sıkıcı"], [0, 3])
    extended = vocabulary(["SIKICI", "yeni"]).after(counted)
    assert (extended.words, extended.counts.tolist()) == (["", "sıkıcı", "yeni"], [0, 2, 1])


def test_explanations_space_tokens_as_they_were_written():
    assert spaces_before(tokens("แย่มาก ok"), "แย่มาก ok") == [False, False, False, True]
    assert spaces_before(tokens("བོད་སྐད"), "བོད་སྐད") == [False, True]
    assert spaces_before(["แย่", "มา"], "another text") == [False, False]
