"""What people call their columns and splits."""

import re
import unicodedata


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Tiers, best first. Two columns in the best tier that is present are ambiguous.
TEXT = (
    _words("text"),
    _words(
        "texts sentence sentences review reviewtext reviewbody document doc content body message comment commenttext "
        "tweet tweettext fulltext utterance article post phrase feedback sms texta 文本 内容 评论 句子"
    ),
    _words("question questiontext query description abstract input"),
    _words("title headline summary subject 标题"),
)
LABEL = (
    _words("label labels"),
    _words(
        "goldlabel category categories class classes classlabel classname target sentiment polarity intent emotion "
        "isduplicate iscorrect correct relevant relevance entailmentjudgment 标签 类别 分类"
    ),
    _words("topic topics tag tags labelname labeltext labelid coarselabel quality y"),
    _words("rating stars"),
)
# Taken for the label only where no other column could be it.
SCORE = _words("score similarity similarityscore relatedness relatednessscore goldscore")
CHOSEN = _words("cats choice choices")  # Likewise: annotation tools' names for what was chosen
# Headers that settle whether numbers are classes or amounts, by their last word.
CLASS_WORDS = _words("category categories class classes code codes id intent topic topics tag tags")
AMOUNT_WORDS = (*SCORE, *_words("amount price cost salary income revenue age count total duration days hours minutes"))
BOOKKEEPING = _words("annotator annotationid completedby")  # Not labels, even if they are all 0 or 1
PLURAL_LABELS = _words("labels categories classes topics tags")
PAIRS = tuple(
    (first, second)
    for first, second in map(
        str.split,
        (
            "premise hypothesis",
            "sentence1 sentence2",
            "sentencea sentenceb",
            "sent1 sent2",
            "s1 s2",
            "text1 text2",
            "texta textb",
            "question1 question2",
            "q1 q2",
            "1string 2string",
            "text textpair",
            "text pair",
        ),
    )
)
_SIDES = ({"a", "b"}, {"1", "2"}, {"left", "right"})
QUESTION = _words("question questiontext qtext query 问题")
ANSWER = _words("answer answertext atext candidate sentence passage response 答案")
QUESTION_ID = (_words("questionid qid queryid"), _words("group groupid"))
SPLIT = _words("split set subset partition")

_KINDS = {
    **dict.fromkeys(("id", "idx", "index", *QUESTION_ID[0]), "id"),
    **{name: "label" for tier in LABEL for name in tier},
    **dict.fromkeys((*ANSWER, *(second for _, second in PAIRS)), "pair"),
    **{name: "text" for tier in (*TEXT, QUESTION, [first for first, _ in PAIRS]) for name in tier},
}
_SPLITS = {
    **dict.fromkeys(_words("train training"), "train"),
    **dict.fromkeys(_words("val dev valid validation development trial"), "val"),
    **dict.fromkeys(_words("test testing"), "test"),
}
SPLIT_ORDER = tuple(dict.fromkeys(_SPLITS.values()))
SPLIT_NUMBERS = dict(zip("012", SPLIT_ORDER))
VERDICTS = _words("accept reject ignore")


def key(name: object) -> str:
    """A header without case, spaces, punctuation, or the ' (2)' that marks a repeat."""
    text = unicodedata.normalize("NFKC", str(name)[:200]).casefold()
    return re.sub(r" \(\d+\)$|[\W_]", "", text) or text.strip()


def words_in(name: str) -> list[str]:
    """Of a header such as `sale_price`, `ProductCode` or `offer2`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", name)]


def last_word(name: str) -> str:
    return next((word for word in reversed(words_in(name)) if word.isalpha()), "")


def are_twins(first: str, second: str) -> bool:
    """Whether two headers differ only in a mark of their side, as `product_a` and `product_b` do."""
    ones, others = set(words_in(first)), set(words_in(second))
    return bool(ones & others) and ones ^ others in _SIDES


def kind(name: object) -> str | None:
    """Whether a header is a usual name for a "text", "pair", "label" or "id" column."""
    return _KINDS.get(key(name))


def position(column: str | int) -> int | None:
    """A command line cannot tell 0 from "0"."""
    return int(column) if re.fullmatch(r"-?[0-9]{1,9}", str(column)) else None


def split_named(name: str) -> str | None:
    return _SPLITS.get(key(name))


def split_within(name: str) -> str | None:
    """The one split that a name such as `reviews_dev.csv` mentions."""
    found = {_SPLITS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts file2 before file10."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
