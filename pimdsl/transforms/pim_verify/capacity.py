"""That buffers and matrices fit their core."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation

from pimdsl.analysis.liveness import lifetimes
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase, Space, space_of
from pimdsl.dialects.weights import crossbars_used, weight_tiles
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import size_of
from pimdsl.target.chip import Chip


def check_memory(core: CoreBase, chip: Chip) -> None:
    buffers = sorted(((own.address, own) for own in lifetimes(core)), key=lambda pair: pair[0])
    spans = [(own.first, own.last, own.size) for _, own in buffers]
    first, last, size = np.array(spans, np.int64).reshape(-1, 3).T
    for index, (address, own) in enumerate(buffers, 1):
        # Those that start within it: thousands, where short-lived buffers share an address.
        end = bisect_left(buffers, address + own.size, index, key=lambda pair: pair[0])
        near = slice(index, end)
        is_live = (size[near] > 0) & (first[near] <= own.last) & (last[near] >= own.first)
        if is_live.any():
            _, other = buffers[index + is_live.argmax()]
            raise IRError(other.buffer, f"shares memory with the live buffer at {address}")
    needed = max((address + own.size for address, own in buffers), default=0) * chip.element_bytes
    if needed > chip.local_memory_bytes:
        raise IRError(
            core,
            f"the network does not fit: a core needs {needed:,} bytes of local memory, and has "
            f"{chip.local_memory_bytes:,}. Raise --local-memory",
        )


def check_crossbars(
    core: CoreBase, instructions: Sequence[tuple[Operation, Frame]], chip: Chip
) -> Sequence[int]:
    """Gives those that each lane's constant matrices take."""
    products = [(op, frame) for op, frame in instructions if type(op) is pim.VmmOp]
    for op, frame in products:
        _check_matrix(op, frame)
    uses = [(frame, op.operands[1]) for op, frame in products]
    used = crossbars_used(uses, len(core.core_ids), chip.crossbar_columns)
    if (needed := max(used)) > chip.crossbars_per_core:
        raise IRError(
            core,
            f"the network does not fit: a core needs {needed} crossbars, and has "
            f"{chip.crossbars_per_core}. Raise --crossbar-count",
        )
    return used


def _check_matrix(op: Operation, frame: Frame) -> None:
    constant, shape, offsets, strides = weight_tiles(frame, op.operands[1])
    if space_of(constant) != Space.CROSSBAR:
        raise IRError(op, "its matrix must be in crossbar memory")
    last = offsets + strides @ (np.array(shape) - 1)
    if (offsets < 0).any() or (strides < 0).any() or (last >= size_of(constant)).any():
        raise IRError(op, "its matrix is out of the bounds of its constant")
