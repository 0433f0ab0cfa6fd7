"""A linalg op as a nest of loops."""

from dataclasses import dataclass

from xdsl.ir import Block, Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.upstream.bodies import body_of
from pimdsl.dialects.upstream.indexing import indexing_maps, loop_sizes, operand_shapes
from pimdsl.dialects.upstream.ops import verify_body
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import Shape


@dataclass(frozen=True)
class LoopNest:
    sizes: Shape
    indices: list[tuple[AffineExpr, ...]]
    """For each operand, the index of each of its axes."""
    shapes: list[Shape]
    body: Block

    def plain_loops(self, operand: int) -> list[int | None] | None:
        """The loop along each axis, or None for one of size 1; None if the indices do more."""
        loops: list[int | None] = []
        for index, size in zip(self.indices[operand], self.shapes[operand], strict=True):
            if isinstance(index, AffineDimExpr) and index.position not in loops:
                loops.append(index.position)
            elif size == 1:
                loops.append(None)
            else:
                return None
        return loops

    def loops_of(self, operand: int) -> set[int]:
        return {loop for index in self.indices[operand] for loop in index.used_dims()}

    def reduces(self, operand: int) -> bool:
        """Whether some loop does not index the operand."""
        return len(self.loops_of(operand)) < len(self.sizes)


def loop_nest_of(op: Operation, shapes: list[Shape] | None = None) -> LoopNest:
    """The loops of an op. Without `shapes`, those of its operands must be static."""
    shapes = shapes or operand_shapes(op)
    try:
        verify_body(op)
        maps = indexing_maps(op)
        sizes = loop_sizes(maps, shapes)
    except VerifyException as error:
        raise IRError(op, str(error)) from None
    return LoopNest(sizes, [each.results for each in maps], shapes, body_of(op))
