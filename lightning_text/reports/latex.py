"""Tables for LaTeX, with booktabs. Any text compiles, and is typeset as the characters that it holds."""

import math
import re
import unicodedata
from collections.abc import Sequence

from lightning_text.safe_text import printable

Row = tuple[str, Sequence[str]]

_SPECIAL = {
    **{character: rf"\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\ they would be its options.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\UseTextSymbol{T1}{\textquotedbl}",  # The default font encoding lacks it.
}
_LIGATURE = re.compile(r"([-,])(?=\1)")  # -- would be a dash, and ,, a quotation mark.
_UNICODE_MACRO = r"""% A character that the font lacks is shown as its code point.
% With a package for other scripts, such as xeCJK, put \newcommand{\ltunicode}[2]{#2} in your preamble.
\ifdefined\Umathcode
  \providecommand{\ltunicode}[2]{\iffontchar\font"#1 #2\else{[U+#1]}\allowbreak\fi}
\else
  \providecommand{\ltunicode}[2]{\ifcsname u8:\detokenize{#2}\endcsname
    {\fontencoding{T1}\selectfont#2}\else{[U+#1]}\allowbreak\fi}
\fi"""
_LONGEST_UNWRAPPED, _LINES_PER_PAGE = 22, 36


def escaped(text: object) -> str:
    def character(each: str) -> str:
        return _SPECIAL.get(each, each) if each.isascii() else rf"\protect\ltunicode{{{ord(each):04X}}}{{{each}}}"

    return _LIGATURE.sub(r"\1{}", "".join(map(character, unicodedata.normalize("NFC", printable(text)))))


def width(text: str) -> int:
    """About how many letters wide it can be. Beyond the Latin script, a character may be shown as its code point."""
    return sum(1 if character <= "\u024f" else len("[U+0000]") for character in text)


def table(key: str, title: str, caption: str, header: Sequence[str], rows: Sequence[Row]) -> str:
    """A float with the label `tab:<key>`, or several if it is longer than a page.

    Each row is a name, as plain text, and its cells. All else is LaTeX already. `title` is for the list of tables.
    """
    wraps = any(width(name) > _LONGEST_UNWRAPPED for name, _ in rows)
    columns = (r"p{0.28\linewidth}" if wraps else "l") + "r" * (len(header) - 1)
    start = r"\raggedright " if wraps else ""
    floats = []
    for number, page in enumerate(_pages(rows), 1):
        body = [" & ".join([start + escaped(name), *cells]) for name, cells in page]
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption[{title}]{{{'Continued. ' if number > 1 else ''}{caption}}}",
            rf"\label{{tab:{key}{f':{number}' if number > 1 else ''}}}",
            r"\smallskip",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *(line + r" \\" for line in body),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    return "\n\n".join(floats)


def _pages(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows in groups that fit a page. LaTeX does not break a float, and would cut off its end."""
    pages: list[list[Row]] = []
    room = 0
    for row in rows:
        lines = math.ceil(width(row[0]) / _LONGEST_UNWRAPPED) or 1
        if lines > room:
            pages.append([])
            room = _LINES_PER_PAGE
        pages[-1].append(row)
        room -= lines
    return pages


def file_of(tables: Sequence[str]) -> str:
    r"""The text of a file to \input."""
    preface = [r"% \input this file, or copy a table from it. It needs \usepackage{booktabs}."]
    if any(r"\ltunicode" in each for each in tables):
        preface.append(_UNICODE_MACRO)
    return "\n\n".join([*preface, *tables]) + "\n"
