"""Linalg ops whose operands are indexed by plain loop counters.

Each operand is first given an axis for each loop, of size 1 where it does not vary. The body then
runs once, on whole tensors.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.linalg_loops import LoopNest, loop_nest_of
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial import Function
from pimdsl.ir.shapes import Shape, inverse, permuted
from pimdsl.transforms.convert_linalg_to_spatial.builder import Value, expect, extent
from pimdsl.transforms.convert_linalg_to_spatial.operands import Builder
from pimdsl.transforms.convert_linalg_to_spatial.scalars import FUNCTIONS, Body


def convert_loop_nest(builder: Builder, op: Operation) -> list[Value]:
    converter = _Converter(builder, op, loop_nest_of(op))
    return [converter.result(index) for index in range(len(op.results))]


class _Converter:
    def __init__(self, builder: Builder, op: Operation, nest: LoopNest):
        self.builder, self.op, self.nest = builder, op, nest
        self.sizes, self.block = nest.sizes, op.regions[0].block
        self.body = Body(builder, self.block, self._operand, len(self.sizes))

    def result(self, index: int) -> Value:
        assert self.block.last_op is not None
        position = len(self.op.operands) - len(self.op.results) + index
        loops, yielded = self._loops(position), self.block.last_op.operands[index]
        reduced = [loop for loop, size in enumerate(self.sizes) if loop not in loops and size != 1]
        if reduced or self._combiner(position, yielded):
            value = self._reduction(position, yielded, reduced)
        else:
            value = self.body(yielded)
        kept = sorted(loop for loop in loops if loop is not None)
        value = self.builder.reshape(value, permuted(extent(value), kept))
        value = self.builder.transpose(value, [kept.index(n) for n in loops if n is not None])
        sizes = iter(extent(value))
        return self.builder.reshape(value, [1 if loop is None else next(sizes) for loop in loops])

    def _loops(self, position: int) -> list[int | None]:
        loops = self.nest.plain_loops(position)
        expect(loops is not None, "an indexing map does more than to pick loops")
        return loops or []

    def _operand(self, position: int) -> Value:
        return self._along_loops(self.builder.read(self.op.operands[position]), position)

    def _along_loops(self, value: Value, position: int) -> Value:
        loops = self._loops(position)
        sizes = dict(zip(loops, extent(value), strict=False))
        used = [loop for loop in loops if loop is not None]
        value = self.builder.reshape(value, [sizes[loop] for loop in used])
        value = self.builder.transpose(value, [used.index(loop) for loop in sorted(used)])
        return self.builder.reshape(value, [sizes.get(n, 1) for n in range(len(self.sizes))])

    def _combiner(self, position: int, yielded: SSAValue) -> Operation | None:
        """The op that adds a term to the result so far, or takes the larger or smaller of them."""
        so_far, op = self.block.args[position], yielded.owner
        is_plain = so_far.get_user_of_unique_use() is op and yielded.has_one_use()
        if isinstance(op, Operation) and is_plain and self.nest.reduces(position):
            return op if FUNCTIONS.get(type(op)) in ("add", "max", "min") else None
        return None

    def _reduction(self, position: int, yielded: SSAValue, reduced: list[int]) -> Value:
        combiner = self._combiner(position, yielded)
        expect(combiner, "its reduction is no sum, maximum or minimum")
        assert combiner is not None
        function = FUNCTIONS[type(combiner)]
        (term,) = set(combiner.operands) - {self.block.args[position]}
        start = self.builder.start_of(self.op.operands[position], function)
        start = None if start is None else self._along_loops(start, position)
        if function is Function.ADD and isinstance(term.owner, arith.MulfOp):
            for rows, columns in (term.owner.operands, reversed(term.owner.operands)):
                if (product := self._product(rows, columns, reduced, start)) is not None:
                    return product
        total = self.builder.reduce(function, self._spread(self.body(term), reduced), reduced)
        return self.builder.accumulate(function, total, start)

    def _spread(self, value: Value, loops: Sequence[int]) -> Value:
        sizes = [self.sizes[n] if n in loops else size for n, size in enumerate(extent(value))]
        return self.builder.broadcast(value, sizes)

    def _varying(self, scalar: SSAValue) -> set[int]:
        """The loops of more than one step that index an argument of the body."""
        loops = self._loops(self.block.args.index(scalar))
        return {loop for loop in loops if loop is not None and self.sizes[loop] != 1}

    def _product(
        self, lhs: SSAValue, rhs: SSAValue, depth: list[int], start: Value | None
    ) -> Value | None:
        """A matrix product, if `lhs` can be its left side and `rhs` its right."""
        builder = self.builder
        if not {lhs, rhs} <= set(self.block.args) or isinstance(self.body(lhs), np.ndarray):
            return None
        left, right = self._varying(lhs), self._varying(rhs)
        batch, columns = sorted(left & right - set(depth)), sorted(right - left - set(depth))
        rows = [loop for loop in range(len(self.sizes)) if loop not in {*batch, *columns, *depth}]
        x, y = self._spread(self.body(lhs), [*left, *depth]), self.body(rhs)
        if isinstance(y, np.ndarray) and batch:
            return None
        x = self._grouped(x, batch, rows, depth)
        y = self._grouped(self._spread(y, [*right, *depth]), batch, columns, depth)
        if isinstance(y, np.ndarray):
            bias = None
            if isinstance(start, np.ndarray) and prod(permuted(start.shape, rows)) == 1:
                bias, start = builder.ssa(builder.reshape(self._spread(start, columns), [-1])), None
            product = spatial.GemmPlanOp(builder.ssa(x), builder.ssa(y.T), bias)
        else:
            product = spatial.MatMulPlanOp(builder.ssa(x), y)
        order = [*batch, *rows, *columns, *depth]
        sizes = [self.sizes[n] if n in (left | right) - set(depth) else 1 for n in order]
        value = builder.transpose(builder.reshape(builder.emit(product), sizes), inverse(order))
        return builder.accumulate(Function.ADD, value, start)

    def _grouped(self, value: Value, batch: list[int], rows: list[int], depth: list[int]) -> Value:
        """A matrix, or a batch of them, with each group of loops joined into one axis."""
        shape: Shape = extent(value)
        order = [*batch, *rows, *depth]
        order += [loop for loop in range(len(shape)) if loop not in order]
        groups = [batch, rows, depth] if batch else [rows, depth]
        sizes = [prod(permuted(shape, group)) for group in groups]
        return self.builder.reshape(self.builder.transpose(value, order), sizes)
