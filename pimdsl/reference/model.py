"""The user's ONNX file as the reference runs it: as it is, but for the cut that the flags ask for.

Its functions are inlined only for a cut inside one, or where a runtime would misread their opset.
Nothing here comes from `pimdsl.frontend`, or a mistake there would be made twice, and pass.
"""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import NDArray
from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, defs, helper

from pimdsl.errors import PimNote


class ReferenceModel:
    """`shapes` has those of the program's inputs, and those that `--input-shape` gives.

    `constants` are fed to the inputs that `--constant` fixes.
    """

    def __init__(
        self,
        path: Path,
        shapes: Mapping[str, Sequence[int]],
        inputs: Sequence[str],
        outputs: Sequence[str],
        constants: Mapping[str, NDArray[Any]],
    ):
        self.path, self._shapes, self._constants = path, shapes, constants
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        fits = all(map(self._fits, self.model.graph.input))
        misread = _misread_function(self.model)
        self.is_changed = bool(inputs or outputs or misread) or not fits
        self._symbols = self._symbols_in(self.model.graph.input)
        if not fits:
            self._forget_shapes()
        if misread:
            note = f"for the reference, onnx converts function {misread!r} to the model's opset"
            warnings.warn(note, PimNote, stacklevel=2)
            self.model = _inlined(self.model)
        if inputs or outputs:
            self._cut(inputs, outputs or self.outputs)

    @property
    def inputs(self) -> list[str]:
        constants = {tensor.name for tensor in self.model.graph.initializer}
        return [each.name for each in self.model.graph.input if each.name not in constants]

    @property
    def inputs_with_effect(self) -> list[str]:
        """Those of which more than the shape is read."""
        nodes = (node for node in self.model.graph.node if node.op_type not in ("Shape", "Size"))
        read = {name for node in nodes for name in _operands(node)}
        return [name for name in self.inputs if name in read]

    @property
    def tensors(self) -> set[str]:
        return _tensors_of(self.model)

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.model.graph.output))

    def feeds(self, sample: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """An input that the program does not take must have no effect, so it gets zeros."""
        inputs, feeds = self.inputs, dict[str, NDArray[Any]]()
        for each in self.model.graph.input:
            if each.name in self._constants:
                value = self._constants[each.name]
                values = np.broadcast_to(value, np.broadcast_shapes(self._shape(each), value.shape))
            elif each.name in inputs:
                values = sample[each.name] if each.name in sample else np.zeros(self._shape(each))
            else:
                continue
            dtype = helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
            feeds[each.name] = values.astype(dtype)
        return feeds

    def _shape(self, info: ValueInfoProto) -> Sequence[int]:
        sizes = self._shapes.get(info.name, _sizes(info))
        return [self._symbols.get(size, 1) if isinstance(size, str) else size for size in sizes]

    def _fits(self, info: ValueInfoProto) -> bool:
        pairs = zip(_sizes(info), self._shapes.get(info.name, ()), strict=False)
        return all(isinstance(stated, str) or stated == given for stated, given in pairs)

    def _symbols_in(self, infos: Iterable[ValueInfoProto]) -> dict[str, int]:
        return {
            stated: given
            for info in infos
            for stated, given in zip(_sizes(info), self._shapes.get(info.name, ()), strict=False)
            if isinstance(stated, str) and stated
        }

    def _forget_shapes(self) -> None:
        """A runtime would hold the shapes that the user gives to those in the file."""
        graph = self.model.graph
        for each in (*graph.output, *graph.value_info):
            if each.type.HasField("tensor_type"):
                each.type.tensor_type.ClearField("shape")
        for each in graph.input:
            if not self._fits(each):
                each.CopyFrom(self._input(each))

    def _input(self, info: ValueInfoProto) -> ValueInfoProto:
        element_type = info.type.tensor_type.elem_type or TensorProto.FLOAT
        return helper.make_tensor_value_info(info.name, element_type, self._shape(info))

    def _cut(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        if not _tensors_of(self.model) >= {*inputs, *outputs}:  # The cut is inside a function.
            self.model = _inlined(self.model)
        graph, types = self.model.graph, _types(self.model)
        starts = [types.get(name, ValueInfoProto(name=name)) for name in inputs]
        self._symbols |= self._symbols_in(starts)
        for node in graph.node:
            node.output[:] = [
                f"{name} (cut off)" if name in inputs else name for name in node.output
            ]
        needed = _needed_for(outputs, graph.node)
        _keep(graph.node, [not needed.isdisjoint(node.output) for node in graph.node])
        for listed in (graph.input, graph.initializer, graph.value_info):
            _keep(listed, [each.name in needed and each.name not in inputs for each in listed])
        graph.input.extend(map(self._input, starts))
        del graph.output[:]
        graph.output.extend(ValueInfoProto(name=name) for name in outputs)


def _sizes(info: ValueInfoProto) -> list[int | str]:
    """A size that is not fixed is its symbol, or ""."""
    dimensions = info.type.tensor_type.shape.dim
    return [each.dim_value if each.dim_value > 0 else each.dim_param for each in dimensions]


def _tensors_of(model: ModelProto) -> set[str]:
    given = {each.name for each in (*model.graph.input, *model.graph.initializer)}
    return given.union(*(node.output for node in model.graph.node))


def _types(model: ModelProto) -> dict[str, ValueInfoProto]:
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    constants = [
        helper.make_tensor_value_info(each.name, each.data_type, each.dims)
        for each in graph.initializer
    ]
    return {
        each.name: each for each in (*graph.value_info, *graph.output, *graph.input, *constants)
    }


def _misread_function(model: ModelProto) -> str | None:
    """One with an op that has other attributes in the model's opset, which onnxruntime uses."""

    def attributes(node: NodeProto, owner: ModelProto | FunctionProto) -> dict[str, Any] | None:
        for opset in owner.opset_import:
            if not (opset.domain or node.domain) and defs.has(node.op_type, opset.version):
                schema = defs.get_schema(node.op_type, opset.version)
                return {name: each.default_value for name, each in schema.attributes.items()}
        return None

    for function in model.functions:
        for node in _nested(function.node):
            own, outer = attributes(node, function), attributes(node, model)
            if own is not None and outer is not None and own != outer:
                return function.name
    return None


def _inlined(model: ModelProto) -> ModelProto:
    """onnx's inliner ignores defaults, so each call states them."""
    defaults = {(f.domain, f.name, f.overload): f.attribute_proto for f in model.functions}
    for body in (model.graph, *model.functions):
        for node in _nested(body.node):
            stated = {attribute.name for attribute in node.attribute}
            own = defaults.get((node.domain, node.op_type, node.overload), ())
            node.attribute.extend(each for each in own if each.name not in stated)
    typed = onnx.shape_inference.infer_shapes(model)  # Converting an opset takes types.
    return onnx.inliner.inline_local_functions(typed, convert_version=True)


def _nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _nested(attribute.g.node)


def _needed_for(outputs: Collection[str], nodes: Iterable[NodeProto]) -> set[str]:
    producers = {name: node for node in nodes for name in node.output}
    needed, pending = {""}, list(outputs)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += _operands(producers[name]) if name in producers else ()
    return needed - {""}


def _operands(node: NodeProto) -> Iterator[str]:
    """They include what the node's subgraphs read from outside."""
    yield from node.input
    for graph in (attribute.g for attribute in node.attribute):
        defined = {each.name for each in (*graph.input, *graph.initializer)}
        for inner in graph.node:
            yield from set(_operands(inner)) - defined
            defined.update(inner.output)
        yield from {each.name for each in graph.output} - defined


def _keep(repeated: Any, wanted: Sequence[bool]) -> None:
    for place in reversed(range(len(wanted))):
        if not wanted[place]:
            del repeated[place]
