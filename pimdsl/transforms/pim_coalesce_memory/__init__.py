"""The pass that gives each buffer its address."""

from dataclasses import dataclass
from math import inf

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from pimdsl.analysis.accesses import cores_of
from pimdsl.analysis.liveness import Lifetime, lifetimes
from pimdsl.analysis.stage_guard import works_on
from pimdsl.dialects.pim.cores import ADDRESS, CoreBase
from pimdsl.dialects.pim.module import chip_of, entry_function
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_coalesce_memory.eviction import Evictor


def _addresses(buffers: list[Lifetime], apart_below: float) -> list[int]:
    """Puts each buffer in turn at the lowest address that is free meanwhile.

    It shares memory with no other buffer at all, if it can then still end below `apart_below`.
    """
    rows = [(own.first, own.last, own.size) for own in buffers]
    first, last, size = np.array(rows, np.int64).reshape(-1, 3).T
    addresses, top = np.zeros_like(size), 0
    for n, own in enumerate(buffers):
        if top + own.size <= apart_below:
            addresses[n] = top
        else:
            live = np.flatnonzero((first[:n] <= own.last) & (last[:n] >= own.first))
            addresses[n] = _lowest_free(own.size, addresses[live], size[live])
        top = max(top, int(addresses[n]) + own.size)
    return addresses.tolist()


def _lowest_free(size: int, starts: Ints, sizes: Ints) -> int:
    """The start of the first gap between these ranges that is large enough, or else their end."""
    order = np.argsort(starts, kind="stable")
    free_from = np.maximum.accumulate(np.append(0, (starts + sizes)[order]))
    fits = np.append(free_from[:-1] + size <= starts[order], True)
    return int(free_from[fits.argmax()])


def _place_buffers(core: CoreBase, chip: Chip, *, reuse: bool) -> list[Lifetime]:
    """Gives the buffers, of which some may lie beyond the end of local memory."""
    buffers = sorted(lifetimes(core), key=lambda each: (each.first - each.last, -each.size))
    capacity = chip.local_memory_bytes // chip.element_bytes
    limits = [0] if reuse else [inf]
    if reuse and chip.core_config.rob_size > 1:
        # Buffers that are kept apart can crowd out a later one, so there are two more tries.
        limits = [capacity, capacity // 2, 0]
    for limit in limits:
        placed = list(zip(buffers, _addresses(buffers, limit), strict=True))
        for own, address in placed:
            own.buffer.attributes[ADDRESS] = IntegerAttr(address, i64)
        if all(address + own.size <= capacity for own, address in placed):
            break
    return buffers


def _fit_buffers(core: CoreBase, chip: Chip) -> None:
    evictor, word = Evictor(core, chip), chip.element_bytes
    while used := [own for own in _place_buffers(core, chip, reuse=True) if own.first <= own.last]:
        highest = max(used, key=lambda own: own.address + own.size)
        excess = (highest.address + highest.size) * word - chip.local_memory_bytes
        if excess <= 0 or not evictor.make_room(highest, used, excess):
            return


@dataclass(frozen=True)
class PimCoalesceMemoryPass(ModulePass):
    """Places buffers in local memory, such that those which are never live together share it.

    The longest-lived go first. On a chip with a `rob_size` above 1, buffers share memory only once
    it runs short, since instructions that use the same addresses cannot overlap. If the buffers do
    not fit, some move to a `pim.spill_area`, and each instruction on those works on a copy.

    - `reuse`: `false` gives each buffer memory of its own

    ```mlir
    func.func @main() {
      pim.core 0 {
        %a = memref.alloc() : memref<8xf32, "local">
        pim.zero into %a : memref<8xf32, "local">
        %b = memref.alloc() : memref<4xf32, "local">
        pim.zero into %b : memref<4xf32, "local">
        pim.halt
      }
      func.return
    }
    ```
    """

    name = "pim-coalesce-memory"

    reuse: bool = True

    @works_on("bufferized")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for core in cores_of(entry_function(op)):
            if self.reuse:
                _fit_buffers(core, chip_of(op))
            else:
                _place_buffers(core, chip_of(op), reuse=False)
