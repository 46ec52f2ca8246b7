"""Lets ordinary torch layers take ragged values where that is safe, and says what to call where it is not."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from lightning_text.errors import UserError

# By name, since torch, torch.nn.functional and Tensor each have their own copy of many.
_ITEMWISE = """
    linear bilinear matmul embedding layer_norm rms_norm abs neg exp log log1p sqrt square pow clamp sin cos
    add sub rsub mul div maximum minimum where relu relu_ relu6 leaky_relu elu selu celu gelu silu mish softplus
    softsign tanh sigmoid log_sigmoid hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink _threshold prelu
""".split()  # noqa: SIM905
_RANDOM = ("dropout", "alpha_dropout")
_ALONG_FEATURES = ("cat", "concat", "concatenate", "softmax", "log_softmax", "normalize", "glu")  # With dim=-1 only
_ADVICE = (
    "For a layer that reads sequences, `x.padded()` gives a tensor [texts, longest, features], `x.layout.mask` and "
    "`x.layout.lengths` say which of its tokens are real, and `x.layout.unpad(output)` is ragged again. "
    "`x.values` is a tensor [tokens, features] of all tokens, and `x.like(output)` is ragged again. "
    "`x.mean()` and `x.max()` give a vector for each text."
)


class NotATensor(UserError, AttributeError):
    """Also an AttributeError, so that `hasattr` goes on working."""


def refuse_axes(method: str, *axes: Any, **named: Any) -> None:
    if axes or named:
        raise UserError(f"On ragged texts `{method}()` takes no axis: it runs over each text's tokens. {_ADVICE}")


def _operator(function: Callable[..., Any], swapped: bool = False) -> Callable[..., Any]:
    return lambda *operands: Itemwise.__torch_function__(function, (), operands[:: -1 if swapped else 1])


class Itemwise:
    """The base of `Ragged`."""

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = function.__name__, kwargs or {}
        ragged: list[Any] = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Itemwise)]
        dim = kwargs.get("dim", next((arg for arg in args[1:] if isinstance(arg, int)), None))
        if name in _ALONG_FEATURES and dim != -1:
            raise UserError(f"On ragged texts `{name}` works only along the features, with dim=-1. {_ADVICE}")
        if name not in (*_ITEMWISE, *_RANDOM, *_ALONG_FEATURES):
            raise UserError(f"`{name}` needs a tensor, and these texts are ragged: each has its own length. {_ADVICE}")
        first = ragged[0]
        if not all(other.layout.same_rows(first.layout) for other in ragged[1:]):
            raise UserError(f"`{name}` was given ragged texts of different lengths. {_ADVICE}")
        others = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if name not in ("linear", "bilinear", "embedding", "layer_norm", "rms_norm", "matmul") and any(
            other.dim() > 1 for other in others
        ):
            raise UserError(
                f"`{name}` cannot tell how a matrix lines up with ragged texts. Wrap one with a row per token in "
                "`x.like(matrix)`, and one with a row per text in `x.like(x.spread(matrix))`."
            )

        def apply(values: Callable[[Any], Tensor]) -> Tensor:
            plain, named = tree_map(lambda leaf: values(leaf) if isinstance(leaf, Itemwise) else leaf, (args, kwargs))
            return function(*plain, **named)

        if len(ragged) == 1 and name not in _RANDOM:  # Then it can run once for each distinct word.
            return first.map(lambda rows: apply(lambda _: rows))
        return first.like(apply(lambda leaf: leaf.values))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            return object.__getattribute__(self, name)
        if name in (*_ITEMWISE, *_ALONG_FEATURES) and name != "where":
            return lambda *args, **kwargs: self.__torch_function__(getattr(Tensor, name), (), (self, *args), kwargs)
        raise NotATensor(f"`.{name}` needs a tensor, and these texts are ragged: each has its own length. {_ADVICE}")

    def __getitem__(self, index: Any) -> Any:
        raise UserError(f"Indexing needs a tensor, and these texts are ragged: each has its own length. {_ADVICE}")

    __add__ = __radd__ = _operator(torch.add)
    __mul__ = __rmul__ = _operator(torch.mul)
    __sub__, __rsub__ = _operator(torch.sub), _operator(torch.rsub)
    __truediv__, __rtruediv__ = _operator(torch.div), _operator(torch.div, swapped=True)
    __matmul__, __neg__, __pow__ = _operator(torch.matmul), _operator(torch.neg), _operator(torch.pow)
