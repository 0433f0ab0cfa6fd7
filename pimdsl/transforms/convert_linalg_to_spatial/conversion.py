"""Finds the plans for all ops of a function, before it changes any of them."""

from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.linalg_loops import LoopNestOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.convert_linalg_to_spatial import views, windows
from pimdsl.transforms.convert_linalg_to_spatial.builder import UnsupportedError, Value, expect
from pimdsl.transforms.convert_linalg_to_spatial.loop_nests import convert_loop_nest
from pimdsl.transforms.convert_linalg_to_spatial.operands import Builder, expect_floats

Converter = Callable[[Builder, Any], list[Value]]

_CONVERTERS: dict[type[Operation], Converter] = {
    **dict.fromkeys(windows.CONVOLUTIONS, windows.convert_convolution),
    linalg.PoolingNchwMaxOp: windows.convert_max_pool,
    tensor.CastOp: views.convert_reshape,
    tensor.CollapseShapeOp: views.convert_reshape,
    tensor.ExpandShapeOp: views.convert_reshape,
    tensor.ReshapeOp: views.convert_reshape,
    tensor.ConcatOp: views.convert_concat,
    tensor.ExtractSliceOp: views.convert_slice,
    tensor.PadOp: views.convert_pad,
    tensor.SplatOp: views.convert_splat,
}


class Conversion:
    """It ends with either `commit` or `discard`."""

    def __init__(self, function: FuncOp):
        self.values: dict[SSAValue, Value] = {}
        self.plans: dict[Operation, Builder] = {}
        self.refusals: dict[Operation, str] = {}
        for op in ops_between_computes(function):
            fallback = convert_loop_nest if isinstance(op, LoopNestOp) else None
            if converter := _CONVERTERS.get(type(op), fallback):
                self._try(op, converter)

    def _try(self, op: Operation, converter: Converter) -> None:
        builder = Builder(self.values)
        try:
            expect(op.results, "it works on memrefs, not on tensors")
            operands = op.operands if isinstance(op, LoopNestOp) else ()
            for value in (*op.results, *operands):
                expect_floats(value)
            self.values.update(zip(op.results, converter(builder, op), strict=True))
            self.plans[op] = builder
        except UnsupportedError as reason:
            self.refusals[op] = str(reason)
            _drop(builder)

    def discard(self) -> None:
        for builder in reversed(self.plans.values()):
            _drop(builder)

    def commit(self) -> None:
        # Users go first, so only the results that other ops need get their repeats and constants.
        for number, (op, builder) in reversed(list(enumerate(self.plans.items()))):
            results = [_exactly(builder, value) if value.uses else None for value in op.results]
            name = op.results[0].name_hint or f"{op.name.partition('.')[2]}_{number}"
            for new in builder.ops:
                new.location = op.location
                if isinstance(new, PlanOp):
                    new.attributes[LAYER] = op.attributes.get(LAYER, StringAttr(name))
            Rewriter.insert_op(builder.ops, InsertPoint.before(op))
            Rewriter.replace_op(op, [], results)


def ops_between_computes(parent: Operation) -> Iterator[Operation]:
    """The ops of a function, and of its loops and branches, in program order."""
    for op in (op for region in parent.regions for block in region.blocks for op in block.ops):
        yield op
        if isinstance(op, scf.ForOp | scf.IfOp):
            yield from ops_between_computes(op)


def _exactly(builder: Builder, result: SSAValue) -> SSAValue:
    """What `result` was converted to, with the type that it has."""
    value = builder.ssa(builder.whole(result))
    if shape_of(result):
        return value
    no_groups = {"reassociation": ArrayAttr([])}
    return builder.emit(
        tensor.CollapseShapeOp(operands=[value], result_types=[result.type], properties=no_groups)
    )


def _drop(builder: Builder) -> None:
    for op in reversed(builder.ops):
        op.erase()
