"""Nested records as columns. A field is named by its path, such as `meta.topic`, which may lead through lists."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from lightning_text.readers import names
from lightning_text.readers.names import key
from lightning_text.readers.table import MAX_COLUMNS, Request, Table, cell_text

FieldPath = tuple[str, ...]
# Lists with an entry from each annotator, and the fields that say whose it is and whether it was withdrawn.
_ANNOTATIONS = ("annotations", "completions", "responses")
_ANNOTATOR = ("completed_by", "annotator", "user", "user_id")
_WITHDRAWN = ("was_cancelled", "cancelled", "skipped")
_NOT_TRUE_LABELS = {"prediction", "predictions", "suggestion", "suggestions", "drafts", "options"}


def add_nested_columns(table: Table, request: Request) -> None:
    """Give a table the nested fields that were asked for, and the fields of the object that holds its text."""
    paths, present = _paths(table), set(map(key, table.names))
    if not paths:
        return
    wanted = {key(name) for name in [*request.asked, *request.hints.values()]} - present
    add_columns(table, {name: path for name, path in paths.items() if key(name) in wanted})
    text = request.options.get("text", request.hints.get("text"))
    found = text is not None and (names.position(text) is not None or key(text) in map(key, table.names))
    if found or ("text" not in request.options and any(names.kind(name) == "text" for name in table.names)):
        return
    _, row = table.sample[0]
    beside = [path for path in paths.values() if len(path) == 2 and isinstance(row.get(path[0]), dict)]
    holders = {outer for outer, name in beside if names.kind(name) == "text" or key(name) == key(text)}
    if len(holders) == 1:
        table.payload = [name for outer, name in beside if outer in holders and name not in table.names]
        add_columns(table, {name: (*holders, name) for name in table.payload})


def label_fields(table: Table, annotated: bool) -> dict[str, FieldPath]:
    """The nested fields that have a label's usual name. With `annotated`, only those that annotators filled in."""
    usual = {name for tier in (*names.LABEL, names.CHOSEN) for name in tier}
    found = {
        name: path
        for name, path in _paths(table).items()
        if key(path[-1]) in usual and _NOT_TRUE_LABELS.isdisjoint(path) and (path[0] in _ANNOTATIONS or not annotated)
    }
    return {name: path for name, path in found.items() if name.rpartition(".")[0] not in found}


def add_columns(table: Table, paths: Mapping[str, FieldPath]) -> None:
    def widened(row: dict[str, Any]) -> dict[str, Any]:
        return row | {name: _reach(row, path) for name, path in paths.items()}

    if paths:
        table.sample = [(line, widened(row)) for line, row in table.sample]
        table.rows = ((line, widened(row)) for line, row in table.rows)
        table.names, table.added = [*table.names, *paths], [*table.added, *paths]


def _paths(table: Table) -> dict[str, FieldPath]:
    """The nested fields in the sample, by name."""

    def within(value: Any, path: FieldPath) -> Iterator[FieldPath]:
        for item in value if isinstance(value, list) else [value]:
            # The label of a span is not the label of the text.
            if isinstance(item, dict) and not ("start" in item or "start_offset" in item):
                for name, inner in item.items():
                    yield (*path, name)
                    yield from within(inner, (*path, name))

    found: dict[str, FieldPath] = {}
    for _, row in table.sample:
        for name, cell in row.items():
            if isinstance(cell, dict | list) and name not in table.added and len(found) < MAX_COLUMNS:
                found |= {".".join(map(str, path)): path for path in within(cell, (name,))}
    return found


def _reach(value: Any, path: FieldPath) -> Any:
    """The value at the end of a path, or None. Through a list, it is all the values found, or the only one."""
    if not path:
        return value
    if isinstance(value, list):
        return _gathered([_reach(item, path) for item in value])
    if not isinstance(value, dict):
        return None
    inner = value.get(path[0])
    if path[0] in _ANNOTATIONS and path[1:] and isinstance(inner, list):
        return _majority([item for item in inner if isinstance(item, dict)], path[1:])
    return _reach(inner, path[1:])


def _gathered(values: list[Any]) -> Any:
    found = [item for value in values for item in (value if isinstance(value, list) else [value]) if item is not None]
    return found[0] if len(found) == 1 else found or None


def _majority(annotations: list[dict[str, Any]], path: FieldPath) -> Any:
    """The answer that most annotators gave. A tie gives none."""
    by_annotator = defaultdict(list)
    for index, annotation in enumerate(annotations):
        if not any(annotation.get(name) for name in _WITHDRAWN) and (value := _reach(annotation, path)) is not None:
            # An entry that holds a list of results is a whole answer. Entries with one label each add up to one.
            whole = isinstance(annotation.get(path[0]), list)
            who = index if whole else next((str(annotation[name]) for name in _ANNOTATOR if name in annotation), None)
            by_annotator[who].append(value)
    answers = [_gathered(values) for values in by_annotator.values()]
    spelt = [frozenset(map(cell_text, each if isinstance(each, list) else [each])) for each in answers]
    votes = Counter(spelt).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    return answers[spelt.index(votes[0][0])]
