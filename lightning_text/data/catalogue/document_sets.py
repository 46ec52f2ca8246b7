"""Benchmarks that label whole documents."""

from typing import Any

from lightning_text.data.catalogue import label_names
from lightning_text.data.catalogue.entry import NO_LICENCE, SENTIMENT, Entry, Hub, by_split, numbered
from lightning_text.data.download import File


def _archive(url: str, splits: tuple[str, ...] = ("train", "test")) -> dict[str, tuple[File, ...]]:
    return dict.fromkeys(splits, (File(url.rsplit("/", 1)[-1], url),))


def _zhang(name: str, labels: tuple[str, ...], train: int, test: int, archive: str = "", **facts: Any) -> Entry:
    """The sets of Zhang, Zhao and LeCun share one format, with classes numbered from 1."""
    common: dict[str, Any] = {
        "files": by_split("train.csv", None, "test.csv", archive=f"https://s3.amazonaws.com/fast-ai-nlp/{archive}"),
        "steps": ("escaped_breaks",),
        "credit": "Zhang, Zhao and LeCun 2015",
    }
    rows, codes = {"train": train, "test": test}, numbered(len(labels), first=1)
    return Entry(name, "classification", labels, rows, parser="line_parsers.zhang_csv", codes=codes, **common | facts)


_IMDB = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"

ENTRIES = [
    Entry(
        name="imdb",
        task="classification",
        labels=SENTIMENT,
        codes=("neg", "pos"),
        rows={"train": 25000, "test": 25000},
        files={split: (File("aclImdb_v1.tar.gz", _IMDB, also=(f"{split}.jsonl",)),) for split in ("train", "test")},
        parser="archive_parsers.imdb",
        steps=("html_breaks", "shuffled"),
        hub=Hub("stanfordnlp/imdb"),
        credit="Maas et al. 2011",
        licence=NO_LICENCE,
    ),
    Entry(
        name="20newsgroups",
        task="classification",
        labels=tuple(label_names.NEWSGROUPS),
        label_words=tuple(label_names.NEWSGROUPS.values()),
        rows={"train": 11314, "test": 7532},
        files=_archive("http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz"),
        parser="archive_parsers.newsgroups",
        steps=("shuffled",),
        protocol="by-date splits, subject and body only",
        credit="Lang 1995; split by Jason Rennie",
        licence=NO_LICENCE,
    ),
    Entry(
        name="bbc",
        task="classification",
        labels=("business", "entertainment", "politics", "sport", "tech"),
        rows={"train": 2127},
        files=_archive("http://mlg.ucd.ie/files/datasets/bbc-fulltext.zip", ("train",)),
        parser="archive_parsers.bbc",
        steps=("distinct", "shuffled"),
        protocol="no official split, 98 repeats removed from 2,225 articles",
        credit="Greene and Cunningham 2006",
        licence="all rights in the articles remain with the BBC",
    ),
    _zhang(
        "ag_news",
        ("World", "Sports", "Business", "Sci/Tech"),
        120000,
        7600,
        label_words=("world", "sports", "business", "science and technology"),
        files=by_split(
            "train.csv",
            None,
            "test.csv",
            url="https://raw.githubusercontent.com/mhjabreel/CharCnn_Keras/master/data/ag_news_csv/",
            checksums=(None, None, "521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699"),
        ),
        steps=("news_markup",),
        hub=Hub("fancyzhx/ag_news"),
        credit="Zhang, Zhao and LeCun 2015; corpus by Antonio Gulli",
        licence="research and other non-commercial use",
    ),
    _zhang(
        "yelp_polarity",
        SENTIMENT,
        560000,
        38000,
        "yelp_review_polarity_csv.tgz",
        hub=Hub("fancyzhx/yelp_polarity"),
        licence="Yelp's dataset terms",
    ),
    _zhang(
        "yelp_full",
        ("1 star", "2 stars", "3 stars", "4 stars", "5 stars"),
        650000,
        50000,
        "yelp_review_full_csv.tgz",
        label_words=("terrible", "bad", "okay", "good", "great"),
        hub=Hub("Yelp/yelp_review_full"),
        licence="Yelp's dataset terms",
    ),
    _zhang(
        "dbpedia",
        label_names.DBPEDIA,
        560000,
        70000,
        "dbpedia_csv.tgz",
        steps=("escaped_breaks", "shuffled"),
        hub=Hub("fancyzhx/dbpedia_14", text=("title", "content")),
        licence="CC BY-SA 3.0",
    ),
    _zhang(
        "yahoo_answers",
        label_names.YAHOO,
        1400000,
        60000,
        "yahoo_answers_csv.tgz",
        steps=("escaped_breaks", "html_breaks"),
        hub=Hub(
            "community-datasets/yahoo_answers_topics",
            text=("question_title", "question_content", "best_answer"),
            label="topic",
        ),
        licence="Yahoo Webscope terms: non-commercial research",
    ),
    Entry(
        name="reuters_r90",
        task="classification",
        multilabel=True,
        labels=label_names.REUTERS,
        label_words=tuple(label_names.REUTERS_WORDS.get(t, t.replace("-", " ")) for t in label_names.REUTERS),
        rows={"train": 7770, "test": 3019},
        files=_archive("https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz"),
        parser="archive_parsers.reuters",
        options={"topics": label_names.REUTERS},
        shared_folder="reuters21578",
        protocol="ModApte splits, the 90 topics found in both",
        credit="Reuters-21578, Distribution 1.0, David D. Lewis",
        licence="research only; copyright Reuters Ltd",
    ),
]
