"""The pass that gives each buffer its address."""

from bisect import insort
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.analysis.liveness import Lifetime, lifetimes
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.pim.cores import ADDRESS, CoreBase
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.shapes import is_static
from pimdsl.transforms.rewriting import apply_patterns


@dataclass
class PlaceBuffers(RewritePattern):
    """Puts each buffer, the longest-lived first, at the lowest address that is free while it lives."""

    reuse: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CoreBase, rewriter: PatternRewriter) -> None:
        placed: list[tuple[int, int, Lifetime]] = []
        for own in sorted(lifetimes(op), key=lambda each: (each.first - each.last, -each.size)):
            if not is_static(own.buffer.memref):
                raise IRError(own.buffer, "a buffer needs a static size")
            address = 0
            for start, end, other in placed:
                if start < address + own.size and (not self.reuse or own.overlaps(other)):
                    address = max(address, end)
            insort(placed, (address, address + own.size, own), key=lambda entry: entry[0])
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

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(entry_function(op), [PlaceBuffers(self.reuse)], repeat=False)
