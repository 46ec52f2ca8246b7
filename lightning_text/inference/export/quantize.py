"""Storing a graph's weights as 8-bit integers, each row with a scale of its own."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lightning_text.inference.export.graphs import tidy

_FEWEST_VALUES, _TINY = 1024, np.float32(1e-20)
_INTEGER_PRODUCT = 2**16  # A matrix of this many values is also multiplied in integers.
_LARGEST_FACTOR = 63  # Of such a matrix. With larger ones, sums overflow on x86 processors that lack VNNI.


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

    def multiply(inputs: str, matrix: np.ndarray, name: str) -> str:
        """Each row of the inputs gets a scale of its own, so that a text's result does not depend on its batch."""
        scales = np.maximum(np.abs(matrix).max(0), _TINY) / _LARGEST_FACTOR
        stored = constant(f"{name}_integers", np.rint(matrix / scales).astype(np.int8))
        step, zero = constant("step", np.array(1 / 127, np.float32)), constant("zero", np.array(128, np.uint8))
        largest = add("Max", add("ReduceMax", add("Abs", inputs), axes=[-1]), constant("tiny", np.array(_TINY)))
        rounded = add("QuantizeLinear", add("Div", inputs, largest), step, zero)
        factors = rounded, stored, step, constant(f"{name}_scales", scales), zero
        return add("Mul", add("MatMulIntegerToFloat", *factors, domain="com.microsoft"), largest)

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
            product = multiply(first, weights[second].T if settings.get("transB") else weights[second], node.output[0])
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
