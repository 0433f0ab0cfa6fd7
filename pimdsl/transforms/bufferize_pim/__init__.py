"""The pass from tensors to buffers, in three steps for each core.

1. `forwarding` rewrites the tensor IR, so that values are built where they will end up.
2. `analysis` gives each tensor a view of a buffer, and changes nothing. Each op says what it reads,
   writes and aliases (`Bufferizable`, or a model in `models`), and `operands` decides from that.
3. `patterns` carry out the decisions, and then the ops on tensors are erased.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter

from pimdsl.analysis.accesses import cores_of
from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops, sink_into
from pimdsl.dialects.pim.cores import CoreBase, Space
from pimdsl.dialects.pim.module import entry_function
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.transforms.bufferize_pim.analysis import analyze, works_on_tensors
from pimdsl.transforms.bufferize_pim.assignment import BufferAssignment, FunctionBuffers
from pimdsl.transforms.bufferize_pim.emitter import MEMCPY_OPS, CoreEmitters
from pimdsl.transforms.bufferize_pim.forwarding import (
    BuildInCarriedValue,
    BuildInSlice,
    SplitEmptyTensor,
)
from pimdsl.transforms.bufferize_pim.pads import ExpandPad
from pimdsl.transforms.bufferize_pim.patterns import PATTERNS, ComposeIndices
from pimdsl.transforms.bufferize_pim.views import View


@dataclass(frozen=True)
class BufferizePimPass(ModulePass):
    """Gives each tensor a place in a buffer, in place unless a later read forbids it.

    That holds through loops and branches too. A pad becomes an allocation, a fill and a copy.
    Transposes, broadcasts and concatenations become copies, and an operand that is strided or on
    the host is first copied to a contiguous local buffer.

    - `memory-space`: that of new buffers, a string or an integer; only `local` compiles onward
    - `memcpy-op`: what copies within a core: `pim.memcp`, `memref.copy` or `linalg.copy`

    ```mlir
    func.func @main(%x: tensor<8xf32>, %y: memref<8xf32, "host">)
        attributes {pim.outputs = [#pim.port<"y", [8]>]} {
      pim.core 0 {
        %e = tensor.empty() : tensor<8xf32>
        %r = pim.vrelu %x into %e : tensor<8xf32>
        pim.memcp_dh %r into %y : tensor<8xf32>, memref<8xf32, "host">
        pim.halt
      }
      func.return
    }
    ```
    """

    name = "bufferize-pim"

    memory_space: str | int = Space.LOCAL.value
    memcpy_op: str = "pim.memcp"

    @works_on("pim", "bufferized")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.memcpy_op not in MEMCPY_OPS:
            raise PimError(f"unknown memcpy-op {self.memcpy_op!r}; use {', '.join(MEMCPY_OPS)}")
        space, function = self._space(), entry_function(op)
        if function.function_type.outputs.data:
            raise IRError(function, "still returns tensors; run convert-spatial-to-pim first")
        block = function.body.block
        if not all(map(is_static, filter(is_data, block.args))):
            raise IRError(function, "its arguments need static shapes")
        arguments = {
            tensor: block.insert_arg(
                Space.HOST.memref(shape_of(tensor), element_of(tensor)), tensor.index
            )
            for tensor in filter(is_data, block.args)
        }
        shared = FunctionBuffers(space, {old: View.whole(new) for old, new in arguments.items()})
        for core in cores_of(function):
            if any(map(works_on_tensors, core.walk())):
                self._bufferize(core, shared)
        erase_dead_ops(function)
        for tensor, buffer in arguments.items():
            for use in tensor.uses:
                raise IRError(use.operation, "uses an argument outside any core")
            buffer.name_hint = tensor.name_hint
            block.erase_arg(tensor)
        function.update_function_type()

    def _space(self) -> Attribute:
        chosen = self.memory_space
        if chosen in (Space.HOST, Space.CROSSBAR):
            raise PimError(f"a core cannot work in {chosen} memory; choose another memory-space")
        return StringAttr(chosen) if isinstance(chosen, str) else IntegerAttr(chosen, i64)

    def _bufferize(self, core: CoreBase, shared: FunctionBuffers) -> None:
        sink_into(core, PatternRewriter(core))
        apply_patterns(core, [SplitEmptyTensor(), ExpandPad()], repeat=False)
        apply_patterns(core, [BuildInSlice(), BuildInCarriedValue()], repeat=False)
        notes = analyze(core, shared)
        emitters = CoreEmitters(core, notes, self.memcpy_op)
        patterns = [pattern(notes.decisions, emitters) for pattern in PATTERNS]
        apply_patterns(core, [ComposeIndices(notes.kept, emitters), *patterns], repeat=False)
        _erase_replaced(notes)


def _erase_replaced(notes: BufferAssignment) -> None:
    """Going backwards, an op has lost its users by its turn, so that no use has to be replaced.

    Only a constant may still have one.
    """
    for op in reversed(notes.replaced):
        if not any(result.first_use for result in op.results):
            Rewriter.erase_op(op)
    for argument in reversed(notes.carried):  # erasing one renumbers all behind it
        argument.block.erase_arg(argument)
