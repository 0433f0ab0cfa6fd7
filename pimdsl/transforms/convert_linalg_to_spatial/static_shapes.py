"""Carrying static shapes forward through a function, and checking the asserts that they settle."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

from xdsl.dialects import arith, cf, func, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from pimdsl.analysis.calls import is_called
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects.pim.module import INPUTS
from pimdsl.dialects.upstream.catalog import LOOP_NESTS, SOFTMAX
from pimdsl.dialects.upstream.syntax import SEGMENTS
from pimdsl.errors import PimError, PimNote
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import Shape, is_static, permuted, shape_of
from pimdsl.ir.syntax import int_list, segment_sizes
from pimdsl.transforms.convert_linalg_to_spatial.constants import Array, evaluate, literal
from pimdsl.transforms.convert_linalg_to_spatial.inlining import inline_calls

_MIXED_LISTS: dict[type[Operation], tuple[str, ...]] = {
    tensor.ExpandShapeOp: ("static_output_shape",),
    tensor.PadOp: ("static_low", "static_high"),
    tensor.ExtractSliceOp: ("static_offsets", "static_sizes", "static_strides"),
    tensor.InsertSliceOp: ("static_offsets", "static_sizes", "static_strides"),
}
"""The properties that leave a gap for each of an op's index operands, in order."""

_OTHER_VIEWS = tensor.EmptyOp | tensor.SplatOp | tensor.CollapseShapeOp | tensor.ConcatOp


def fix_input_shapes(function: func.FuncOp, given: Mapping[str, Sequence[int]]) -> None:
    """Gives the arguments the shapes that the user named. An unknown batch size is 1."""
    ports: Any = function.attributes.get(INPUTS)
    names = [port.data.name for port in ports or ()]
    names = names or [f"input{number}" for number in range(len(function.args))]
    if unknown := [name for name in given if name not in names]:
        raise PimError(f"there is no input {unknown[0]!r}; the inputs are {', '.join(names)}")
    if not (
        given
        or any(map(_is_dynamic, (*function.function_type.inputs, *function.function_type.outputs)))
    ):
        return
    for name, argument in zip(names, function.args, strict=False):
        if isinstance(argument.type, TensorType):
            _retype(argument, _input_shape(name, shape_of(argument), given.get(name)))
    function.update_function_type()
    inline_calls(function)
    propagate_shapes(function)


def _input_shape(name: str, declared: Shape, given: Sequence[int] | None) -> Shape:
    pattern = "x".join(str(size) if size >= 0 else "SIZE" for size in declared)
    if given is not None:
        if not _refines(given, declared) or min(given, default=1) < 1:
            raise PimError(f"input {name!r} has the shape {pattern}, so it cannot be {list(given)}")
        return tuple(given)
    if DYNAMIC_INDEX in declared[1:]:
        raise PimError(
            f"input {name!r} has unknown sizes; give them with --input-shape {name}={pattern}"
        )
    if DYNAMIC_INDEX in declared:
        note = f"input {name!r} has no fixed batch size; using 1 (--input-shape sets another)"
        warnings.warn(note, PimNote, stacklevel=1)
    return _filled(declared, [1])


def _is_dynamic(kind: Attribute) -> bool:
    return isinstance(kind, TensorType) and not is_static(kind)


def _refines(shape: Sequence[int], declared: Shape) -> bool:
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(old in (new, DYNAMIC_INDEX) for new, old in pairs)


def _filled(sizes: Sequence[int], numbers: list[int]) -> Shape:
    """Takes one of `numbers` for each gap."""
    return tuple(numbers.pop(0) if size == DYNAMIC_INDEX else size for size in sizes)


def _retype(value: SSAValue, shape: Sequence[int]) -> None:
    """Its users see it through a cast to its old type, until their own turn comes."""
    old: Any = value.type
    if tuple(shape) == shape_of(old):
        return
    new = Rewriter.replace_value_with_new_type(value, TensorType(old.element_type, shape))
    cast, owner = tensor.CastOp(new, old), new.owner
    new.replace_uses_with_if(cast.dest, lambda use: use.operation is not cast)
    is_result = isinstance(owner, Operation)
    Rewriter.insert_op(cast, InsertPoint.after(owner) if is_result else InsertPoint.at_start(owner))


def _uncast(value: SSAValue) -> SSAValue:
    while _is_dynamic(value.type) and isinstance(value.owner, tensor.CastOp):
        if not isinstance(value.owner.source.type, TensorType):
            break
        value = value.owner.source
    return value


def propagate_shapes(function: func.FuncOp) -> None:
    """Only the function's own block changes: loops and branches keep their types."""
    propagation = _Propagation()
    for op in list(function.body.block.ops):
        propagation.visit(op)
    ending = function.get_return_op()
    if ending is not None and not is_called(function):
        ending.operands = list(map(_uncast, ending.operands))
        function.update_function_type()
    erase_dead_ops(function)


