"""Weights in the form that a kernel reads, kept from call to call while a predictor's weights stay the same."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from torch import Tensor

Form = TypeVar("Form")
Store = dict[tuple[int, ...], tuple[Any, ...]]
_store: ContextVar[Store | None] = ContextVar("prepared_weights", default=None)


@contextmanager
def keeping(store: Store) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def prepared(weights: Sequence[Tensor], make: Callable[[], Form]) -> Form:
    """`make()`, which depends on these weights alone. For one short text it costs more than the rest of the layer."""
    if (store := _store.get()) is None or not all(weight.is_leaf and not weight.is_inference() for weight in weights):
        return make()
    key, state = tuple(map(id, weights)), [(weight._version, weight.data_ptr()) for weight in weights]
    if key not in store or store[key][0] != state:
        store[key] = state, make(), weights  # Holding the weights keeps their ids from being reused.
    return store[key][1]
