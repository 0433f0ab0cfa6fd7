"""A dialect with one op, and the pass that makes it a batch of lanes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType, f32
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from pimdsl.builders import GraphBuilder
from pimdsl.dialects import spatial


@irdl_op_definition
class RowEnergyOp(IRDLOperation):
    """The sum of the squares in each row of a matrix."""

    name = "acme.row_energy"

    input = operand_def(TensorType.constr(f32))
    result = result_def(TensorType.constr(f32))

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def verify_(self) -> None:
        shape = self.input.type.get_shape()
        if len(shape) != 2 or self.result.type.get_shape() != shape[:1]:
            raise VerifyException("takes a matrix, and gives an element for each row")


ACME = Dialect("acme", [RowEnergyOp])


@dataclass(frozen=True)
class LowerAcmePass(ModulePass):
    name = "lower-acme"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for energy in [each for each in op.walk() if isinstance(each, RowEnergyOp)]:
            rows, width = energy.input.type.get_shape()
            lane = GraphBuilder(energy).lanes(rows)
            row = lane.read(energy.input, [lane.at[0], 0], [1, width])
            lane.write_tile(lane(spatial.VVDMulOp(row, row)), [1])
            Rewriter.replace_op(energy, [], lane.finish())
