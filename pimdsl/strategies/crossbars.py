"""Multiplying by a matrix that is larger than a crossbar: what it costs, and how it is emitted.

On crossbars of 128x128, a 300x200 matrix is 3 tall and 2 wide. The crossbars of one row tile form
an array group, which one call drives. So a product takes 3 calls, and 2 additions of their sums.

A core that overlaps instructions can run those 3 calls at once, if the additions wait until after
them. With a second copy of the matrix it can multiply two vectors at once: an `interleave` of 6.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch
from pimdsl.building.linear import Expression, Linear
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import Values
from pimdsl.ir.shapes import ceil_div
from pimdsl.strategies.candidates import Context
from pimdsl.strategies.layer import Layer
from pimdsl.target.bursts import burst_time
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount

Offset = Callable[[Emitter, Linear], Expression]
"""Where the vector with some index starts."""
Product = Callable[[Emitter, Linear], SSAValue]
"""Emits the product for an index."""


def copies_for(interleave: Amount, tall: Amount, vectors: Amount) -> Amount:
    """The copies of a matrix that `vectors` take in turn. 6 vectors need no more than 3 of 4."""
    vectors = np.maximum(vectors, 1)
    rounds = ceil_div(vectors, np.maximum(interleave // np.maximum(tall, 1), 1))
    return ceil_div(vectors, rounds)


class TiledMatrix(NamedTuple):
    """The size of a matrix, in crossbars."""

    tall: Amount
    wide: Amount
    group_rows: Amount
    """The rows in use in each array group."""
    columns: Amount

    @staticmethod
    def of(chip: Chip, rows: Amount, columns: Amount) -> "TiledMatrix":
        tall, wide = ceil_div(rows, chip.crossbar_rows), ceil_div(columns, chip.crossbar_columns)
        return TiledMatrix(tall, wide, ceil_div(rows, np.maximum(tall, 1)), columns)

    @property
    def crossbars(self) -> Amount:
        return self.tall * self.wide

    @property
    def rows(self) -> Amount:
        return self.tall * self.group_rows

    def calls_ns(self, context: Context, vectors: Amount = 1, interleave: Amount = 1) -> Amount:
        """Of one product, without the `tall - 1` additions, as one of `vectors` in a row."""
        costs, group = context.products, (self.wide, self.group_rows, self.columns)
        one_by_one = self.tall * costs.mvmul(*group)
        if np.all(interleave == 1):
            return one_by_one
        vectors = np.maximum(vectors, 1)
        groups = self.tall * copies_for(interleave, self.tall, vectors)
        burst = burst_time(costs, costs.mvmul_stages(*group), self.tall * vectors, groups)
        return np.where((interleave > 1) & (self.tall > 0), burst / vectors, one_by_one)

    def gains_from(self, interleave: Amount, vectors: Amount) -> Amount:
        """Whether more calls overlap than with the next smaller `interleave` that is tried."""
        smaller = 2 ** np.ceil(np.log2(interleave) - 1).astype(np.int64).clip(0)
        groups = self.tall * copies_for(interleave, self.tall, vectors)
        return groups > np.where(
            smaller > 1, self.tall * copies_for(smaller, self.tall, vectors), 1
        )

    def calls_pj(self, context: Context) -> Amount:
        """Of one product, in the crossbars and their converters."""
        return self.tall * context.products.array_energy(self.wide, self.group_rows, self.columns)


class RowTiles:
    """A stack of matrices, each cut into `count` array groups of equal height, as one bank.

    The last tile overlaps the one before it, with zeros there. So there is no ragged tile, and no
    call reads past the end of its vector.
    """

    def __init__(
        self, layer: Layer, lane: Batch, matrices: Values, count: int, vectors: int, parts: int = 1
    ):
        """A lane multiplies up to `vectors` in a row, and holds one of `parts` of the tiles."""
        stack, depth, self.columns = matrices.shape
        self.count, self.rows = count, ceil_div(depth, count)
        self._own_tiles = count // parts
        self._copies = int(copies_for(layer.mapping.interleave, self._own_tiles, vectors))
        self._adds_last = layer.mapping.interleave > 1 and self._own_tiles > 1
        self._sum_element = layer.sum_element
        self._starts = np.minimum(np.arange(count) * self.rows, depth - self.rows)
        bank = np.zeros((stack, count, self.rows, self.columns), matrices.dtype)
        for tile in range(ceil_div(depth, self.rows)):
            own = matrices[:, tile * self.rows : (tile + 1) * self.rows]
            bank[:, tile, self.rows - own.shape[1] :] = own
        bank = bank.reshape(-1, self.rows, self.columns).repeat(self._copies, axis=0)
        self._pick = lane.bank(bank, layer.weight_element)

    def multiply(
        self,
        emit: Emitter,
        matrix: Linear,
        data: SSAValue,
        offset: Offset,
        vectors: int = 1,
        part: Expression = 0,
    ) -> SSAValue:
        """The products, end to end, of `matrix` with vectors at `offset(emit, i)` in `data`."""
        call = partial(self._call, matrix, data, offset)
        first = Linear.of(part) * self._own_tiles
        if self._adds_last:
            return self._interleaved(emit, call, first, vectors, (Linear(), Linear(vectors)))

        def products(emit: Emitter, tile: Linear) -> SSAValue:
            return emit.assemble(vectors, self.columns, call(emit, tile))

        return self._sum_of_tiles(emit, first, products)

    def multiply_some(
        self,
        emit: Emitter,
        matrix: Linear,
        data: SSAValue,
        offset: Offset,
        vectors: int,
        span: tuple[Linear, Linear],
    ) -> SSAValue:
        """The same, but only the products from the first of `span` to its end are written."""
        if self._adds_last:
            call = partial(self._call, matrix, data, offset)
            return self._interleaved(emit, call, Linear(), vectors, span)

        def multiply(emit: Emitter, index: Linear, made: SSAValue) -> SSAValue:
            start = offset(emit, index)
            call = partial(self._call, matrix, data, lambda *_: start)
            product = self._sum_of_tiles(emit, Linear(), lambda e, tile: call(e, tile)(e, index))
            return emit.put(made, index * self.columns, product)

        made = emit.empty(vectors * self.columns, element=self._sum_element)
        return emit.loop(span, made, multiply)

    def _call(
        self, matrix: Linear, data: SSAValue, offset: Offset, emit: Emitter, tile: Linear
    ) -> Product:
        """What all vectors share is emitted here, outside their loop."""
        (start,) = emit.lookup(tile, self._starts)
        first_copy = (matrix * self.count + tile) * self._copies
        shared = self._pick(emit, first_copy) if self._copies == 1 else None

        def product(emit: Emitter, index: Linear) -> SSAValue:
            weights = shared
            if weights is None:
                weights = self._pick(emit, first_copy + emit.remainder(index, self._copies))
            vector = emit.slice(data, start + offset(emit, index), self.rows)
            return emit(spatial.VmmOp(vector, weights, self._sum_element))

        return product

    def _sum_of_tiles(self, emit: Emitter, first: Linear, products: Product) -> SSAValue:
        return emit.loop(
            (1, self._own_tiles),
            products(emit, first),
            lambda e, tile, total: e(spatial.VAddOp(total, products(e, first + tile))),
        )

    def _interleaved(
        self,
        emit: Emitter,
        call: Callable[[Emitter, Linear], Product],
        first: Linear,
        vectors: int,
        span: tuple[Linear, Linear],
    ) -> SSAValue:
        """All calls, each into a place of its own, and then the additions in the usual order."""
        size, others = vectors * self.columns, self._own_tiles - 1

        def multiply(
            emit: Emitter, index: Linear, total: SSAValue, rest: SSAValue
        ) -> list[SSAValue]:
            def other_tile(emit: Emitter, other: Linear, rest: SSAValue) -> SSAValue:
                product = call(emit, first + other + 1)(emit, index)
                return emit.put(rest, other * size + index * self.columns, product)

            total = emit.put(total, index * self.columns, call(emit, first)(emit, index))
            return [total, emit.loop(others, rest, other_tile)]

        buffers = [emit.empty(each, element=self._sum_element) for each in (size, others * size)]
        total, rest = emit.loop_carrying(span, buffers, multiply)
        start, length = span[0] * self.columns, (span[1] - span[0]) * self.columns

        def add(emit: Emitter, other: Linear, total: SSAValue) -> SSAValue:
            addend = emit.slice(rest, other * size + start, length)
            if length.static == size:
                return emit(spatial.VAddOp(total, addend))
            return accumulate(emit, total, start, addend, length)

        return emit.loop(others, total, add)


def accumulate(
    emit: Emitter, total: SSAValue, to: Expression, addend: SSAValue, size: Expression
) -> SSAValue:
    """`total`, with `addend` added to `size` of its elements from `to` on."""
    return emit.put(total, to, emit(spatial.VAddOp(emit.slice(total, to, size), addend)))
