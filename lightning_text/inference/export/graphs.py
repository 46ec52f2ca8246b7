"""Tidying ONNX graphs, and storing them with their weights in one shared file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from lightning_text.runtime.bundle_files import GRAPHS, WEIGHTS

OPSET, IR_VERSION = 17, 8
_SMALL, _ALIGNMENT = 1024, 64  # Bytes. A smaller constant stays in its graph, where it can be part of a shape.


def inner_nodes(node: Any) -> Iterator[Any]:
    """The node, and those of any graphs inside it."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from inner_nodes(inner)


def tidy(graph: Any) -> Any:
    """The same computation with each constant once, short names, and nothing that the output does not need."""
    constants, nodes = list(graph.initializer), []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            node.attribute[0].t.name = node.output[0]
            constants.append(node.attribute[0].t)
        else:
            nodes.append(node)
    distinct: dict[Any, Any] = {}
    names = {found.name: found.name for found in graph.input}
    for constant in constants:
        names[constant.name] = distinct.setdefault(_content(constant), f"c{len(distinct)}")
    output = graph.output[0].name
    for number, node in enumerate(nodes):
        for inner in inner_nodes(node):
            inner.input[:] = [names.get(name, name) for name in inner.input]
            inner.name = inner.doc_string = ""
        for place, name in enumerate(node.output):
            names[name] = node.input[0] if node.op_type == "Identity" else name and f"n{number}_{place}"
        node.output[:] = [names[name] for name in node.output]

    kept, needed = [helper.make_node("Identity", [names[output]], ["output"])], {names[output]}
    for node in reversed(nodes):
        if node.op_type != "Identity" and needed.intersection(filter(None, node.output)):
            kept.append(node)
            needed.update(name for inner in inner_nodes(node) for name in inner.input)
    used = {names[constant.name]: constant for constant in constants if names[constant.name] in needed}
    for name, constant in used.items():
        constant.name = name
    inputs = [found for found in graph.input if found.name in needed]
    outputs = [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, None)]
    return helper.make_graph(kept[::-1], "model", inputs, outputs, used.values())


def save_graphs(folder: Path, graphs: dict[str, Any]) -> None:
    """The weights go in one file that is mapped into memory, so only the rows of a table that are used take up any."""
    offsets: dict[Any, int] = {}
    with (folder / WEIGHTS).open("wb") as weights:
        for name, graph in graphs.items():
            opsets = [helper.make_opsetid("", OPSET)]
            opsets += [helper.make_opsetid(domain, 1) for domain in {node.domain for node in graph.node} - {""}]
            model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
            for constant in model.graph.initializer:
                if len(data := constant.raw_data) < _SMALL:
                    continue
                if (content := _content(constant)) not in offsets:
                    weights.write(bytes(-weights.tell() % _ALIGNMENT))
                    offsets[content] = weights.tell()
                    weights.write(data)
                onnx.external_data_helper.set_external_data(constant, WEIGHTS, offsets[content], len(data))
                constant.ClearField("raw_data")
            (folder / GRAPHS[name]).write_bytes(model.SerializeToString())


def _content(constant: Any) -> tuple[Any, ...]:
    return constant.data_type, tuple(constant.dims), hashlib.sha256(constant.raw_data).digest()
