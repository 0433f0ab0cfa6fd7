"""Turns a graph into a function of `onnx` ops, and evaluates what does not depend on its inputs."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import partial

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, defs
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from pimdsl.constants import Constants
from pimdsl.dialects.onnx import ONNX, ConstantOp
from pimdsl.dialects.pim.module import PortInfo, set_ports
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend.ambiguities import settle_meaning
from pimdsl.frontend.cuts import advice_around
from pimdsl.frontend.exactness import Exactness
from pimdsl.frontend.fixing import advice_to_fix
from pimdsl.frontend.folding import can_fold, fold, fold_shape
from pimdsl.frontend.graph import Cut, Graph, cut_graph, read_graph
from pimdsl.frontend.host_ops import host_fault
from pimdsl.frontend.index_ranges import set_index_ranges
from pimdsl.frontend.node import Node, Reader, Tensor, rounded_by_float32
from pimdsl.frontend.opsets import opset_of
from pimdsl.frontend.ordering import SHAPE_OPS, layer_names, needed_in_order, reads
from pimdsl.frontend.ports import Shapes, port_info
from pimdsl.frontend.readers import QUANTIZED_OPS, READERS
from pimdsl.frontend.readers.quantization import INEXACT_SUMS
from pimdsl.frontend.source import Array, Source, all_nodes, array_of, dtype_named, is_float
from pimdsl.frontend.support import (
    constant_inputs,
    find_readers,
    op_name,
    reader_faults,
    require_usable_types,
    schema_faults,
    schema_of,
)
from pimdsl.interpreters.onnx import evaluate
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.shapes import require, shape_of, size_of, tensor_of

MOST_FOLDED_BYTES = 1 << 32

_NODES_LISTED = 4
_NOT_FOR_THE_EVALUATOR = ("DequantizeLinear", "BatchNormalization", "LRN")
"""onnx's evaluator lacks their older versions."""
_QUANTIZED_NOTE = (
    "the model is quantised, but ideal values hold its integers as float32; "
    "--values integer compiles it to real integers, with its own scales"
)


@np.errstate(all="ignore")  # Constants may hold NaN or overflow, as values at run time may.
def import_onnx(
    model: Source,
    *,
    input_shapes: Shapes | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    constants: Constants | None = None,
    values: str = "ideal",
) -> ModuleOp:
    """A module whose `@main` computes the model, or its part between `inputs` and `outputs`.

    Its ops are the same for all `values`, which decide the notes and the limits of integer ports.
    """
    graph = read_graph(model, input_shapes or {}, inputs or (), outputs or (), constants)
    importer = _Importer(graph, values)
    try:
        module = ModuleOp([importer.function()])
        if values == "ideal":
            for note in importer.notes_on_ideal_values():
                warnings.warn(note, PimNote, stacklevel=3)
        return module
    except _Refusal as refusal:
        causes, layers = str(refusal), refusal.layers
    advice = advice_around(graph, layers, partial(_refused_layers, graph.model))
    own_inputs = [each.name for each in graph.inputs]
    fixing = advice_to_fix(
        importer.not_constant, graph.nodes.values(), own_inputs, graph.cut.inputs
    )
    raise PimError("\n".join([causes, *fixing, *advice]))


class _Refusal(PimError):
    """Of inputs or nodes that a cut could avoid."""

    def __init__(self, causes: str, layers: Collection[str]):
        super().__init__(causes)
        self.layers = layers


def _refused_layers(model: ModelProto, cut: Cut) -> Collection[str] | None:
    """Tries a cut before it is advised."""
    try:
        with warnings.catch_warnings(action="ignore", category=PimNote):
            _Importer(cut_graph(model, cut)).function()
    except _Refusal as refusal:
        return refusal.layers or None
    except PimError:
        return None
    return ()


