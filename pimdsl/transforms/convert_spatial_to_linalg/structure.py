"""Computes, blueprints and constants."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, IndexType
from xdsl.ir import Block, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.rewriting import inline_block
from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import table_of
from pimdsl.ir.elements import element_of, is_integer
from pimdsl.ir.executions import Box, Index, box_of
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.convert_spatial_to_linalg.upstream import (
    ToUpstream,
    extracted,
    filled,
    index,
    inserted,
    table_row,
)


class ConvertConstant(ToUpstream):
    OP = pim.ConstantOp

    def convert(self, op: pim.ConstantOp) -> list[SSAValue]:
        dense_type: Any = tensor_of(op.array.shape, element_of(op.result))
        if is_integer(op.result):
            values = DenseIntOrFPElementsAttr.from_list(dense_type, op.array.ravel().tolist())
        else:  # a list of floats would not keep every bit
            values = DenseIntOrFPElementsAttr(
                dense_type, BytesAttr(op.array.astype("<f4").tobytes())
            )
        return [arith.ConstantOp(values).result]


class ConvertLookup(ToUpstream):
    OP = pim.LookupOp

    def convert(self, op: pim.LookupOp) -> list[SSAValue]:
        return table_row(table_of(op.table), op.row)


class InlineCompute(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spat.GraphComputeOp, rewriter: PatternRewriter) -> None:
        ending = op.body.block.last_op
        assert ending is not None
        inline_block(op.body.block, InsertPoint.before(op), op.operands, rewriter)
        rewriter.replace(op, [], ending.operands)
        rewriter.erase(ending)


class LoopOverLanes(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spat.GraphComputeBatchOp, rewriter: PatternRewriter) -> None:
        ending = op.body.block.last_op
        assert isinstance(ending, spat.InParallelOp)
        body = Block(arg_types=[IndexType(), *op.result_types])
        lane, *outputs = body.args
        arguments = [lane, *op.weights, *op.inputs, *outputs]
        inline_block(op.body.block, InsertPoint.at_end(body), arguments, rewriter)
        latest: dict[SSAValue, SSAValue] = {output: output for output in outputs}
        with ImplicitBuilder(body):
            for part in ending.body.walk():
                assert isinstance(part, spat.ParallelInsertSliceOp)
                latest[part.dest] = inserted(part.source, latest[part.dest], box_of(part))
            scf.YieldOp(*latest.values())
        rewriter.erase(ending)
        with ImplicitBuilder(rewriter):
            loop = scf.ForOp(index(0), index(op.lane_count), index(1), op.shared_outs, body)
        rewriter.replace(op, [], loop.results)


class ConvertBlueprint(ToUpstream):
    OP = spat.BlueprintOp

    def convert(self, op: spat.BlueprintOp) -> list[SSAValue]:
        """A loop for each operand and size of fragment."""
        if op.mode.data == spat.Mode.VIEW:
            return list(op.inputs)
        fragments, result = op.fragments, filled(shape_of(op.result), 0, element_of(op.result))
        corners = np.hstack([op.source_offsets(), fragments.offsets])
        kinds = np.column_stack([fragments.operand, fragments.sizes])
        distinct, kind_of = np.unique(kinds, axis=0, return_inverse=True)
        for kind, (operand, *sizes) in enumerate(distinct.tolist()):
            result = _copy_boxes(
                op.inputs[operand], result, corners[kind_of.ravel() == kind], sizes
            )
        return [result]


def _copy_boxes(source: SSAValue, dest: SSAValue, corners: Ints, sizes: list[Any]) -> SSAValue:
    """`corners` has a row for each box: its offsets in the source, and then in the destination."""

    def copy(into: SSAValue, offsets: Sequence[Index]) -> SSAValue:
        rank = len(sizes)
        part_type = tensor_of(sizes, element_of(source))
        part = extracted(source, Box([*offsets[:rank]], sizes, [1] * rank), part_type)
        return inserted(part, into, Box([*offsets[rank:]], sizes, [1] * rank))

    if len(corners) == 1:
        return copy(dest, corners[0].tolist())
    with ImplicitBuilder(body := Block(arg_types=[IndexType(), dest.type])) as (row, so_far):
        scf.YieldOp(copy(so_far, table_row(corners, row)))
    return scf.ForOp(index(0), index(len(corners)), index(1), [dest], body).results[0]


PATTERNS = (
    InlineCompute(),
    LoopOverLanes(),
    ConvertConstant(),
    ConvertLookup(),
    ConvertBlueprint(),
)
