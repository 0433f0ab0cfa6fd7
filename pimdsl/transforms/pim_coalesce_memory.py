"""The pass that gives each buffer its address."""

from bisect import insort
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from pimdsl.analysis.accesses import cores_of
from pimdsl.analysis.liveness import Lifetime, lifetimes
from pimdsl.analysis.stage_guard import works_on
from pimdsl.dialects.pim.cores import ADDRESS, CoreBase
from pimdsl.dialects.pim.module import entry_function


def _place_buffers(core: CoreBase, *, reuse: bool) -> None:
    """Puts each buffer, the longest-lived first, at the lowest address that is free meanwhile."""
    placed: list[tuple[int, Lifetime]] = []
    for own in sorted(lifetimes(core), key=lambda each: (each.first - each.last, -each.size)):
        address = 0
        for start, other in placed:
            if start >= address + own.size:
                break
            if not reuse or own.overlaps(other):
                address = max(address, start + other.size)
        insort(placed, (address, own), key=lambda entry: entry[0])
        own.buffer.attributes[ADDRESS] = IntegerAttr(address, i64)


@dataclass(frozen=True)
class PimCoalesceMemoryPass(ModulePass):
    """Places buffers in local memory, such that those which are never live together share it.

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
            _place_buffers(core, reuse=self.reuse)