class _Importer:
    def __init__(self, graph: Graph, values: str = "ideal"):
        self.graph = graph
        self.readers = find_readers({op_name(proto) for proto in all_nodes(graph.nodes.values())})
        self.block = Block(arg_types=[tensor_of(each.shape) for each in graph.inputs])
        self.tensors: dict[str, Tensor | TensorProto] = dict(graph.initializers)
        """What is absent here comes from a node that could not be imported."""
        self.run_time = {each.name for each in graph.inputs}
        self.used = {*graph.outputs, *(n for proto in graph.nodes.values() for n in reads(proto))}
        self.faults: dict[str, list[str]] = defaultdict(list)
        """The layers that have each fault."""
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.not_constant: set[str] = set()
        """The run-time tensors whose values a node needs at compile time."""
        self.caveats: dict[str, list[str]] = defaultdict(list)
        self.exactness = Exactness(values)
        self.dtypes: set[str] = set()
        self.folded_bytes = 0

    def function(self) -> FuncOp:
        self._bind_inputs()
        refused = {
            layer for layer, proto in self.graph.nodes.items() if not self._import(layer, proto)
        }
        if self.faults:
            raise _Refusal(_report(self.faults), refused)
        results = [self._output(name) for name in self.graph.outputs]
        self.block.add_op(ReturnOp(*results))
        signature = (self.block.arg_types, [value.type for value in results])
        function = FuncOp("main", signature, Region(self.block))
        set_ports(function, *self._limited_ports(results))
        for caveat, layers in self.caveats.items():
            warnings.warn(f"{caveat} ({_listed(layers)})", PimNote, stacklevel=3)
        set_index_ranges(function)
        for dtype in sorted(filter(is_float, self.dtypes - {"float32"})):
            warnings.warn(f"the model's {dtype} values are read as float32", PimNote, stacklevel=3)
        return function

    def notes_on_ideal_values(self) -> list[str]:
        notes = [f"{note} ({_listed(layers)})" for note, layers in self.notes.items()]
        if any(op_name(proto) in QUANTIZED_OPS for proto in all_nodes(self.graph.nodes.values())):
            notes.insert(0, _QUANTIZED_NOTE)
        return notes

    def _ports(self, names: Sequence[str]) -> list[PortInfo]:
        tensors = {name: self.tensor(name) for name in names}
        return [port_info(name, each.shape, each.dtype) for name, each in tensors.items()]

    def _limited_ports(self, results: list[SSAValue]) -> tuple[list[PortInfo], list[PortInfo]]:
        """The inputs and the outputs, with the limits that keep integer arithmetic exact."""
        names = [each.name for each in self.graph.inputs]
        inputs = list(zip(self.block.args, self._ports(names), strict=True))
        outputs = list(zip(results, self._ports(self.graph.outputs), strict=True))
        exactness = self.exactness
        unmet = exactness.unmet_demands(self.block.args, outputs)
        for layer, fault in dict.fromkeys((each.layer, each.fault) for each in unmet):
            (self.faults[fault] if fault else self.notes[INEXACT_SUMS]).append(layer)
        if self.faults:
            raise _Refusal(_report(self.faults), {each.layer for each in unmet if each.fault})
        return exactness.limited_inputs(inputs, unmet), exactness.limited_outputs(outputs, unmet)

    def _bind_inputs(self) -> None:
        if others := [each for each in self.graph.inputs if not each.can_be_port]:
            listed = (f"{each.name!r} holds {dtype_named(each.element_type)}" for each in others)
            types = "floats, booleans and integers of 8 to 64 bits"
            raise _Refusal(f"the chip takes only {types}, but input {', '.join(listed)}", ())
        for port, argument in zip(self.graph.inputs, self.block.args, strict=True):
            if not size_of(argument):
                raise PimError(f"input {port.name!r} is empty: {list(port.shape)}")
            self._bind(port.name, Tensor(argument, dtype_named(port.element_type)))
            self.exactness.state(argument, dtype_named(port.element_type))

    def _bind(self, name: str, tensor: Tensor) -> None:
        if isinstance(tensor.held, SSAValue):
            self.dtypes.add(tensor.dtype)
            self.run_time.add(name)
        else:
            self.run_time.discard(name)
        self.tensors[name] = tensor

    def tensor(self, name: str) -> Tensor:
        """An initializer is decoded anew for each use, so that no third copy of it stays around."""
        found = self.tensors[name]
        return found if isinstance(found, Tensor) else Tensor.constant(array_of(found))

    def _output(self, name: str) -> SSAValue:
        tensor = self.tensor(name)
        if 0 in tensor.shape:
            raise PimError(f"output {name!r} is empty, which is not supported: {[*tensor.shape]}")
        if isinstance(tensor.held, SSAValue):
            return tensor.held
        if tensor.held.dtype.kind in "OSUc":
            raise PimError(f"output {name!r} holds {tensor.dtype}, not real numbers")
        constant = ConstantOp(tensor.held)
        if rounded_by_float32(tensor.held):
            raise PimError(f"output {name!r} holds integers that are too large for float32")
        self._append([constant], name)
        return constant.result

    def _append(self, ops: Sequence[Operation], layer: str) -> None:
        for op in (inner for each in ops for inner in each.walk()):
            op.attributes.setdefault(LAYER, StringAttr(layer))
        self.block.add_ops(ops)

    def _import(self, layer: str, proto: NodeProto) -> bool:
        """Whether no fault was found in the node."""
        # The results of a node at which the graph is cut have been replaced by inputs.
        names = [name * (name not in self.tensors) for name in proto.output]
        if op_name(proto) not in SHAPE_OPS and self.run_time.intersection(reads(proto)):
            self.run_time.update(filter(None, names))
        opset = opset_of(proto, self.graph.model)
        reader = self.readers.get(op_name(proto))
        schema = schema_of(proto, opset) or (reader.schema if reader else None)
        try:
            faults = self._faults(proto, schema)
            if not faults and all(name in self.tensors for name in reads(proto)):
                results = self._results(layer, proto, schema, opset)
                for name, tensor in zip(names, results, strict=False):
                    if name:
                        self._bind(name, tensor)
        except (VerifyException, PimError) as error:
            faults = [str(error)]
        if faults:
            self.not_constant |= self.run_time.intersection(constant_inputs(proto, reader))
        for fault in faults:
            self.faults[f"{op_name(proto)}: {fault}"].append(layer)
        return not faults

    def _is_constant(self, proto: NodeProto) -> bool:
        return not self.run_time.intersection(reads(proto))

    def _faults(self, proto: NodeProto, schema: defs.OpSchema | None) -> list[str]:
        name = op_name(proto)
        if schema and (faults := list(schema_faults(proto, schema))):
            return faults
        if schema and name == "If":
            return ["the condition must be constant"] * (proto.input[0] in self.run_time)
        if schema and (name in SHAPE_OPS or self._is_constant(proto) and can_fold(proto)):
            return []
        if name not in self.readers:
            return [host_fault(proto) or "this op is not supported"]
        if not opset_of(proto, self.graph.model) and not self.readers[name].schema:
            return ["the model names no opset for this op's domain"]
        return list(reader_faults(proto, schema, self.readers[name], self.run_time, self.used))

    def _results(
        self, layer: str, proto: NodeProto, schema: defs.OpSchema | None, opset: int
    ) -> list[Tensor]:
        name = op_name(proto)
        node = Node(proto, opset, [self.tensor(each) if each else None for each in proto.input])
        node.layer, node.scope = layer, self
        if name in SHAPE_OPS:
            return [Tensor.constant(fold_shape(proto, node.shape(0)))]
        if name == "If":
            require(node.constant(0).size == 1, "the condition must have one element")
            branch = "then_branch" if node.constant(0).item() else "else_branch"
            return self._inline(layer, node.attributes[branch], node.output_count)
        reader = self.readers.get(name)
        if defs.has(name):  # The attributes of other domains' ops may mean anything.
            settle_meaning(name, node)
        if schema and self._is_constant(proto) and not self._folds_itself(proto, schema, node):
            results = [self._folded(each) for each in fold(proto, schema, node)]
        else:
            assert reader is not None
            if schema and reader is READERS.get(name):
                require_usable_types(schema, node)
            results = self._read(layer, name, reader, node)
        for caveat in node.caveats:
            self.caveats[caveat].append(layer)
        return results

    def _folds_itself(self, proto: NodeProto, schema: defs.OpSchema, node: Node) -> bool:
        """Our own ops know every opset's meaning, but only float32; onnx's evaluator, all types."""
        name = op_name(proto)
        if (reader := self.readers.get(name)) is None:
            return False
        if not can_fold(proto):
            return True
        if not (reader.folds and node.has(0)):
            return False
        is_narrow = is_float(node.dtype(0)) and node.dtype(0) != "float64"
        takes_type = is_narrow or name in _NOT_FOR_THE_EVALUATOR
        faults = any(reader_faults(proto, schema, reader, (), self.used))
        return takes_type and not faults and not name.startswith("Cast") and 0 not in node.shape(0)

    def _read(self, layer: str, op_type: str, reader: Reader, node: Node) -> list[Tensor]:
        if node.has(0) and not reader.integers:
            require(is_float(node.dtype(0)), f"is supported for floats, not {node.dtype(0)}")
        node.intervals = self.exactness.intervals
        built = reader.read(node)
        built = [
            self._in_its_type(layer, node, each, op_type)
            for each in ([built] if isinstance(built, SSAValue) else built)
        ]
        known = _evaluate_constants(node.ops)
        results = [self._tensor_for(each, known, node.result_dtype) for each in built]
        if any(isinstance(each.held, SSAValue) for each in results):
            self._append(node.ops, layer)
            for note in node.notes:
                self.notes[note].append(layer)
        else:
            for op in node.ops:  # They go unused, and must not count as users of other values.
                op.drop_all_references()
        return results

    def _in_its_type(
        self, layer: str, node: Node, result: SSAValue | Array | Tensor, op_type: str
    ) -> SSAValue | Array | Tensor:
        tensor = Tensor(result, node.result_dtype) if isinstance(result, SSAValue) else result
        held, dtype = (tensor.held, tensor.dtype) if isinstance(tensor, Tensor) else (None, "")
        if isinstance(held, SSAValue) and held.owner in node.ops:
            self.exactness.state(held, dtype)
        if not isinstance(result, SSAValue) or op_type in QUANTIZED_OPS:
            return result  # A quantised op sees to its own sums.
        return self.exactness.in_its_type(layer, node, result, op_type.startswith("Cast"))

    def _tensor_for(
        self, result: SSAValue | Array | Tensor, known: dict[SSAValue, Array], dtype: str
    ) -> Tensor:
        if isinstance(result, Tensor):
            result, dtype = result.held, result.dtype
        if not isinstance(result, SSAValue):
            return Tensor.constant(result)
        if not size_of(result):
            return Tensor.constant(np.empty(shape_of(result), dtype))
        if result in known:
            return self._folded(known[result].astype(dtype, copy=False))
        return Tensor(result, dtype)

    def _folded(self, array: Array) -> Tensor:
        self.folded_bytes += array.nbytes
        limit = f"the computed constants are past the limit of {MOST_FOLDED_BYTES >> 30} GiB"
        require(self.folded_bytes <= MOST_FOLDED_BYTES, limit)
        return Tensor.constant(array)

    def _inline(self, layer: str, branch: GraphProto, count: int) -> list[Tensor]:
        """No name in a branch is used outside it, which `flatten_scopes` has seen to."""
        names = [each.name for each in branch.output]
        require(len(names) == count, f"its branch has {len(names)} outputs, not {count}")
        for inner_layer, proto in self.nodes_of(layer, branch).items():
            self._import(inner_layer, proto)
        require(all(name in self.tensors for name in names), "its branch cannot be imported")
        return [self.tensor(name) for name in names]

    def nodes_of(self, layer: str, graph: GraphProto) -> dict[str, NodeProto]:
        self.tensors.update({tensor.name: tensor for tensor in graph.initializer})
        given = {*self.tensors, *(each.name for each in graph.input)}
        names, layers = [each.name for each in graph.output], layer_names(graph.node)
        order = needed_in_order(graph.node, given, names)
        self.used.update(names, *(reads(graph.node[place]) for place in order))
        return {f"{layer}/{layers[place]}": graph.node[place] for place in order}

    def inner(self, *, is_trial: bool = False) -> "_Importer":
        scope = copy(self)
        scope.tensors, scope.run_time = dict(self.tensors), set(self.run_time)
        scope.block = Block()
        if is_trial:
            scope.faults, scope.not_constant = defaultdict(list), set()
        return scope

    def apart(self) -> "_Importer":
        scope = copy(self)
        scope.tensors, scope.run_time, scope.used, scope.block = {}, set(), set(), Block()
        scope.faults, scope.not_constant = defaultdict(list), set()
        return scope

    def give(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            self._bind(name, tensor)
            if isinstance(tensor.held, BlockArgument):
                self.exactness.state(tensor.held, tensor.dtype)

    def import_into(self, node: Node, layer: str, proto: NodeProto) -> bool:
        succeeded = self._import(layer, proto)
        node.ops += map(self.block.detach_op, list(self.block.ops))
        return succeeded


def _evaluate_constants(ops: Sequence[Operation]) -> dict[SSAValue, Array]:
    known: dict[SSAValue, Array] = {}
    for op in ops:
        if op.dialect_name() != ONNX.name or not all(map(size_of, op.results)):
            continue
        require(all(map(size_of, op.operands)), "empty tensors are not supported")
        if all(each in known for each in op.operands):
            known[op.results[0]] = evaluate(op, [known[each] for each in op.operands])
    return known


def _listed(layers: Sequence[str]) -> str:
    layers = list(dict.fromkeys(layers))  # A loop's body is imported more than once.
    first = ", ".join(map(repr, layers[:_NODES_LISTED]))
    more = f" and {len(layers) - _NODES_LISTED} more" * (len(layers) > _NODES_LISTED)
    return f"node{'s' * (len(layers) > 1)} {first}{more}"


def _report(faults: dict[str, list[str]]) -> str:
    lines = [f"  {fault} ({_listed(layers)})" for fault, layers in faults.items()]
    return "\n".join(["cannot import the model:", *lines])
