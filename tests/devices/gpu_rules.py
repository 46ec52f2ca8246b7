"""How CUDA and MPS differ from a CPU, read where possible from the tables that the installed torch was built from."""

import re
from functools import cache
from pathlib import Path

import torch
import torchgen
import yaml

_AUTOCAST_LISTS = {"LOWER_PRECISION_FP": "low", "FP32": "full", "FP32_SET_OPT_DTYPE": "full", "PROMOTE": "widest"}
# On CUDA these read a value back although torch does not tag them so.
_ALSO_WAIT = ("aten::masked_select", "aten::histc", "aten::_assert_scalar")
# Those that `torch.use_deterministic_algorithms` documents as raising on CUDA. Of NLLLoss only the 2-D form does.
_VARYING = re.compile(
    r"aten::_?((avg_pool3d|adaptive_avg_pool\dd|adaptive_max_pool2d|fractional_max_pool\dd|reflection_pad\dd|ctc_loss"
    r"|upsample_(linear|bilinear|bicubic|trilinear)\dd|grid_sampler_\dd)_backward"
    r"|max_unpool|nll_loss2d_forward|put_|histc|median.dim)"
)


def operator(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def autocast_policies():
    """The type in which CUDA's autocast runs each operator that it touches. The CPU's lists are different."""
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    return {
        f"{name}.{overload}".rstrip("."): policy
        for macro, policy in _AUTOCAST_LISTS.items()
        for name, overload in re.findall(
            r"_\((\w+)(?:, (\w+))?\)", re.search(rf"#define AT_FORALL_{macro}\(_\)((?:.*\\\n)+.*)", header)[1]
        )
    }


@cache
def _native_functions():
    text = (Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml").read_text()
    return {re.match(r"[\w.]+", entry)[0]: entry for entry in text.split("\n- func: ")[1:]}


@cache
def lacks_on_mps(name):
    """Whether the operator has neither a kernel for MPS nor one made of other operators."""
    name = name.removeprefix("aten::")
    entry = yaml.safe_load(f"- func: {_native_functions()[name]}")[0]
    backends = {key for keys in entry.get("dispatch", ()) for key in keys.split(", ")}
    if any(key == "MPS" or key.startswith("Composite") for key in backends):
        return False
    return lacks_on_mps(entry["structured_delegate"]) if "structured_delegate" in entry else True


def waits(name, args, kwargs):
    """Whether the host needs a value from the device before this call can return."""
    if name in ("aten::index.Tensor", "aten::_index_put_impl_"):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if name == "aten::repeat_interleave.Tensor":
        return kwargs.get("output_size") is None
    return _always_waits(name)


@cache
def _always_waits(name):
    tags = operator(name).tags
    return torch.Tag.dynamic_output_shape in tags or torch.Tag.data_dependent_output in tags or name in _ALSO_WAIT


def varies(name, args):
    """Whether CUDA has no form of this call that repeats its result."""
    if name.startswith("aten::cumsum"):
        return args[0].is_floating_point()
    if name == "aten::bincount":
        return len(args) > 1 and args[1] is not None  # With weights
    if name.startswith("aten::scatter_reduce"):
        return args[4] == "prod"
    if name == "aten::_embedding_bag_dense_backward":
        return args[7] == 2  # The maximum
    return bool(_VARYING.match(name))
