"""What a Hugging Face encoder needs changed to train here. A trial step finds that out, whatever the architecture."""

from functools import partial
from traceback import walk_tb
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lightning_text.layers.embedding import Table


class Fitting(NamedTuple):
    tables: list[str]  # Word tables, of which a step updates only the rows it used
    unused: list[str]  # Weights that plain text never reaches, which would stop DDP
    float32: list[str]  # Classes of the layers that fail in mixed precision


def find_fitting(encoder: Any, tokenizer: Any) -> Fitting:
    """Try the encoder on two texts. It is left changed, so it should be one made for this."""
    inputs = tokenizer(["a " * 6, "a"], padding=True, padding_side="right", return_tensors="pt")
    output = encoder.eval()(**inputs)  # In training mode, some skip layers at random.
    read = (output.get(key) for key in ("last_hidden_state", "pooler_output"))
    torch.autograd.backward([values.sum() for values in read if values is not None])
    unused = [name for name, weight in encoder.named_parameters() if weight.grad is None]
    float32: list[str] = []
    while failed := _fails_in_bfloat16(encoder, inputs, float32):
        float32.append(failed)
        apply_fitting(encoder, Fitting([], [], [failed]))
    try:
        words = encoder.get_input_embeddings()
    except NotImplementedError:  # It has no one table, as when it hashes characters.
        words = None
    tables = {name for name, module in encoder.named_modules() if module is words and type(module) is nn.Embedding}
    return Fitting(sorted(tables.union(named_tables(encoder))), unused, float32)


def named_tables(encoder: Any) -> list[str]:
    modules = ((name, module) for name, module in encoder.named_modules() if type(module) is nn.Embedding)
    return [name for name, _ in modules if name.rpartition(".")[2] == "word_embeddings"]


def apply_fitting(encoder: Any, fitting: Fitting) -> None:
    """The keys of the state dict stay as they were."""
    for name in fitting.tables:
        words = encoder.get_submodule(name)
        encoder.set_submodule(name, Table.from_pretrained(words.weight, freeze=False, padding_idx=words.padding_idx))
    for module_name, module in encoder.named_modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if f"{module_name}.{name}".removeprefix(".") in fitting.unused:
                delattr(module, name)
                module.register_buffer(name, weight.detach())  # Unlike a frozen weight, it cannot be unfrozen.
        if type(module).__name__ in fitting.float32:
            module.forward = partial(_without_autocast, module)


def _fails_in_bfloat16(encoder: Any, inputs: Any, known: list[str]) -> str | None:
    """The class of the innermost layer that raises, of those not yet known."""
    try:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            encoder(**inputs)
    except RuntimeError as error:
        callers = [frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__)]
        names = [type(caller).__name__ for caller in callers if isinstance(caller, nn.Module)]
        return next((name for name in reversed(names) if name not in known), None)
    return None


def _without_autocast(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    def widened(value: Any) -> Any:
        narrow = isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.float16)
        return value.float() if narrow else value

    device = next(value.device.type for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
    forward = partial(type(module).forward, module)
    if not torch.is_autocast_enabled(device):
        return forward(*args, **kwargs)
    with torch.autocast(device, enabled=False):
        return forward(*map(widened, args), **{name: widened(value) for name, value in kwargs.items()})