class _Propagation:
    def __init__(self) -> None:
        self._integers: dict[SSAValue, Array] = {}

    def visit(self, op: Operation) -> None:
        operands = list(map(_uncast, op.operands))
        if any(_is_dynamic(value.type) for value in operands):
            return
        if isinstance(op, cf.AssertOp):
            self._check(op)
        elif isinstance(op, tensor.DimOp):
            self._fold_dim(op, operands[0])
        elif not self._fold(op):
            self._refine(op, operands)

    def _check(self, op: cf.AssertOp) -> None:
        if op.arg in self._integers:
            if not self._integers[op.arg]:
                raise IRError(op, "this always fails; check the shapes of the inputs")
            Rewriter.erase_op(op)

    def _fold_dim(self, op: tensor.DimOp, source: SSAValue) -> None:
        if op.index in self._integers and isinstance(source.type, TensorType):
            if not 0 <= (axis := int(self._integers[op.index])) < len(shape_of(source)):
                raise IRError(op, f"its tensor has no axis {axis}")
            size = arith.ConstantOp(IntegerAttr(shape_of(source)[axis], IndexType()))
            Rewriter.replace_op(op, size)
            self._fold(size)

    def _fold(self, op: Operation) -> bool:
        """Notes the result of arithmetic on sizes, which are integers or lists of them."""
        if op.dialect_name() not in ("arith", "affine", "tensor") or len(op.results) != 1:
            return False
        result = op.results[0]
        is_list = isinstance(result.type, TensorType) and len(shape_of(result)) <= 1
        is_number = isinstance(element_of(result), IndexType | IntegerType)
        if is_number and (is_list or result.type == element_of(result)) and not op.regions:
            with suppress(KeyError, VerifyException):
                known = {value: self._integers[value] for value in op.operands}
                array = evaluate(op, known)[0] if known else literal(result)
                if array is not None:
                    self._integers[result] = array
        return result in self._integers

    def _refine(self, op: Operation, operands: list[SSAValue]) -> None:
        if op.name in LOOP_NESTS or op.name == SOFTMAX:
            op.operands = operands
            for result, output in zip(op.results[::-1], operands[::-1], strict=False):
                _retype(result, shape_of(output))
        elif isinstance(op, tensor.CastOp) and isinstance(op.dest.type, TensorType):
            if isinstance(operands[0].type, TensorType):
                self._require_fit(op, shape_of(operands[0]))
                op.operands = operands
        elif isinstance(op, tensor.ReshapeOp) and op.shape in self._integers:
            op.operands = operands
            self._set_shape(op, self._integers[op.shape].tolist())
        elif type(op) in _MIXED_LISTS or isinstance(op, _OTHER_VIEWS):
            self._refine_view(op, operands)

    def _refine_view(self, op: Any, operands: list[SSAValue]) -> None:
        data = [value for value in operands if not isinstance(value.type, IndexType)]
        indices = operands[len(data) :]
        if not all(index in self._integers for index in indices):
            return
        numbers, declared = [int(self._integers[i]) for i in indices], shape_of(op.results[0])
        sliced = op.static_sizes.get_values() if isinstance(op, tensor.ExtractSliceOp) else ()
        for name in _MIXED_LISTS.get(type(op), ()):
            op.properties[name] = int_list(_filled(getattr(op, name).get_values(), numbers))
        if isinstance(segments := op.properties.get(SEGMENTS), DenseArrayBase):
            groups = len(segments)
            op.properties |= segment_sizes(*[1] * len(data), *[0] * (groups - len(data)))
        op.operands = data
        match op:
            case tensor.EmptyOp() | tensor.SplatOp():
                shape = _filled(declared, numbers)
            case tensor.ExtractSliceOp():
                pairs = zip(sliced, op.static_sizes.get_values(), strict=True)
                shape = _filled(declared, [new for old, new in pairs if old == DYNAMIC_INDEX])
            case _:
                shape = _shape_from_operands(op)
        self._set_shape(op, shape)

    def _set_shape(self, op: Operation, shape: Sequence[int]) -> None:
        self._require_fit(op, shape)
        _retype(op.results[0], shape)

    @staticmethod
    def _require_fit(op: Operation, shape: Sequence[int]) -> None:
        if min(shape, default=0) < 0 or not _refines(shape, shape_of(op.results[0])):
            raise IRError(op, f"its result would be {list(shape)}; check the shapes of the inputs")


def _shape_from_operands(op: Operation) -> Shape:
    shapes = [shape_of(value) for value in op.operands]
    match op:
        case tensor.ExpandShapeOp():
            return op.static_output_shape.get_values()
        case tensor.CollapseShapeOp():
            groups = ([axis.value.data for axis in group] for group in op.reassociation)
            return tuple(prod(permuted(shapes[0], group)) for group in groups)
        case tensor.PadOp():
            sides = op.static_low.get_values(), op.static_high.get_values()
            return tuple(map(sum, zip(shapes[0], *sides, strict=True)))
        case tensor.ConcatOp():
            columns = enumerate(zip(*shapes, strict=True))
            return tuple(sum(n) if axis == op.dim.value.data else n[0] for axis, n in columns)
        case _:
            return shapes[-1]  # the destination of an `insert_slice`
