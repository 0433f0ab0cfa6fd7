"""The pass from tensors to buffers."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.accesses import cores_of
from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.emitter import Emitter
from pimdsl.building.rewriting import erase_dead_ops, sink_into
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase, Space
from pimdsl.dialects.pim.module import entry_function
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.transforms.bufferize_pim.constants import Constants
from pimdsl.transforms.bufferize_pim.conversion import Conversion
from pimdsl.transforms.bufferize_pim.copies import MEMCPY_OPS
from pimdsl.transforms.bufferize_pim.forwarding import forward_destinations
from pimdsl.transforms.bufferize_pim.memory import Memory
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
        block, constants = function.body.block, Constants(function)
        if not all(map(is_static, filter(is_data, block.args))):
            raise IRError(function, "its arguments need static shapes")
        arguments = {
            tensor: block.insert_arg(Space.HOST.memref(shape_of(tensor)), tensor.index)
            for tensor in filter(is_data, block.args)
        }
        views: dict[SSAValue, View] = {old: View.whole(new) for old, new in arguments.items()}
        for core in filter(_works_on_tensors, cores_of(function)):
            self._bufferize(core, space, constants, views)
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

    def _bufferize(
        self,
        core: CoreBase,
        space: Attribute,
        constants: Constants,
        arguments: dict[SSAValue, View],
    ) -> None:
        sink_into(core, PatternRewriter(core))
        forward_destinations(core)
        old = core.body.block
        new = Block(arg_types=old.arg_types)
        memory = Memory(core, Emitter(InsertPoint.at_end(new)), space, self.memcpy_op, constants)
        memory.views.update(arguments)
        Conversion(memory).convert_block(old, new)
        new.add_op(pim.HaltOp())
        replacement = type(core).create(
            properties=core.properties, attributes=core.attributes, regions=[Region(new)]
        )
        replacement.location = core.location
        Rewriter.replace_op(core, replacement)


def _works_on_tensors(core: CoreBase) -> bool:
    return any(is_data(value) for op in core.walk() for value in (*op.operands, *op.results))
