"""What a reader sees of an ONNX node, and how it builds the ops that stand for it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, GraphProto, NodeProto, defs, helper
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects.onnx import ConstantOp
from pimdsl.frontend.intervals import Intervals
from pimdsl.frontend.source import Array, array_of
from pimdsl.ir.shapes import Shape, require, shape_of


@dataclass(frozen=True)
class Tensor:
    """A constant, or a value that exists at run time, where integers too are held as float32."""

    held: Array | SSAValue
    dtype: str

    @staticmethod
    def constant(array: ArrayLike) -> "Tensor":
        return Tensor(np.asarray(array), np.asarray(array).dtype.name)

    @property
    def shape(self) -> Shape:
        return shape_of(self.held) if isinstance(self.held, SSAValue) else self.held.shape


def attributes_of(proto: NodeProto) -> dict[str, Any]:
    """A node's attributes as Python values."""

    def plain(attribute: AttributeProto) -> Any:
        require(attribute.type and not attribute.ref_attr_name, f"{attribute.name} has no value")
        if attribute.type == AttributeProto.TENSOR:
            return array_of(attribute.t)
        if attribute.type == AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        return helper.get_attribute_value(attribute)

    return {attribute.name: plain(attribute) for attribute in proto.attribute}


def rounded_by_float32(array: Array) -> list[int]:
    """The integers in it that would change. Python compares them with floats exactly."""
    if array.dtype.kind not in "iu" or array.itemsize < 4:
        return []
    large = array[np.abs(array.astype(np.float32)) >= 2 ** (np.finfo(np.float32).nmant + 1)]
    return [each for each in np.unique(large).tolist() if each != float(np.float32(each))]


class Scope(Protocol):
    """The importer's table of tensors, for a reader that imports a subgraph."""

    run_time: set[str]
    """The names of the tensors that depend on the model's inputs."""
    faults: dict[str, list[str]]
    """The layers that have each fault."""

    def inner(self, *, is_trial: bool = False) -> "Scope":
        """One that starts with the same tensors. The faults of a trial are not reported."""
        ...

    def apart(self) -> "Scope":
        """One with no tensors yet, whose faults are not reported."""
        ...

    def nodes_of(self, layer: str, graph: GraphProto) -> dict[str, NodeProto]:
        """Adds a subgraph's initializers, and gives its nodes in order, by their layer names."""
        ...

    def give(self, tensors: Mapping[str, Tensor]) -> None: ...

    def tensor(self, name: str) -> Tensor: ...

    def import_into(self, node: "Node", layer: str, proto: NodeProto) -> bool:
        """Adds the ops for `proto` to those of `node`. Tells whether it has no fault."""
        ...


class Node:
    """One ONNX node while it is read. Inputs go by their position."""

    def __init__(self, proto: NodeProto, opset: int, inputs: Sequence[Tensor | None]):
        self.opset = opset
        self.attributes = attributes_of(proto)
        self.output_count = len(proto.output)
        self.result_dtype = inputs[0].dtype if inputs and inputs[0] else "float32"
        """The element type that the model gives the results."""
        self.ops: list[Operation] = []
        self.notes: list[str] = []
        """What ideal values cannot do exactly here."""
        self.caveats: list[str] = []
        """Notes that hold for integer values too."""
        self.rounded: dict[SSAValue, int] = {}
        """For each constant of integers that float32 does not hold, the least such in size."""
        self.intervals = Intervals({})
        self.layer = ""
        self.scope: Scope | None = None
        self._inputs = list(inputs)

    def with_own_ops(self) -> "Node":
        """This node, for ops that go elsewhere, such as into the body of a loop."""
        inner = copy(self)
        inner.ops = []
        return inner

    def on_floats(self, *operands: SSAValue | Array) -> "Node":
        """This node with other inputs, for the reader of a float op. Both add to the same ops."""
        return self.with_inputs([Tensor(operand, "float32") for operand in operands])

    def with_inputs(self, tensors: Sequence[Tensor]) -> "Node":
        inner = copy(self)
        inner._inputs = list(tensors)
        return inner

    def replace_input(self, position: int, tensor: Tensor) -> None:
        self._inputs += [None] * (position + 1 - len(self._inputs))
        self._inputs[position] = tensor

    @property
    def input_count(self) -> int:
        return len(self._inputs)

    def has(self, position: int) -> bool:
        return position < len(self._inputs) and self._inputs[position] is not None

    def tensor(self, position: int) -> Tensor:
        tensor = self._inputs[position] if self.has(position) else None
        require(tensor, f"input {position} is missing")
        assert tensor is not None
        return tensor

    def shape(self, position: int) -> Shape:
        return self.tensor(position).shape

    def dtype(self, position: int) -> str:
        return self.tensor(position).dtype

    def is_constant(self, position: int) -> bool:
        return not isinstance(self.tensor(position).held, SSAValue)

    def constant(self, position: int) -> Array:
        held = self.tensor(position).held
        require(not isinstance(held, SSAValue), f"input {position} must be constant")
        return np.asarray(held)

    def ints(self, attribute: str, position: int) -> list[int] | None:
        """A list that is an attribute in old opsets, and an input in new ones."""
        if not self.has(position):
            return self.attributes.get(attribute)
        values = self.constant(position)
        require(values.dtype.kind in "iu", f"{attribute} must be integers, not {values.dtype}")
        return values.ravel().tolist()

    def value(self, position: int) -> SSAValue:
        return self.as_value(self.tensor(position).held)

    def values(self) -> list[SSAValue]:
        """All inputs that are present."""
        return [self.as_value(tensor.held) for tensor in self._inputs if tensor]

    def emit(
        self, build: Callable[..., Operation], *operands: SSAValue | ArrayLike, **attributes: Any
    ) -> SSAValue:
        """Adds an op and returns its result. Numbers and arrays become constants."""
        self.ops.append(build(*map(self.as_value, operands), **attributes))
        return self.ops[-1].results[0]

    def as_value(self, operand: SSAValue | ArrayLike) -> SSAValue:
        if isinstance(operand, SSAValue):
            return operand
        require(np.asarray(operand).dtype.kind not in "OSUc", "takes only real numbers")
        self.ops.append(constant := ConstantOp(operand))
        if misfits := rounded_by_float32(np.asarray(operand)):
            self.rounded[constant.result] = min(misfits, key=abs)
        return constant.result


@dataclass(frozen=True)
class Reader:
    """How to import one ONNX op. All but `read` is checked first, without knowing any shape."""

    read: Callable[[Node], SSAValue | Sequence[SSAValue | Array | Tensor]]
    """Builds the results. It refuses a node by raising `VerifyException` or `PimError`."""
    constants: Collection[int] = ()
    """The inputs that must be known at compile time."""
    choices: Mapping[str, Collection[object]] = field(default_factory=dict[str, Collection[object]])
    """For an attribute of which not every value is supported, the values that are."""
    outputs: int | None = 1
    """How many of the outputs may be used, or None for all."""
    integers: bool = False
    """Whether the op is also right on integers that are held as float32."""
    note: str = ""
    """For the table of supported ops."""
    schema: defs.OpSchema | None = None
    """The inputs and attributes of an op that the onnx package does not define."""
    folds: bool = True
    """Whether it computes a node of float constants too, rather than onnx's evaluator."""
