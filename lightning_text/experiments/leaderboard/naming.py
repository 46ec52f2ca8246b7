"""Names for things that would otherwise share one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any


def distinguish(names: Sequence[str], settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Where a name is repeated, add the first settings that tell its bearers apart: `textcnn (variant=static)`."""
    bearers = defaultdict(list)
    for index, name in enumerate(names):
        bearers[name].append(index)
    distinct = list(names)
    for name, indices in bearers.items():
        marks: list[tuple[str, ...]] = [() for _ in indices]
        keys = dict.fromkeys(key for index in indices for key in settings[index])
        for key in sorted(keys, key=lambda key: not key.startswith("model.")):
            longer = [(*mark, _mark(key, settings[index].get(key))) for mark, index in zip(marks, indices)]
            if len(set(longer)) > len(set(marks)):
                marks = longer
        for index, mark in zip(indices, marks):
            distinct[index] = f"{name} ({', '.join(filter(None, mark))})" if any(mark) else name
    for index, name in enumerate(distinct):  # In case the settings differ only in ways that do not print
        copies = 1
        while distinct[index] in distinct[:index]:
            copies += 1
            distinct[index] = f"{name} #{copies}"
    return distinct


def _mark(key: str, value: Any) -> str:
    key = key.rpartition(".")[2]
    return "" if value is None else key if value is True else f"{key}={str(value).lower() if value is False else value}"
