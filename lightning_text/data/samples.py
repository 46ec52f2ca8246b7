"""Small synthetic datasets, generated from a seed, so that every config runs with no download.

Each label depends on negation and word order, among distractors, and a few labels are wrong on purpose:
a bag of words loses, and nothing scores 100%.
"""

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

ROWS = {"train": 2000, "val": 300, "test": 500}
NOISE = 0.04
CANDIDATES = 5

OPINIONS = (
    ("awful", "bad", "dull", "poor", "terrible", "weak"),
    ("excellent", "fine", "good", "great", "lovely", "superb"),
)
WORKS = ("film", "book", "play", "show", "album", "meal", "story", "ending")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
TOPICS = {
    "food": ("dinner", "pasta", "soup", "cake"),
    "music": ("concert", "opera", "jazz", "choir"),
    "sport": ("tennis", "football", "hockey", "golf"),
    "travel": ("cruise", "flight", "safari", "voyage"),
}
VERBS = ("enjoyed", "booked", "wanted", "tried")
THINGS = ("box", "jar", "bag", "bottle", "basket", "pot", "tank", "case", "bucket", "tin")
PLACES = ("kitchen", "garden", "hall", "shed", "cellar", "office", "attic", "yard")
STATES = ("open", "closed", "full", "empty", "wet", "dry", "clean", "dirty")  # State i ^ 1 is the opposite of i.


class Example(NamedTuple):
    """One row, with the lower-case words that decide its label and those put there to mislead."""

    text: str
    label: Any  # An index into the sample's labels, a tuple of them, or a score.
    evidence: tuple[str, ...]
    distractors: tuple[str, ...]
    pair: str | None = None
    group: str | None = None
    noisy: bool = False  # The label was then made wrong.


def _sentence(rng: Random) -> list[Example]:
    label, negated = rng.randrange(2), rng.random() < 0.35
    opinion = rng.choice(OPINIONS[label ^ negated])
    decoy = rng.choice([word for word in rng.choice(OPINIONS) if word != opinion])
    clauses = [
        f"the {rng.choice(WORKS)} was {'not ' * negated}{opinion}",
        f"we expected {decoy} things",
        f"it did {'not ' * (rng.random() < 0.35)}rain on {rng.choice(DAYS)}",
    ]
    rng.shuffle(clauses)
    text = "{}, {} and {}.".format(*clauses)
    return [Example(text[0].upper() + text[1:], label, (opinion, "not") if negated else (opinion,), (decoy,))]


def _diary(rng: Random, topics: list[int], label: Any) -> list[Example]:
    """A diary entry is about what the writers did, not what they passed over or never did."""
    words = list(TOPICS.values())
    evidence = [rng.choice(words[topic]) for topic in topics]
    others = [word for topic, some in enumerate(words) if topic not in topics for word in some]
    decoys = rng.sample(others, rng.randint(1, 3))
    unused, sentences = list(decoys), []
    for word in evidence:
        compared = unused and rng.random() < 0.35
        sentences.append(f"We chose {word} over {unused.pop()}." if compared else f"We {rng.choice(VERBS)} the {word}.")
    sentences += [f"We never {rng.choice(VERBS)} the {word}." for word in unused]
    for _ in range(rng.randint(3, 7) - len(sentences)):
        fillers = (
            f"It rained on {rng.choice(DAYS)}.",
            f"We {'never ' * rng.randrange(2)}left the {rng.choice(PLACES)}.",
        )
        sentences.append(rng.choice(fillers))
    rng.shuffle(sentences)
    return [Example(" ".join(sentences), label, tuple(evidence), tuple(decoys))]


def _document(rng: Random) -> list[Example]:
    topic = rng.randrange(len(TOPICS))
    return _diary(rng, [topic], topic)


def _multilabel(rng: Random) -> list[Example]:
    topics = sorted(rng.sample(range(len(TOPICS)), rng.choice((1, 1, 2, 2, 3))))
    return _diary(rng, topics, tuple(topics))


def _statement(rng: Random, thing: str, state: int, plain: float) -> Example:
    """Say that `thing` is in `state`: plainly, by denying the opposite, or by contrast with the past."""
    word, opposite = STATES[state], STATES[state ^ 1]
    if rng.random() < plain:
        return Example(f"The {thing} is {word}.", None, (word,), ())
    if rng.random() < 0.5:
        return Example(f"The {thing} is not {opposite}.", None, ("not", opposite), ())
    contrast = rng.choice((f"was {opposite} but is {word}", f"is {word} but was {opposite}"))
    return Example(f"The {thing} {contrast}.", None, (word,), (opposite,))


def _join(first: Example, second: Example, label: int) -> Example:
    evidence = tuple(dict.fromkeys(first.evidence + second.evidence))
    distractors = tuple(word for word in dict.fromkeys(first.distractors + second.distractors) if word not in evidence)
    return Example(first.text, label, evidence, distractors, second.text)


