"""YAML, which may have any of the shapes of JSON. It is read whole, and every value stays text: `no` is not false."""

from typing import Any

from lightning_text.errors import UserError, require_installed
from lightning_text.readers.jsonfiles import tables_of_values
from lightning_text.readers.origin import Origin
from lightning_text.readers.table import MAX_DEPTH, MAX_RECORD_CHARS, Request, Table, too_long
from lightning_text.safe_text import printable


def yaml_tables(origin: Origin, request: Request) -> list[Table]:
    require_installed("yaml", f"{origin.where} is YAML, and reading it")
    import yaml

    lines, size = [], 0
    for line in origin.lines():
        lines.append("\n" if line.startswith("```") else line)  # Left by copying from Markdown
        if (size := size + len(line)) > MAX_RECORD_CHARS:
            raise too_long(origin.where, "YAML file", MAX_RECORD_CHARS)
    text, loader, depth = "".join(lines), getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):  # Aliases can stand for any amount of text.
                raise UserError(
                    f"{_place(origin, event.start_mark)}: YAML aliases, and nesting deeper than "
                    f"{MAX_DEPTH} levels, are not read. Write the rows out in full."
                )
        documents = [document for document in yaml.load_all(text, loader) if document]
    except (yaml.YAMLError, UnicodeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        raise UserError(f"{_place(origin, mark)}: not valid YAML ({printable(problem)}). Correct it.") from error
    values = (value for document in documents for value in (document if isinstance(document, list) else [document]))
    return tables_of_values(origin, enumerate(values, 1), request, "record")


def _place(origin: Origin, mark: Any) -> str:
    return f"{origin.where}, line {mark.line + 1}" if mark else origin.where
