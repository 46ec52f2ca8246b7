"""Argument parsing that the commands share."""

import argparse
from typing import Any, NoReturn

from lightning_text.errors import UserError


class CommandParser(argparse.ArgumentParser):
    """Reports a mistake as one message. Abbreviations are off, so that a later option cannot break a script."""

    def __init__(self, command: str, description: str, **settings: Any) -> None:
        super().__init__(prog=f"lt-run {command}", description=description, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. `{self.prog} --help` lists the options.")


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false", "yes", "no"):
        raise argparse.ArgumentTypeError(f"{text!r} is not true or false")
    return text.lower() in ("true", "yes")


def column(text: str) -> str | int:
    return int(text) if text.isascii() and text.isdigit() else text


def columns(text: str) -> str | int | tuple[str | int, ...]:
    """One column, or `[a,b]` as `fit` takes it."""
    from lightning_text.readers.columns import column_list

    found = column_list(text)
    return column(found) if isinstance(found, str) else tuple(map(column, found))


def fit_options(words: list[str], command: str) -> dict[str, str]:
    """`--key value` and `--key=value`, with the values left as they were typed."""
    options, words = {}, list(words)
    while words:
        flag, equals, value = words.pop(0).partition("=")
        if not flag.startswith("--"):
            raise UserError(f"'{flag}' is not an option. For your own data, write --data.dataset {flag}")
        if not equals and words and not words[0].startswith("--"):
            value = words.pop(0)
        elif not equals and flag != "--wandb":
            raise UserError(f"{flag} needs a value. `lt-run {command} --help` lists the options.")
        options[flag.removeprefix("--")] = value if equals else value or "true"
    return options
