"""Storing a graph's weights as 8-bit integers, each row with a scale of its own."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lightning_text.inference.export.graphs import tidy

_FEWEST_VALUES = 1024
_INTEGER_PRODUCT = 2**16  # A matrix of this many values is also multiplied in integers.
_BLOCK = 128  # There, this many inputs share a scale.


def quantize(graph: Any) -> Any:
    """Tables are expanded row by row as they are read, and other weights when the bundle is loaded."""
    floats = (TensorProto.FLOAT, TensorProto.FLOAT16)
    large = (found for found in graph.initializer if len(found.dims) > 1 and np.prod(found.dims) >= _FEWEST_VALUES)
    weights = {found.name: numpy_helper.to_array(found) for found in large if found.data_type in floats}
    # A mask's infinities have no scale.
    weights = {name: array for name, array in weights.items() if np.isfinite(array).all()}
    constants = {found.name: found for found in graph.initializer if found.name not in weights}
    nodes: list[Any] = []

    def constant(name: str, array: np.ndarray) -> str:
        constants[name] = numpy_helper.from_array(array, name)
        return name

    def add(operator: str, *inputs: str, output: str = "", **settings: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output or f"q{len(nodes)}"], **settings))
        return nodes[-1].output[0]

    def expand(integers: str, scales: str, like: np.ndarray, output: str) -> None:
        values = add("Mul", *(add("Cast", name, to=TensorProto.FLOAT) for name in (integers, scales)))
        add("Cast", values, output=output, to=helper.np_dtype_to_tensor_dtype(like.dtype))

    by_row = {}
    for name, array in weights.items():
        integers, scales = _rounded(array)
        by_row[name] = len(scales) > 1
        expand(constant(f"{name}_integers", integers), constant(f"{name}_scales", scales), array, name)
    for node in graph.node:
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        first, second, bias = [*node.input, "", "", ""][:3]
        if node.op_type == "Gather" and first in weights and not settings.get("axis"):
            picked = add("Gather", f"{first}_scales", second) if by_row[first] else f"{first}_scales"
            expand(add("Gather", f"{first}_integers", second), picked, weights[first], node.output[0])
        elif _is_large_product(node, settings, weights):
            matrix = weights[second] if settings.get("transB") else weights[second].T  # [outputs, inputs]
            blocks = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % _BLOCK))).reshape(len(matrix), -1, _BLOCK)
            scales = np.maximum(np.abs(blocks).max(2), 1e-30) / 127
            unsigned = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
            stored = constant(f"{node.output[0]}_blocks", unsigned), constant(f"{node.output[0]}_scales", scales)
            # This operator scales each row of its input by itself, so a text's result does not depend on its batch.
            sizes = {"N": len(matrix), "K": matrix.shape[1], "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
            product = add("MatMulNBits", first, *stored, domain="com.microsoft", **sizes)
            add(*(("Add", product, bias) if bias else ("Identity", product)), output=node.output[0])
        else:
            nodes.append(node)
    return tidy(helper.make_graph(nodes, "model", graph.input, graph.output, constants.values()))


def _is_large_product(node: Any, settings: dict[str, Any], weights: dict[str, np.ndarray]) -> bool:
    if node.op_type not in ("MatMul", "Gemm") or (matrix := weights.get(node.input[1])) is None:
        return False
    plain = settings.get("alpha", 1) == settings.get("beta", 1) == 1 and not settings.get("transA")
    return plain and matrix.ndim == 2 and matrix.size >= _INTEGER_PRODUCT


def _rounded(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and the scales that they are multiples of: one for each row, or one in all if rows are very short."""
    axes = (array.ndim - 1,) if array.shape[-1] >= 32 else tuple(range(int(array[0].size >= 8), array.ndim))
    array = array.astype(np.float32)
    exact = np.abs(array).max(axes, keepdims=True) / 127
    scales = np.maximum(exact, 2**-24).astype(np.float16)
    return np.rint(array / scales).clip(-127, 127).astype(np.int8), scales
