"""Parsers for benchmarks kept as an archive of documents. Nothing is unpacked to disk."""

import html
import json
import re
from collections.abc import Iterator
from pathlib import Path

from lightning_text.data.catalogue.cleaning import Row
from lightning_text.data.catalogue.line_parsers import decode, lines
from lightning_text.readers.archives import members


def _documents(path: Path, pattern: str) -> Iterator[tuple[str, str]]:
    """For each member whose path ends in `pattern`: what its one group matched, and its text."""
    wanted = re.compile(rf"(?:^|/){pattern}$")
    with path.open("rb") as file:
        for name, member in members(file).items():
            if match := wanted.search(name):
                yield match[1], decode(member.open().read())


def imdb(paths: list[Path], split: str) -> Iterator[Row]:
    """The official archive, or JSON Lines with `text` and `label`."""
    if ".jsonl" in paths[0].suffixes:
        return (Row(row["text"], row["label"]) for row in map(json.loads, lines(paths[0])))
    return (Row(text, label) for label, text in _documents(paths[0], rf"{split}/(neg|pos)/\d+_\d+\.txt"))


def newsgroups(paths: list[Path], split: str) -> Iterator[Row]:
    """The subject and body. The other headers can name the group, or an author who posts to only one."""
    for group, message in _documents(paths[0], rf"20news-bydate-{split}/([^/]+)/\d+"):
        headers, _, body = message.partition("\n\n")
        subject = re.search(r"^Subject: *(.*(?:\n[ \t].*)*)", headers, re.MULTILINE)
        yield Row(f"{' '.join(subject[1].split()) if subject else ''}\n\n{body.strip()}".strip(), group)


def bbc(paths: list[Path], split: str) -> Iterator[Row]:
    articles = _documents(paths[0], r"bbc/([a-z]+)/\d+\.txt")
    return (Row(text.replace("\r\n", "\n").strip(), topic) for topic, text in articles)


def wisesight(paths: list[Path], split: str) -> Iterator[Row]:
    for _, content in _documents(paths[0], rf"data/({'valid' if split == 'val' else split})\.jsonl"):
        rows = map(json.loads, filter(None, content.split("\n")))
        yield from (Row(row["texts"], row["category"]) for row in rows)


def _element(name: str, sgml: str) -> str:
    match = re.search(rf"<{name}\b[^>]*>(.*?)</{name}>", sgml, re.DOTALL)
    return match[1] if match else ""


def reuters(paths: list[Path], split: str, topics: tuple[str, ...]) -> Iterator[Row]:
    """The ModApte documents that have one of `topics`. Some are only a title, some only unstructured text."""
    for _, sgml in sorted(_documents(paths[0], r"reut2-(\d+)\.sgm")):
        for attributes, story in re.findall(r"<REUTERS ([^>]*)>(.*?)</REUTERS>", sgml, re.DOTALL):
            if 'TOPICS="YES"' not in attributes or f'LEWISSPLIT="{split.upper()}"' not in attributes:
                continue
            if labels := [t for t in re.findall(r"<D>(.*?)</D>", _element("TOPICS", story)) if t in topics]:
                text = f"{_element('TITLE', story).strip()}\n\n{_element('BODY', story)}".strip()
                # An indented line starts a paragraph; other line breaks only wrap.
                paragraphs = re.split(r"\n(?=\s)", html.unescape(text or _element("TEXT", story)))
                yield Row("\n".join(filter(None, (" ".join(part.split()) for part in paragraphs))), labels)
