"""Multiplying by a matrix that is larger than a crossbar: what it costs, and how it is emitted.

On crossbars of 128x128, a 300x200 matrix is 3 tall and 2 wide. The crossbars of one row tile form
an array group, which one call drives. So a product takes 3 calls, and 2 additions of their sums.
"""

from collections.abc import Callable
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
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount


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

    def calls_ns(self, context: Context) -> Amount:
        """Of one product, without the `tall - 1` additions."""
        return self.tall * context.products.mvmul(self.wide, self.group_rows, self.columns)

    def calls_pj(self, context: Context) -> Amount:
        """Of one product, in the crossbars and their converters."""
        return self.tall * context.products.array_energy(self.wide, self.group_rows, self.columns)


class RowTiles:
    """A stack of matrices, each cut into `count` array groups of equal height, as one bank.

    The last tile overlaps the one before it, with zeros there. So there is no ragged tile, and no
    call reads past the end of its vector.
    """

    def __init__(self, layer: Layer, lane: Batch, matrices: Values, count: int):
        stack, depth, self.columns = matrices.shape
        self.count, self.rows = count, ceil_div(depth, count)
        self._sum_element = layer.sum_element
        self._starts = np.minimum(np.arange(count) * self.rows, depth - self.rows)
        bank = np.zeros((stack, count, self.rows, self.columns), matrices.dtype)
        for tile in range(ceil_div(depth, self.rows)):
            own = matrices[:, tile * self.rows : (tile + 1) * self.rows]
            bank[:, tile, self.rows - own.shape[1] :] = own
        self._pick = lane.bank(bank.reshape(-1, self.rows, self.columns), layer.weight_element)

    def multiply(
        self,
        emit: Emitter,
        matrix: Linear,
        data: SSAValue,
        offset: Callable[[Linear], Expression],
        vectors: int = 1,
        tiles: tuple[Linear, int] | None = None,
    ) -> SSAValue:
        """The products, end to end, of `matrix` with vectors at `offset(i)` in `data`.

        `tiles` gives the first tile and their number, where other cores hold the rest.
        """
        first, count = tiles or (Linear(), self.count)

        def products(emit: Emitter, tile: Linear) -> SSAValue:
            (start,) = emit.lookup(tile, self._starts)
            weights = self._pick(emit, matrix * self.count + tile)

            def product(emit: Emitter, index: Linear) -> SSAValue:
                vector = emit.slice(data, start + offset(index), self.rows)
                return emit(spatial.VmmOp(vector, weights, self._sum_element))

            return emit.assemble(vectors, self.columns, product)

        return emit.loop(
            (1, count),
            products(emit, first),
            lambda e, tile, total: e(spatial.VAddOp(total, products(e, first + tile))),
        )
