"""Any linalg op with loops, named or generic, by its indexing maps and its body.

Each operand is first given an axis for each loop, of size 1 where it does not vary. The body then
runs once, on whole tensors. A reduction is a window or a matrix product where it can be.
"""

from collections.abc import Sequence
from operator import is_

import numpy as np
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.linalg_loops import loop_nest_of
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.upstream.indexing import operand_shapes
from pimdsl.ir.shapes import require
from pimdsl.transforms.convert_linalg_to_spatial.loop_axes import LoopAxes, Looped
from pimdsl.transforms.convert_linalg_to_spatial.operands import Draft, Value, require_floats
from pimdsl.transforms.convert_linalg_to_spatial.products import Factor, contraction
from pimdsl.transforms.convert_linalg_to_spatial.scalars import FUNCTIONS, Body, extremum_of
from pimdsl.transforms.convert_linalg_to_spatial.windows import Image

_REDUCTIONS = {
    Function.ADD: (Reduction.SUM, 1),
    Function.MAX: (Reduction.MAX, 1),
    Function.MIN: (Reduction.MAX, -1),
}
"""Each with the sign of its terms: a minimum is minus the maximum of their negatives."""

_NO_REDUCTION = "its reduction is no sum, maximum or minimum"


def convert_loop_nest(build: Draft, op: Operation) -> list[Value | None]:
    """A result that nothing uses is left out, such as the indices beside torch-mlir's maxima."""
    for operand, shape in zip(op.operands, operand_shapes(op), strict=True):
        if min(shape, default=1) < 1:
            require_floats(operand)
    converter = _Converter(build, op)
    values = [converter.result(each.index) if each.uses else None for each in op.results]
    for result, value in zip(op.results, values, strict=True):
        is_returned = any(isinstance(use.operation, func.ReturnOp) for use in result.uses)
        if is_returned and isinstance(value, SSAValue):
            require_floats(result)
    return values


def convert_softmax(build: Draft, op: Operation) -> list[Value | None]:
    require_floats(op.results[0])
    axis = op.get_attr_or_prop("dimension").value.data  # pyright: ignore
    return [build.plan(spat.SoftmaxPlanOp(build.whole(op.operands[0]), axis))]


class _Converter:
    def __init__(self, build: Draft, op: Operation):
        self.build, self.op, self.nest = build, op, loop_nest_of(op)
        self.axes, self.block = LoopAxes(build, self.nest.sizes), self.nest.body
        self.first_output = len(op.operands) - len(op.results)
        self.body = Body(self.axes, self.block, self._argument)
        self.body.require_no_effects()

    def result(self, index: int) -> Value:
        assert self.block.last_op is not None
        position, yielded = self.first_output + index, self.block.last_op.operands[index]
        loops = self.nest.plain_loops(position)
        require(loops is not None, "an output's indexing map does more than to pick loops")
        layout = [[] if loop is None else [loop] for loop in loops or ()]
        reduced = [loop for loop in self.axes.loops if [loop] not in layout]
        combiner = self._combiner(position, yielded) if reduced else None
        if combiner is None:
            require(not self._accumulates(position), _NO_REDUCTION)
            return self.axes.grouped(Looped(self.body(yielded), self.axes.loops), layout)
        function, term = combiner
        total = self.axes.grouped(self._reduction(function, term, reduced), layout)
        start = self._start(self.op.operands[position], yielded.owner)
        return total if start is None else self.build.binary(function, total, start)

    def _accumulates(self, position: int) -> bool:
        """Whether the body visits an element of this output more than once."""
        own = self.nest.loops_of(position)
        return any(self.nest.sizes[loop] > 1 for loop in self.axes.loops if loop not in own)

    def _argument(self, position: int) -> Looped:
        require(position < self.first_output or not self._accumulates(position), _NO_REDUCTION)
        value = self.build.read(self.op.operands[position])
        if (loops := self.nest.plain_loops(position)) is not None:
            return Looped(value, loops)
        counters = self.axes.counters()
        origin = np.zeros([1] * max(len(counters), 1), np.int64)
        indices = [origin + each.eval(counters, []) for each in self.nest.indices[position]]  # pyright: ignore
        return self.axes.indexed(value, self.nest.shapes[position], indices)

    def _combiner(self, position: int, yielded: SSAValue) -> tuple[Function, SSAValue] | None:
        """How the body joins the result so far with a term, and that term."""
        so_far, op = self.block.args[position], yielded.owner
        if not isinstance(op, Operation) or yielded.type != f32:
            return None
        is_select = isinstance(op, arith.SelectOp)
        function = extremum_of(op, is_) if is_select else FUNCTIONS.get(op.name)
        terms = [value for value in op.operands[-2:] if value is not so_far]
        if function is None or function not in _REDUCTIONS or len(terms) != 1:
            return None
        return function, terms[0]

    def _start(self, init: SSAValue, combiner: object) -> Value | None:
        """What a reduction starts from, unless that is undefined, or a NaN that it skips."""
        start = self.build.read(init)
        skips_nan = isinstance(combiner, arith.MaxnumfOp | arith.MinnumfOp)
        is_skipped = skips_nan and isinstance(start, np.ndarray) and np.isnan(start).all()
        return None if is_skipped or isinstance(init.owner, tensor.EmptyOp) else start

    def _reduction(self, function: Function, term: SSAValue, reduced: Sequence[int]) -> Looped:
        kind, sign = _REDUCTIONS[function]
        product = term.owner
        if kind is Reduction.SUM and isinstance(product, arith.MulfOp):
            return self._sum_of_products(product.lhs, product.rhs, reduced)
        if (image := self._image(term, reduced)) and (pool := image.pool(kind, reduced, sign)):
            return pool
        layout = [[loop] for loop in self.axes.loops]
        terms = self.axes.grouped(Looped(self.body(term), self.axes.loops), layout, reduced)
        total = self.build.reduce(kind, self.build.mul(terms, sign), reduced)
        return Looped(self.build.mul(total, sign), self.axes.loops)

    def _sum_of_products(self, lhs: SSAValue, rhs: SSAValue, reduced: Sequence[int]) -> Looped:
        for x, weight in ((lhs, rhs), (rhs, lhs)):
            image = self._image(x, reduced)
            if image and (result := image.convolution(self._factor(weight), reduced)):
                return result
        return contraction(self.axes, self._factor(lhs), self._factor(rhs), reduced)

    def _image(self, scalar: SSAValue, reduced: Sequence[int]) -> Image | None:
        if scalar not in self.block.args[: self.first_output]:
            return None
        position = self.block.args.index(scalar)
        operand, indices = self.op.operands[position], self.nest.indices[position]
        return Image.found(self.axes, operand, indices, reduced)

    def _factor(self, scalar: SSAValue) -> Factor:
        if scalar.owner is self.block:
            position = self.block.args.index(scalar)
            return Factor(self._argument(position), self.nest.loops_of(position))
        computed = Looped(self.body(scalar), self.axes.loops)
        return Factor(computed, computed.varying)
