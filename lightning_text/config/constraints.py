"""The values that a model's or a DataModule's options may take. pydantic checks them, going by their annotations."""

import operator
from collections.abc import Collection, Mapping
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from lightning_text.errors import UserError

Owner = TypeVar("Owner", covariant=True)


class Options(dict[str, Any], Generic[Owner]):
    """An object's constructor arguments, by attribute or key. `mypy_plugin` gives each its declared type."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class _Rule(NamedTuple):
    annotation: Any
    description: str


_POSITIVE = _Rule(PositiveInt, "a whole number, at least 1")
_COUNT = _Rule(NonNegativeInt, "a whole number, at least 0")
_AMOUNT = _Rule(Annotated[float, Field(ge=0, allow_inf_nan=False)], "a finite number, 0 or more")
_SHARE = _Rule(Annotated[float, Field(ge=0, lt=1)], "at least 0 and below 1")
_SIZES = _Rule(Annotated[list[PositiveInt], Field(min_length=1)], "a non-empty list of positive whole numbers")
_NUMBERS = _Rule(list[Any] | dict[Any, Any], "several numbers")


def check_options(cls: type, options: Mapping[str, Any], group: str, zero: Collection[str] = ()) -> None:
    """Choices must be listed, whole numbers positive (unless named in `zero`), and other numbers not negative."""
    for name, value in options.items():
        rules = _rules(name, _hints(cls).get(name), name in zero)
        if value is None or not rules:
            continue
        try:
            _adapter(rules).validate_python(value)
        except ValidationError:
            allowed = ", or ".join(rule.description for rule in rules)
            raise UserError(f"--{group}.{name} must be {allowed}, not {value!r}.") from None


@cache
def _rules(name: str, hint: Any, may_be_zero: bool) -> tuple[_Rule, ...]:
    """A rule for each type that an option may have. An option with any other type, such as str, is not checked."""
    rules = []
    for kind in get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]:
        if kind is int:
            rules.append(_COUNT if may_be_zero else _POSITIVE)
        elif kind is float:
            rules.append(_SHARE if name.endswith(("dropout", "fraction", "smoothing")) else _AMOUNT)
        elif kind in (list[int], tuple[int, ...]):
            rules.append(_SIZES)
        elif kind in (list[float], tuple[float, ...], dict[Any, float]):
            rules.append(_NUMBERS)  # What they may be depends on the option, so its model checks them.
        elif get_origin(kind) is Literal:
            choices = ", ".join(map(str, get_args(kind)))
            rules.append(_Rule(kind, f"one of {choices}" if len(get_args(kind)) > 1 else choices))
        elif kind is not type(None):
            return ()
    return tuple(dict.fromkeys(rules))


@cache
def _adapter(rules: tuple[_Rule, ...]) -> TypeAdapter[Any]:
    return TypeAdapter(reduce(operator.or_, (rule.annotation for rule in rules)))


@cache
def _hints(cls: type) -> dict[str, Any]:
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if "__init__" in vars(base) and base.__module__.startswith("lightning_text."):
            hints |= get_type_hints(vars(base)["__init__"])
    return hints
