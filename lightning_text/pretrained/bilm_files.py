"""AllenAI's ELMo releases: an options.json and an HDF5 file of weights."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_text.errors import UserError
from lightning_text.pretrained.bilm import FILLER, BiLMSizes

_OPTIONAL = ("cell_clip", "projection_clip", "skip_connections", "activation", "highways")


def read_sizes(path: Path) -> BiLMSizes:
    try:
        options = json.loads(path.read_bytes())
        lstm, cnn = options["lstm"], options["char_cnn"]
        widths, counts = zip(*cnn["filters"], strict=True)
        sizes = BiLMSizes(
            hidden_size=lstm["dim"],
            projection_size=lstm["projection_dim"],
            layers=lstm["n_layers"],
            cell_clip=lstm.get("cell_clip"),
            projection_clip=lstm.get("proj_clip"),
            skip_connections=bool(lstm.get("use_skip_connections")),
            char_dim=cnn["embedding"]["dim"],
            filter_widths=widths,
            filter_counts=counts,
            highways=cnn.get("n_highway", 0),
            activation=cnn["activation"],
            max_characters=cnn["max_characters_per_token"],
        )
        _check(sizes)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is not an ELMo options file: {reason}. Download it again.") from error
    return sizes


def holds_weights(path: Path) -> bool:
    """Whether this HDF5 file is a biLM's weights and not, say, vectors that one wrote."""
    import h5py

    try:
        with h5py.File(path) as file:
            return "char_embed" in file
    except OSError as error:
        raise UserError(f"{path} cannot be read as HDF5: it is cut short or damaged. Download it again.") from error


def read_weights(path: Path, sizes: BiLMSizes) -> dict[str, Tensor]:
    """The state dict of a `BiLM`."""
    import h5py

    cells, width, total = sizes.hidden_size, sizes.projection_size, sum(sizes.filter_counts)
    with h5py.File(path) as file:

        def read(name: str, *shape: int) -> Tensor:
            found = getattr(file.get(name), "shape", "missing")
            if found != shape:
                raise UserError(
                    f"{path} does not fit the options file beside it: {name} should be {shape}, and is {found}. "
                    "Take both files from the same release."
                )
            return torch.from_numpy(np.asarray(file[name], dtype=np.float32))

        characters = read("char_embed", FILLER + 1, sizes.char_dim)
        state = {"tokens.characters.weight": torch.cat([torch.zeros(1, sizes.char_dim), characters])}
        for k, (span, count) in enumerate(zip(sizes.filter_widths, sizes.filter_counts)):
            filters = read(f"CNN/W_cnn_{k}", 1, span, sizes.char_dim, count)
            state[f"tokens.convolutions.{k}.weight"] = filters[0].permute(2, 1, 0)
            state[f"tokens.convolutions.{k}.bias"] = read(f"CNN/b_cnn_{k}", count)
        linears = [
            (f"highways.{k}.{part}", f"CNN_high_{k}", part, total)
            for k in range(sizes.highways)
            for part in ("carry", "transform")
        ]
        if total != width:
            linears.append(("projection", "CNN_proj", "proj", width))
        for ours, group, part, outputs in linears:
            state[f"tokens.{ours}.weight"] = read(f"{group}/W_{part}", total, outputs).T
            state[f"tokens.{ours}.bias"] = read(f"{group}/b_{part}", outputs)
        for layer in range(sizes.layers):
            both = [f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell" for direction in (0, 1)]
            state[f"layers.{layer}.weight"] = torch.stack([read(f"{at}/W_0", 2 * width, 4 * cells) for at in both])
            state[f"layers.{layer}.bias"] = torch.cat([read(f"{at}/B", 4 * cells) for at in both])
            state[f"layers.{layer}.projection"] = torch.stack([read(f"{at}/W_P_0", cells, width) for at in both])
    return state


def _check(sizes: BiLMSizes) -> None:
    required: dict[str, Any] = {name: value for name, value in asdict(sizes).items() if name not in _OPTIONAL}
    numbers = [number for value in required.values() for number in (value if isinstance(value, tuple) else [value])]
    if not all(isinstance(number, int) and number > 0 for number in [*numbers, sizes.highways + 1]):
        raise ValueError("its sizes must be positive whole numbers")
    if min(sizes.cell_clip or 0, sizes.projection_clip or 0) < 0 or sizes.activation not in ("relu", "tanh"):
        raise ValueError("its clips must be positive, and its activation relu or tanh")
    if sizes.max_characters < max(3, *sizes.filter_widths):
        raise ValueError("max_characters_per_token is too small for its filters")
