"""The pass from tensors to buffers."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects import pim
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.pim.constants import ValuesAttr, constant_array
from pimdsl.dialects.pim.cores import CoreBase, Space
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.shapes import shape_of
from pimdsl.errors import PimError
from pimdsl.transforms.bufferize_pim.conversion import Conversion, is_data
from pimdsl.transforms.bufferize_pim.copies import WHOLE_COPIES
from pimdsl.transforms.bufferize_pim.forwarding import ForwardIntoLoopArgument, ForwardIntoSlice
from pimdsl.transforms.bufferize_pim.memory import Memory
from pimdsl.transforms.bufferize_pim.views import View
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.rewriting import apply_patterns, erase_dead_ops, sink_into


class _Constants:
    """Makes each constant a buffer at the start of the function, once for each memory space."""

    def __init__(self, function: FuncOp):
        self._block = function.body.block
        self._buffers: dict[tuple[object, ...], SSAValue] = {}

    def __call__(self, source: SSAValue | np.float32, space: Space) -> SSAValue:
        if not isinstance(source, SSAValue):
            values, shape = ValuesAttr.from_array(source), (1,)
        elif isinstance(owner := source.owner, pim.ConstantOp) and isinstance(
            owner.value, ValuesAttr
        ):
            values, shape = owner.value, shape_of(source)
        else:
            values, shape = ValuesAttr.from_array(constant_array(source)), shape_of(source)
        if (key := (values, shape, space)) not in self._buffers:
            op = pim.ConstantOp(values, space.memref(shape))
            op.result.name_hint = "weights" if space == Space.CROSSBAR else "constant"
            Rewriter.insert_op(op, InsertPoint.at_start(self._block))
            self._buffers[key] = op.result
        return self._buffers[key]


@dataclass
class BufferizeCore(RewritePattern):
    """Replaces a core's body by one that works on buffers."""

    arguments: dict[SSAValue, SSAValue]
    constants: _Constants
    space: Attribute
    memcpy_op: str

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CoreBase, rewriter: PatternRewriter) -> None:
        old = op.body.block
        if not any(
            is_data(value) for inner in old.walk() for value in (*inner.operands, *inner.results)
        ):
            return
        sink_into(op)
        apply_patterns(op, [ForwardIntoSlice(), ForwardIntoLoopArgument()], repeat=False)
        new = Block(arg_types=old.arg_types)
        for before, after in zip(old.args, new.args, strict=True):
            after.name_hint = before.name_hint
        memory = Memory(op, Emitter(InsertPoint.at_end(new)), self.space, self.memcpy_op)
        memory.views.update(
            {tensor: View.whole(buffer) for tensor, buffer in self.arguments.items()}
        )
        Conversion(memory, self.constants, dict(zip(old.args, new.args, strict=True))).convert_ops(
            old
        )
        new.add_op(pim.HaltOp())
        core = type(op).create(
            properties=dict(op.properties), attributes=dict(op.attributes), regions=[Region(new)]
        )
        core.location = op.location
        rewriter.replace(op, core)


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

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.memcpy_op not in WHOLE_COPIES:
            raise PimError(f"unknown memcpy-op {self.memcpy_op!r}; use {', '.join(WHOLE_COPIES)}")
        function, chosen = entry_function(op), self.memory_space
        block = function.body.block
        if function.function_type.outputs.data:
            raise IRError(function, "still returns tensors; run convert-spatial-to-pim first")
        arguments: dict[SSAValue, SSAValue] = {
            tensor: block.insert_arg(Space.HOST.memref(shape_of(tensor)), tensor.index)
            for tensor in filter(is_data, block.args)
        }
        space = StringAttr(chosen) if isinstance(chosen, str) else IntegerAttr(chosen, i64)
        pattern = BufferizeCore(arguments, _Constants(function), space, self.memcpy_op)
        apply_patterns(function, [pattern], repeat=False)
        erase_dead_ops(function)
        for tensor in filter(is_data, block.args):
            for use in tensor.uses:
                raise IRError(use.operation, "uses an argument outside any core")
            arguments[tensor].name_hint = tensor.name_hint
            block.erase_arg(tensor)
        function.update_function_type()
