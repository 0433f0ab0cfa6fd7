"""The mappings of a product of two run-time tensors, where crossbars may be rewritten.

A lane multiplies some vectors by some columns of one matrix: by a dot product for each pair, or by
writing the columns to crossbars. On rram144, a crossbar call takes as long as about 30 dot
products, and replaces up to 128. So crossbars pay where a matrix is that wide, and has several
vectors. Fewer in a lane let more cores work, but each lane writes its matrix again.

Both kinds of lane are priced here by the same rules, so that the planner can compare them.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.tiling import even_piece, matmul_box
from pimdsl.building.written import written_box
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.layouts import order_of, physical_shape
from pimdsl.dialects.spatial.mapping import SPREAD, WRITTEN
from pimdsl.dialects.spatial.rewriting import matmul_time
from pimdsl.ir.elements import bits_per_element, is_integer
from pimdsl.ir.shapes import Shape, ceil_div, shape_of, size_of
from pimdsl.strategies import Candidates, Context
from pimdsl.strategies.candidates import geometric_counts
from pimdsl.target.costs import Amount
from pimdsl.target.isa import Opcode
from pimdsl.transforms.spatial_plan_resources.capacity import usable_bytes
from pimdsl.transforms.spatial_plan_resources.spread import default_tile

_NARROWER_TILES = (2, 4, 8)
"""A lane may have such a share of a crossbar's columns, for a core with little memory."""
_GROUPS_RATIO = 1.15
"""Finer than usual, so that the counts that divide the heads evenly are among those tried."""

Boxes = dict[Shape, tuple[int, int]]
"""The boxes that a lane could make, each with a `row_block` and a `tile` that give it."""


class _Work(NamedTuple):
    """What a lane does once it has its operands."""

    ns: Amount
    pj: Amount
    crossbars: Amount
    sums: int
    """The tiles of them that it holds at once."""


def product_candidates(op: spatial.MatMulPlanOp, context: Context) -> Candidates:
    product = _Product(op, context)
    offers = {SPREAD: product.dot_product_boxes()}
    if not is_integer(op.rhs) or product.matrix_costs.bits <= context.chip.weight_bits:
        offers[WRITTEN] = product.written_boxes()
    room = usable_bytes(context.chip)
    return Candidates.joined([_best(product.estimates(*each), room) for each in offers.items()])


def _best(found: Candidates, room: int) -> Candidates:
    """For each number of groups: the quickest that fits, and that with the fewest crossbars."""
    keep, excess = [], np.maximum(found["memory_bytes"] - room, 0)
    for keys in ([found["busy"]], [found["busy"], found["crossbars"]]):
        order = np.lexsort([*keys, excess, found.groups])
        keep.append(order[np.unique(found.groups[order], return_index=True)[1]])
    return found.where(np.unique(np.concatenate(keep)))


def _pieces(value: SSAValue, box: Shape) -> int:
    """The contiguous runs that make up a box of a tensor, each of which is a transfer."""
    run = 1
    for axis, size in zip(order_of(value)[::-1], physical_shape(value)[::-1], strict=True):
        run *= min(box[axis], size)
        if box[axis] < size:
            break
    return ceil_div(prod(box), run)


