"""The mappings of a plan that has no window, and no producer on whose lanes it could run.

Its tensor is cut into boxes of `tile` elements, which `replicas` groups take in turn. With three:

    box     0 1 2 3 4 5 6
    group   0 1 2 0 1 2 0
"""

from math import prod
from typing import NamedTuple

import numpy as np

from pimdsl.building.tiling import embedding_box, matmul_box
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.layouts import physical_shape
from pimdsl.dialects.spatial.mapping import SPREAD
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import ceil_div, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates, Context
from pimdsl.strategies.candidates import geometric_counts
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount
from pimdsl.transforms.spatial_plan_resources.capacity import usable_bytes
from pimdsl.transforms.spatial_plan_resources.network import streamed_rows

_LONGEST_TILE = 8192
"""Elements. The overheads of an instruction or a transfer are negligible by then."""
_TILES_IN_MEMORY = 16
"""So many tiles must fit local memory: each operand takes slots, and layers share a core. Tuned."""
_INDEX_INSTRUCTIONS = 11
"""That turn an embedding's indices into the numbers of rows."""


def default_tile(chip: Chip) -> int:
    """The most elements in a lane without a window."""
    tile = usable_bytes(chip) // chip.element_bytes // _TILES_IN_MEMORY
    return int(np.clip(tile, 1, _LONGEST_TILE))


class _Lanes(NamedTuple):
    tile: Amount
    total: Amount
    lane_ns: Amount
    gathered: Amount
    """The inputs that a group collects, where it can finish little before all have arrived."""


def spread_candidates(op: PlanOp, context: Context) -> Candidates:
    """A mapping for each number of replicas."""
    elements = max(size_of(op.result), size_of(op.operands[0]))
    operands = max(sum(not is_constant(value) for value in op.operands), 1)
    replicas = geometric_counts(min(context.chip.cores, elements))
    if isinstance(op, spatial.MatMulPlanOp) and is_integer(op.result):
        lanes = _integer_product_lanes(op, context, replicas)
    elif isinstance(op, spatial.MatMulPlanOp):
        lanes = _product_lanes(op, context, replicas)
    elif isinstance(op, spatial.EmbeddingPlanOp):
        lanes = _embedding_lanes(op, context, replicas)
    else:
        lanes = _vector_lanes(op, context, replicas, elements, operands)
    busy_ns = lanes.lane_ns * ceil_div(lanes.total, replicas)
    held_bytes = context.held_bytes(lanes.tile)
    # Two slots for each operand and for the result, so that transfers and work can alternate.
    input_bytes = (lanes.gathered + 2 * operands * lanes.tile) * context.inputs.element_bytes
    result_bytes = (2 + context.fused_vectors) * lanes.tile * context.results.element_bytes
    found = Candidates.of(
        strategy=SPREAD,
        replicas=replicas,
        tile=lanes.tile,
        busy=busy_ns + context.setup_ns(held_bytes),
        step=np.maximum(lanes.lane_ns, busy_ns / streamed_rows(op)),
        crossbars=0,
        memory_bytes=input_bytes + result_bytes + held_bytes,
        energy=lanes.total * context.inputs.flits(lanes.tile) * context.costs.flit_energy,
    )
    return found.where(replicas <= lanes.total)


def _vector_lanes(
    op: PlanOp, context: Context, replicas: Ints, elements: int, operands: int
) -> _Lanes:
    """The replicas share each row, but a tile is at least an innermost vector if that fits."""
    most = default_tile(context.chip)
    least = min(physical_shape(op.result)[-1], most)
    tile = np.clip(ceil_div(elements, streamed_rows(op) * replicas), least, most)
    if isinstance(op, spatial.SoftmaxPlanOp):
        tile = np.maximum(tile, shape_of(op.input)[op.axis.value.data])
    # Any such plan counts as one vector instruction, on a tile that straddles two of a neighbour's.
    receive_ns, send_ns = operands * context.receive(tile, pieces=2), context.send(tile, pieces=2)
    is_priced = is_integer(op.result) and isinstance(op, PointwisePlanOp)  # with its followers
    own_ns = 0 if is_priced else context.products.vector(tile, 2)
    lane_ns = receive_ns + own_ns + send_ns + context.followers_ns(tile)
    gathered = elements / replicas * isinstance(op, spatial.MaterializeLayoutOp)
    return _Lanes(tile, ceil_div(elements, tile), lane_ns, gathered)


