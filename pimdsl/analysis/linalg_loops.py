"""A linalg op as a nest of loops."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ShapedType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import Shape, shape_of

LoopNestOp = LinalgStructuredOperation | linalg.BroadcastOp | linalg.ReduceOp


@dataclass(frozen=True)
class LoopNest:
    sizes: Shape
    indices: list[tuple[AffineExpr, ...]]
    """For each operand, the index of each of its axes."""
    shapes: list[Shape]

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

    def reduces(self, operand: int) -> bool:
        """Whether some loop does not index the operand."""
        used = {loop for index in self.indices[operand] for loop in index.used_dims()}
        return len(used) < len(self.sizes)


def loop_nest_of(op: Operation, shapes: list[Shape] | None = None) -> LoopNest:
    """The loops of an op on tensors. Without `shapes`, those of its operands must be static."""
    shapes = shapes or [shape_of(t) if isinstance(t, ShapedType) else () for t in op.operand_types]
    maps, block = _maps(op, shapes), op.regions[0].block
    yielded = len(block.last_op.operands) if block.last_op else 0
    if len(block.args) != len(shapes) or yielded != len(op.results):
        raise IRError(op, "its body needs an argument for each operand and a value for each result")
    if list(op.result_types) != list(op.operand_types[len(shapes) - yielded :]):
        raise IRError(op, "its results must have the types of its outputs")
    sizes = {
        index.position: size
        for each, shape in zip(maps, shapes, strict=True)
        for index, size in zip(each.results, shape, strict=True)
        if isinstance(index, AffineDimExpr)
    }
    if len(sizes) != maps[0].num_dims:
        raise IRError(op, "each of its loops must run along an axis of some operand")
    return LoopNest(tuple(sizes[n] for n in sorted(sizes)), [each.results for each in maps], shapes)


def _maps(op: Operation, shapes: list[Shape]) -> list[AffineMap]:
    if isinstance(op, LinalgStructuredOperation):
        return [each.data for each in op.get_indexing_maps()]
    assert isinstance(op, linalg.BroadcastOp | linalg.ReduceOp)
    rank, dropped = max(map(len, shapes)), op.dimensions.get_values()
    kept = tuple(AffineDimExpr(axis) for axis in range(rank) if axis not in dropped)
    maps = [AffineMap.identity(rank), AffineMap(rank, 0, kept)]
    return maps if isinstance(op, linalg.ReduceOp) else maps[::-1]