class _Product:
    def __init__(self, op: spatial.MatMulPlanOp, context: Context):
        self._op, self._context, self._chip = op, context, context.chip
        self._shape, self._depth, order = (
            shape_of(op.result),
            shape_of(op.lhs)[-1],
            order_of(op.rhs),
        )
        self._is_by_rows = order.index(len(order) - 1) < order.index(len(order) - 2)
        self.matrix_costs = context.costs.at(bits_per_element(op.rhs, context.chip))

    def dot_product_boxes(self) -> Boxes:
        tiles = self._depth * geometric_counts(max(default_tile(self._chip) // self._depth, 1))
        return {matmul_box(self._shape, self._depth, tile): (1, tile) for tile in tiles.tolist()}

    def written_boxes(self) -> Boxes:
        chip, shape, rhs = self._chip, self._shape, shape_of(self._op.rhs)
        most = min(chip.crossbars_per_core, ceil_div(shape[-1], chip.crossbar_columns))
        widths = (geometric_counts(most, 2) * chip.crossbar_columns).tolist()
        widths += [chip.crossbar_columns // share for share in _NARROWER_TILES]
        vectors = prod(shape[:-1]) // prod(rhs[:-2])
        return {
            written_box(shape, rhs, block, tile): (block, tile)
            for block in ceil_div(vectors, geometric_counts(vectors)).tolist()
            for tile in (even_piece(shape[-1], width) for width in widths)
        }

    def estimates(self, strategy: str, boxes: Boxes) -> Candidates:
        """For each box, and each number of groups."""
        op, context, depth, matrix_costs = self._op, self._context, self._depth, self.matrix_costs
        table = [
            (*choice, prod(box[:-1]), box[-1], prod(map(ceil_div, self._shape, box)))
            for box, choice in boxes.items()
        ]
        block, tile, vectors, columns, lanes = np.array(table).T[..., None]
        turns = ceil_div(lanes, geometric_counts(self._chip.cores, _GROUPS_RATIO))
        replicas, size = ceil_div(lanes, turns), vectors * columns

        work = (self._on_crossbars if strategy == WRITTEN else self._by_dots)(vectors, columns)
        moving_ns, matrix_ns = np.array(list(map(self._transfers_ns, boxes))).T[..., None]
        # A group's lanes are neighbours, so it gets few matrices, and each of them once.
        matrices = np.minimum(turns, ceil_div(size_of(op.rhs), replicas * columns * depth))
        busy_ns = turns * (work.ns + context.followers_ns(size) + moving_ns) + matrices * matrix_ns

        # A group collects its share of both operands, since it can finish little before all arrive.
        collects = not context.spills
        gathered = collects * np.minimum(turns * vectors * depth, size_of(op.lhs))
        memory = (gathered + vectors * depth) * context.inputs.element_bytes
        memory += (collects * matrices + 2) * columns * depth * matrix_costs.element_bytes
        memory += work.sums * size * context.sums.element_bytes
        result_bytes = (2 + context.fused_vectors) * size * context.results.element_bytes

        flits = lanes * context.inputs.flits(vectors * depth)
        flits = flits + replicas * matrices * matrix_costs.flits(columns * depth)
        return Candidates.of(
            strategy=strategy,
            replicas=replicas,
            tile=tile,
            row_block=block,
            busy=busy_ns + context.setup_ns(context.held_bytes(size)),
            step=busy_ns,
            crossbars=work.crossbars,
            memory_bytes=memory + result_bytes + context.held_bytes(size),
            energy=lanes * work.pj + flits * context.costs.flit_energy,
        )

    def _transfers_ns(self, box: Shape) -> tuple[float, float]:
        """For a lane's vectors and results, and for its matrix."""
        op, context, depth = self._op, self._context, self._depth
        vectors, matrix = (*box[:-1], depth), (*[1] * (len(box) - 2), box[-1], depth)
        moving_ns = context.receive(prod(vectors), _pieces(op.lhs, vectors))
        moving_ns += context.send(prod(box), _pieces(op.result, box))
        of_matrix = replace(context, input_bits=self.matrix_costs.bits)
        return moving_ns, of_matrix.receive(prod(matrix), _pieces(op.rhs, matrix))

    def _transposing_ns(self, rows: Amount, columns: Amount) -> Amount:
        """A gather for each row of the result."""
        return rows * self.matrix_costs.vector_instruction(Opcode.VMV, columns)

    def _by_dots(self, vectors: Amount, columns: Amount) -> _Work:
        costs, count = self._context.products, vectors * columns
        ns = count * (costs.vector_instruction(Opcode.VVDMUL, self._depth) + costs.cycle)
        ns = ns + self._is_by_rows * self._transposing_ns(columns, self._depth)
        pj = count * sum(costs.vector_instruction_energy(Opcode.VVDMUL, self._depth))
        return _Work(ns, pj, crossbars=0, sums=1)

    def _on_crossbars(self, vectors: Amount, columns: Amount) -> _Work:
        context, depth, matrix_costs = self._context, self._depth, self.matrix_costs
        bands = ceil_div(depth, self._chip.crossbar_rows)
        rows, crossbars = depth / bands, ceil_div(columns, self._chip.crossbar_columns)
        ns = bands * matmul_time(context.products, matrix_costs.bits, vectors, rows, columns)
        ns += (bands - 1) * context.sums.vector(vectors * columns, 2)
        ns += (not self._is_by_rows) * self._transposing_ns(depth, columns)
        pj = bands * vectors * sum(context.products.mvmul_energy(crossbars, rows, columns))
        pj = pj + sum(matrix_costs.write_energy(depth, columns))
        return _Work(ns, pj, crossbars, sums=min(bands, 2))