def _embedding_lanes(op: spatial.EmbeddingPlanOp, context: Context, replicas: Ints) -> _Lanes:
    """Global memory serves one core at a time, so replicas share only the work after the loads."""
    shape, most = shape_of(op.result), default_tile(context.chip)
    held_rows = 0 if is_constant(op.table) else shape_of(op.table)[0]
    least = min(shape[1] * max(held_rows, 1), most)
    tiles = np.clip(ceil_div(size_of(op.result), replicas), least, most)
    rows, columns = np.array([embedding_box(shape, tile, held_rows) for tile in tiles.tolist()]).T
    lanes, size = ceil_div(shape[0], rows) * ceil_div(shape[1], columns), rows * columns
    table, held = context.products, held_rows * columns
    others_ns = (np.minimum(replicas, lanes) - 1) * rows * table.global_read(columns)
    lane_ns = _INDEX_INSTRUCTIONS * context.inputs.vector(rows, 2) + context.inputs.store(rows)
    lane_ns += rows * (table.index_load() + table.load(columns)) + others_ns
    lane_ns += bool(held_rows) * (context.receive(held) + table.store(held))
    lane_ns += context.followers_ns(size) + context.send(size, pieces=2)
    return _Lanes(tiles, lanes, lane_ns, gathered=held)


def _product_lanes(op: spatial.MatMulPlanOp, context: Context, replicas: Ints) -> _Lanes:
    """A lane reads some rows of each operand, and takes the dot product of each pair."""
    *batches, _, columns = physical_shape(op.result)
    depth = shape_of(op.lhs)[-1]
    tile = max(default_tile(context.chip), depth)
    # `matmul_box` gives a lane tile / depth rows on the right, and an eighth as many on the left.
    lanes = max(ceil_div(8 * size_of(op.result) * depth**2, tile**2), prod(batches))
    lane_ns = size_of(op.result) / lanes * context.products.vector(depth, 2) + context.receive(tile)
    # A group holds its share of both operands, and one whole matrix on the right.
    gathered = (size_of(op.lhs) + size_of(op.rhs)) / replicas + depth * columns
    return _Lanes(tile, lanes, lane_ns, gathered)


def _integer_product_lanes(op: spatial.MatMulPlanOp, context: Context, replicas: Ints) -> _Lanes:
    """Wide dot products and their followers are slow, so lanes shrink until all replicas work."""
    shape, depth = shape_of(op.result), shape_of(op.lhs)[-1]
    tiles = depth * geometric_counts(max(default_tile(context.chip) // depth, 1))
    rows, columns = np.array([matmul_box(shape, depth, tile)[-2:] for tile in tiles.tolist()]).T
    lanes = np.multiply(ceil_div(shape[-2], rows), ceil_div(shape[-1], columns)) * prod(shape[:-2])
    size = rows * columns
    # `vvdmul` is charged for a full-length result of the input's width.
    lane_ns = size * context.inputs.vector(depth, 2) + context.followers_ns(size)
    lane_ns += context.receive((rows + columns) * depth, pieces=2) + context.send(size, pieces=2)
    best = (lane_ns * ceil_div(lanes, replicas[:, None])).argmin(axis=1)
    gathered = (size_of(op.lhs) + size_of(op.rhs)) / replicas + depth * shape[-1]
    return _Lanes(tiles[best], lanes[best], lane_ns[best], gathered)
