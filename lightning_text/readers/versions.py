"""How earlier releases read users' files. A stored run, study or suite keeps its version, and so its rows.

The numbers are those of `--data.tokenizer_version`. A rule needs an entry only if it changes a file that used to read.
"""

import re
from typing import Literal

Rule = Literal[
    "fractions are scores",
    "codes and amounts",  # 01.10 is a class, and many whole amounts are scores.
    "one number format",  # It is learnt from all rows and stored, not taken from the first rows of each file.
    "structured labels",  # Maps written in a cell, vectors of two or of true and false, and a#b
    "verdicts",  # Rejected suggestions are not labels.
    "numbered splits",
    "withheld labels",
    "lists of examples",  # And YAML
    "any code page",  # Not cp1252 for all that `looks_western`
    "splits by content",  # Not by a shuffle of the rows
    "imbalance",  # A rare class decides the metric and the threshold.
]


def applies(rule: Rule, version: int) -> bool:
    return version >= (2 if rule == "fractions are scores" else 3)


def looks_western(data: bytes | bytearray) -> bool:
    """Whether the bytes beyond ASCII come a few at a time, as accents and curly quotes do."""
    runs = re.findall(rb"[\x80-\xff]+", data)
    usual = (run for run in runs if re.fullmatch(rb".|[\x80-\xa0\xab\xbb\xc0-\xff]{2,3}|[\xa1\xbf].", run))
    return sum(map(len, usual)) >= 0.7 * sum(map(len, runs))