def _unrelated(rng: Random, state: int) -> int:
    return rng.choice([other for other in range(len(STATES)) if other // 2 != state // 2])


def _pair(rng: Random, relation: int, label: int) -> list[Example]:
    """`relation` is 0 for the same state, 1 for an unrelated one and 2 for the opposite."""
    thing, state = rng.choice(THINGS), rng.randrange(len(STATES))
    first = _statement(rng, f"{thing} in the {rng.choice(PLACES)}", state, plain=0.5)
    second = _statement(rng, thing, (state, _unrelated(rng, state), state ^ 1)[relation], plain=0.8)
    return [_join(first, second, label)]


def _nli(rng: Random) -> list[Example]:
    relation = rng.randrange(3)
    return _pair(rng, relation, relation)


def _paraphrase(rng: Random) -> list[Example]:
    relation = rng.choice((0, 0, 1, 2))
    return _pair(rng, relation, int(relation == 0))


def _qa(rng: Random) -> list[Example]:
    state, place = rng.randrange(len(STATES)), rng.choice(PLACES)
    question = Example(f"What is {STATES[state]} in the {place} this {rng.choice(DAYS)}?", None, (STATES[state],), ())
    states = [state, state ^ 1] + [_unrelated(rng, state) for _ in range(CANDIDATES - 2)]
    rng.shuffle(states)
    return [
        _join(question, _statement(rng, f"{thing} in the {place}", other, plain=0.5), int(other == state))
        for thing, other in zip(rng.sample(THINGS, CANDIDATES), states)
    ]


def _similarity(rng: Random) -> list[Example]:
    """The score is the share of four facts on which two lists agree, from 0 to 5."""
    things, states, kept = rng.sample(THINGS, 8), rng.sample(range(len(STATES)), 4), rng.randint(0, 4)
    facts = list(zip(things, states))
    others = [rng.choice(((thing, state ^ 1), (other, state))) for (thing, state), other in zip(facts, things[4:])]
    lists = [facts, rng.sample(facts[:kept] + others[kept:], 4)]
    first, second = (" ".join(f"The {thing} is {STATES[state]}." for thing, state in each) for each in lists)
    return [Example(first, 1.25 * kept, tuple(things[:4]), (), second)]


class Sample(NamedTuple):
    task: str
    labels: tuple[str, ...]
    make: Callable[[Random], list[Example]]  # One row, or one question's candidates.
    multilabel: bool = False
    scores_pairs: bool = False


SAMPLES = {
    "sample_sentences": Sample("classification", ("negative", "positive"), _sentence),
    "sample_documents": Sample("classification", tuple(TOPICS), _document),
    "sample_multilabel": Sample("classification", tuple(TOPICS), _multilabel, multilabel=True),
    "sample_nli": Sample("nli", ("entailment", "neutral", "contradiction"), _nli),
    "sample_paraphrase": Sample("nli", ("different", "paraphrase"), _paraphrase),
    "sample_qa": Sample("qa", ("0", "1"), _qa),
    "sample_similarity": Sample("regression", (), _similarity, scores_pairs=True),
}


def _mislabel(rng: Random, sample: Sample, rows: list[Example]) -> list[Example]:
    labels = [row.label for row in rows]
    if sample.task == "qa":
        wrong = labels[1:] + labels[:1]
    elif sample.task == "regression":
        wrong = [1.25 * rng.randint(0, 4)]
    elif sample.multilabel:
        wrong = [tuple(sorted((topic + 1) % len(sample.labels) for topic in labels[0]))]
    else:
        wrong = [(labels[0] + rng.randrange(1, len(sample.labels))) % len(sample.labels)]
    return [row._replace(label=label, noisy=label != row.label) for row, label in zip(rows, wrong)]


def examples(name: str) -> dict[str, list[Example]]:
    """A sample's rows by split, in the order they are loaded. No row, or QA candidate list, occurs twice."""
    sample, rng = SAMPLES[name], Random(name)
    seen: set[tuple[tuple[str, str | None], ...]] = set()
    splits: dict[str, list[Example]] = {split: [] for split in ROWS}
    # Round-robin, so that no split is left with only the rarer phrasings.
    while unfilled := [split for split, rows in splits.items() if len(rows) < ROWS[split]]:
        split = min(unfilled, key=lambda split: len(splits[split]) / ROWS[split])
        rows = sample.make(rng)
        if (texts := tuple((row.text, row.pair) for row in rows)) in seen:
            continue
        seen.add(texts)
        if rng.random() < NOISE:
            rows = _mislabel(rng, sample, rows)
        splits[split] += [row._replace(group=f"q{len(seen)}") if sample.task == "qa" else row for row in rows]
    return splits
