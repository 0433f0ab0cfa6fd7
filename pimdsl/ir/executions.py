"""Static evaluation of indices, for all lanes and loop iterations at once.

A core has no branches, so every offset, bound and condition must follow from the lane and the loop
indices. A `Frame` stands for all executions of one block, and gives an index as a numpy array with
an element for each. Verifiers, the scheduler and codegen all read rolled IR this way.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    IntegerType,
    i1,
)
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from pimdsl.ir.boxes import ranks_within
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.integers import INTEGER_OPS, integer_result
from pimdsl.ir.limits import MOST_INSTRUCTIONS, WAY_OUT
from pimdsl.ir.shapes import ceil_div, shape_of
from pimdsl.ir.syntax import Ints
from pimdsl.ir.walking import ops_of

Index = SSAValue | int

CONTROL_FLOW = (scf.ForOp, scf.IfOp, scf.IndexSwitchOp)
"""The ops with regions that a core can run."""

_ARITHMETIC = {*INTEGER_OPS, arith.SelectOp, affine.ApplyOp}


class GivesIndices:
    """An op whose results are indices that it can work out for all its executions at once."""

    def indices_in(self, frame: "Frame", result: int) -> Ints:
        """The value of one result in each execution of `frame`."""
        raise NotImplementedError


class Frame:
    """All executions of one block, lane by lane and within a lane in program order."""

    def __init__(
        self,
        block: Block,
        parent: "Frame | None",
        parent_rows: Ints,
        known: dict[Index, Ints] | None = None,
    ):
        self.block, self.parent, self.parent_rows = block, parent, parent_rows
        self.count = len(parent_rows)
        self._known: dict[Index, Ints] = known or {}
        self._children: dict[Operation, list[Frame]] = {}

    @staticmethod
    def of_lanes(block: Block, lane: SSAValue | None, count: int) -> "Frame":
        lanes = np.arange(count)
        return Frame(block, None, lanes, {} if lane is None else {lane: lanes})

    @cached_property
    def lanes(self) -> Ints:
        """The lane of each execution."""
        return self.parent_rows if self.parent is None else self.parent.lanes[self.parent_rows]

    def __call__(self, index: Index) -> Ints:
        """The value of `index` in each execution."""
        if (known := self._known.get(index)) is not None:
            return known
        if isinstance(index, int):
            return self._known.setdefault(index, self._repeated(index))
        return self._learn(index)

    def _learn(self, value: SSAValue) -> Ints:
        pending = [value]  # a chain of index ops can be longer than Python's stack is deep
        while pending:
            if missing := [each for each in self._needs(pending[-1]) if each not in self._known]:
                pending += reversed(missing)
            elif (last := pending.pop()) not in self._known:
                self._known[last] = self._evaluate(last)
        return self._known[value]

    def _needs(self, value: SSAValue) -> Sequence[SSAValue]:
        """The values from which this frame works out `value`."""
        op: Any = value.owner
        if type(op) is Block or (op.parent is not self.block and self.parent is not None):
            return ()
        if type(op) in _ARITHMETIC or issubclass(type(op), GivesIndices):
            return op.operands
        if type(op) is tensor.DimOp:
            return [op.index, *(each for each in sizes_of(op.source) if not isinstance(each, int))]
        return op.indices if type(op) is tensor.ExtractOp else ()

    def _repeated(self, number: int) -> Ints:
        """As `np.broadcast_to` would give it, in a tenth of the time."""
        return np.ndarray((self.count,), np.int64, np.int64(number).tobytes(), strides=(0,))

    def stacked(self, indices: Sequence[Index]) -> Ints:
        """A row for each execution, and a column for each index."""
        columns = np.empty((len(indices), self.count), np.int64)
        for number, index in enumerate(indices):
            columns[number] = index if isinstance(index, int) else self(index)
        return columns.T

    def _evaluate(self, value: SSAValue) -> Ints:
        op = value.owner
        if type(op) is arith.ConstantOp and isinstance(constant := op.value, IntegerAttr):
            number = constant.value.data
            return self(number & 1 if value.type == i1 else number)
        block = op if type(op) is Block else op.parent
        if block is not self.block and self.parent is not None:
            return self.parent(value)[self.parent_rows]
        if isinstance(value, OpResult) and (result := self._apply(value)) is not None:
            values = np.asarray(result, np.int64)
            _require_width(value, values)
            return values if values.ndim else self(int(values))
        culprit = op if isinstance(op, Operation) else op.parent_op()
        assert culprit is not None
        raise IRError(culprit, "gives an index that does not follow from the lane and the loops")

    def _apply(self, value: OpResult) -> Any:
        op = value.op
        if isinstance(op, GivesIndices):
            return op.indices_in(self, value.index)
        if isinstance(op, affine.ApplyOp):
            operands = [self(operand) for operand in op.operands]
            function = op.map.data
            dims = function.num_dims
            return _affine(op, function.results[0], operands[:dims], operands[dims:])
        if isinstance(op, tensor.ExtractOp):
            table = getattr(op.tensor.owner, "value", None)
            if isinstance(table, DenseIntOrFPElementsAttr):
                values = np.array(table.get_values()).reshape(table.get_shape())
                return self.element(op, values & 1 if value.type == i1 else values, op.indices)
        if isinstance(op, tensor.DimOp):
            sizes = self.stacked(sizes_of(op.source))
            axes = self.element(op, np.arange(sizes.shape[1]), [op.index])
            return sizes[np.arange(self.count), axes]
        if isinstance(op, arith.SelectOp):
            return np.where(*map(self, op.operands))
        return integer_result(op, list(map(self, op.operands))) if type(op) in INTEGER_OPS else None

    def element(self, op: Operation, table: Any, indices: Sequence[SSAValue]) -> Ints:
        """What `op` reads from a table in each execution."""
        positions = tuple(map(self, indices))
        for along, size in zip(positions, table.shape, strict=True):
            if not all_below(along, size):
                bad = self.stacked(indices)[np.argmax((along < 0) | (along >= size))]
                raise IRError(op, f"reads {bad.tolist()}, which is outside its table")
        return table[positions]

    def children(self, op: Operation) -> list["Frame"]:
        """The frames of the blocks directly inside `op`."""
        if not op.regions:
            return []
        if op not in self._children:
            self._children[op] = self._enter(op)
        return self._children[op]

    def _enter(self, op: Operation) -> list["Frame"]:
        if isinstance(op, scf.ForOp):
            return [self._enter_loop(op)]
        if isinstance(op, scf.IfOp):
            taken = self(op.cond) != 0
            masks = [taken, ~taken]
        elif isinstance(op, scf.IndexSwitchOp):
            chosen = self(op.arg) == np.array(op.cases.get_values(), np.int64)[:, None]
            masks = [~chosen.any(axis=0), *chosen]
        else:
            masks = [np.ones(self.count, bool)] * len(op.regions)
        return [
            Frame(block, self, mask.nonzero()[0])
            for region, mask in zip(op.regions, masks, strict=True)
            for block in region.blocks
        ]

    def _enter_loop(self, loop: scf.ForOp) -> "Frame":
        first, end, step = map(self, loop.operands[:3])
        if (step <= 0).any():
            raise IRError(loop, "needs a positive step")
        trips = np.maximum(-((first - end) // step), 0)
        if trips.sum(dtype=float) > MOST_INSTRUCTIONS:
            cause = f"runs more than {MOST_INSTRUCTIONS:,} times, which is the limit"
            raise IRError(loop, f"{cause}; {WAY_OUT}")
        rows = np.arange(self.count).repeat(trips)
        counter = first[rows] + ranks_within(trips) * step[rows]
        body = loop.body.block
        return Frame(body, self, rows, {body.args[0]: counter})

    def around(self, op: Operation) -> "Frame":
        """The frame that an op inside this block runs in. No other frame is worked out."""
        if op.parent is self.block:
            return self
        parent = op.parent_op()
        assert parent is not None
        return next(own for own in self.around(parent).children(parent) if own.block is op.parent)

    def walk(self) -> Iterator[tuple[Operation, "Frame"]]:
        """Each op in the block, at any depth, with the frame that it runs in."""
        for op in ops_of(self.block):
            yield op, self
            for child in self.children(op):
                yield from child.walk()

    def sizes(self, value: SSAValue) -> Ints:
        """The number of elements of a tensor or memref in each execution."""
        sizes = sizes_of(value)
        return self(sizes[0]) if len(sizes) == 1 else self.stacked(sizes).prod(axis=1)


def all_below(numbers: Ints, end: int) -> bool:
    """Whether all lie in `range(end)`. Read as unsigned, a negative number is too large."""
    return not len(numbers) or int(numbers.view(np.uint64).max()) < end


def _require_width(value: OpResult, numbers: Ints) -> None:
    if type(value.type) is IntegerType and (bits := value.type.bitwidth) < 64:
        lowest, end = (0, 2) if bits == 1 else (-(1 << bits - 1), 1 << bits - 1)
        if ((numbers < lowest) | (numbers >= end)).any():
            raise IRError(value.op, f"overflows {value.type}; compute with index")


_AFFINE: dict[AffineBinaryOpKind, Callable[..., Any]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: ceil_div,
}


def _affine(op: Operation, expression: AffineExpr, dims: list[Ints], symbols: list[Ints]) -> Any:
    if isinstance(expression, AffineConstantExpr):
        if expression.value.bit_length() > 63:
            raise IRError(op, f"{expression.value} is too large for an index")
        return np.int64(expression.value)
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return (dims if isinstance(expression, AffineDimExpr) else symbols)[expression.position]
    assert isinstance(expression, AffineBinaryOpExpr)
    lhs, rhs = (_affine(op, side, dims, symbols) for side in (expression.lhs, expression.rhs))
    divides = expression.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
    if divides and not np.all(rhs):
        raise IRError(op, "divides by zero")
    return _AFFINE[expression.kind](lhs, rhs)


class Box(NamedTuple):
    offsets: list[Index]
    sizes: list[Index]
    strides: list[Index]


def box_of(op: Operation) -> Box:
    """The box of a slice, a subview or a `parallel_insert_slice`."""
    lists = [op.properties[name].data.data for name in _BOX_PROPERTIES]  # pyright: ignore
    if (found := _static_box(*lists)) is None:
        raise IRError(op, "needs an operand for each of its dynamic offsets, sizes and strides")
    (offsets, sizes, strides), gaps = found
    box = Box(list(offsets), list(sizes), list(strides))
    if gaps:
        for (part, axis), value in zip(gaps, tuple(op.operands)[-len(gaps) :], strict=True):
            box[part][axis] = value
    return box


_BOX_PROPERTIES = ("operandSegmentSizes", "static_offsets", "static_sizes", "static_strides")


@lru_cache(4096)
def _static_box(
    segments: bytes, *lists: bytes
) -> tuple[list[list[int]], list[tuple[int, int]]] | None:
    """The three lists, and the places in them that the op's last operands fill, if those suffice.

    Boxes come in few shapes, and xDSL's named operands are slow to read.
    """
    static = [np.frombuffer(each, "<i8").tolist() for each in lists]
    counts = [numbers.count(DYNAMIC_INDEX) for numbers in static]
    if counts != np.frombuffer(segments, "<i4")[-3:].tolist():
        return None
    places = ((part, axis) for part, numbers in enumerate(static) for axis in range(len(numbers)))
    return static, [(part, axis) for part, axis in places if static[part][axis] == DYNAMIC_INDEX]


def require_box_inside(op: Operation, frame: Frame, whole: SSAValue) -> None:
    offsets, sizes, strides = (frame.stacked(indices) for indices in box_of(op))
    limits = frame.stacked(sizes_of(whole))
    if not offsets.shape == sizes.shape == strides.shape == limits.shape:
        raise IRError(op, f"needs {limits.shape[1]} offsets, sizes and strides")
    last = offsets + (sizes - 1) * strides
    outside = (sizes < 0) | (strides < 1) | (offsets < 0) | ((last >= limits) & (sizes > 0))
    for bad in np.flatnonzero(outside.any(axis=1))[:1]:
        raise IRError(
            op,
            f"the box of sizes {sizes[bad].tolist()} at {offsets[bad].tolist()} "
            f"is out of the bounds {limits[bad].tolist()}",
        )


def sizes_of(value: SSAValue) -> list[Index]:
    """The size of each axis: a number, or the index that an op was given for it."""
    while min(shape := shape_of(value), default=0) < 0:
        op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        assert op is not None
        if op is value.owner and (dynamic := _dynamic_sizes(op)):
            return get_dynamic_index_list(shape, dynamic, DYNAMIC_INDEX)
        if (model := _same_sized(op, value)) is None:
            raise IRError(op, f"the size of its {value.type} is not known; give it a static shape")
        value = model
    return list(shape)


def _dynamic_sizes(op: Operation) -> Sequence[SSAValue]:
    if isinstance(op, tensor.InsertSliceOp):
        return ()
    names = ("sizes",) if "static_sizes" in op.properties else ("dynamic_sizes", "dynamicSizes")
    return next((getattr(op, name) for name in names if hasattr(op, name)), ())


def _same_sized(op: Operation, value: SSAValue) -> SSAValue | None:
    """The operand from which a result or a block argument of `op` takes its sizes."""
    if isinstance(op, scf.ForOp):
        carried = op.results if value.owner is op else op.body.block.args[1:]
        return op.iter_args[list[SSAValue](carried).index(value)]
    if isinstance(op, tensor.CastOp | memref.CastOp):
        return op.operands[0]
    alike = [each for each in op.operands if each.type == value.type]
    is_joined = isinstance(op, tensor.ConcatOp | arith.SelectOp)
    return alike[-1] if alike and not is_joined and not op.regions else None
