"""Constructor options: their type, and refusing senseless ones by name before they fail somewhere deep."""

import math
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin, get_type_hints

from lightning_text.errors import UserError

Owner = TypeVar("Owner", covariant=True)


class Options(dict[str, Any], Generic[Owner]):
    """An object's constructor arguments, by attribute or key. `mypy_plugin` gives each its declared type."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


def check_options(cls: type, options: Mapping[str, Any], group: str, zero: Collection[str] = ()) -> None:
    """Choices must be listed, whole numbers positive (unless named in `zero`), and other numbers not negative."""
    for name, value in options.items():
        hint = _hints(cls).get(name)
        if need := _fault(name, value, hint, least=0 if name in zero else 1):
            raise UserError(f"--{group}.{name} must be {need}, not {value!r}.")


def _fault(name: str, value: Any, hint: Any, least: int) -> str | None:
    kinds = (hint, *get_args(hint))
    if get_origin(hint) is Literal:
        return None if value in get_args(hint) else "one of " + ", ".join(map(str, get_args(hint)))
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    if words and isinstance(value, str) and str not in kinds:
        return None if value in words else ("a number or " if {int, float} & {*kinds} else "one of ") + ", ".join(words)
    if isinstance(value, list | tuple):
        faults = (_fault(name, item, int if isinstance(item, int) else float, least) for item in value)
        sizes = list[int] in kinds or tuple[int, ...] in kinds
        return ("a non-empty list of positive numbers" if not value or any(faults) else None) if sizes else None
    if isinstance(value, bool) or not isinstance(value, int | float) or str in kinds:
        return None
    if float not in kinds:
        return f"at least {least}" if int in kinds and value < least else None
    if name.endswith(("dropout", "fraction", "smoothing")):
        return None if 0 <= value < 1 else "at least 0 and below 1"
    return None if 0 <= value < math.inf else "a finite number, 0 or more"


@cache
def _hints(cls: type) -> dict[str, Any]:
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if "__init__" in vars(base) and base.__module__.startswith("lightning_text."):
            hints |= get_type_hints(vars(base)["__init__"])
    return hints
