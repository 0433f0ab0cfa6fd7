"""The pass that does at compile time what depends only on constants."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.accesses import buffer_of, is_copy
from pimdsl.analysis.liveness import users_of
from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.emitter import Emitter
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.module import chip_of, entry_function
from pimdsl.ir.elements import element_of
from pimdsl.ir.walking import ops_inside
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_fold_host_constants.evaluation import contents_after, costs_for, time_of
from pimdsl.transforms.pim_fold_host_constants.preparations import Preparation, preparations_in


def _blocks_that_load(constants: list[Operation]) -> list[Block]:
    """Where the buffers are allocated that constants go to. No other block has anything to fold."""
    on_host = [op.results[0] for op in constants if space_of(op.results[0]) == Space.HOST]
    loads = [user for constant in on_host for user in users_of(constant) if is_copy(user)]
    owners = [buffer_of(load.operands[1]).owner for load in loads]
    return list({op.parent: None for op in owners if isinstance(op, memref.AllocOp) and op.parent})


def _fold(preparation: Preparation, function: FuncOp) -> None:
    """Replaces the steps by a load for each buffer that is used afterwards."""
    if (contents := contents_after(preparation)) is None:
        return
    for buffer, (start, end, writer) in preparation.outcomes().items():
        on_host = Space.HOST.memref([end - start], element_of(buffer))
        constant = pim.ConstantOp(contents[buffer][start:end], on_host)
        constant.result.name_hint = "folded"
        Rewriter.insert_op(constant, InsertPoint.at_start(function.body.block))
        emit = Emitter(InsertPoint.before(writer))
        indices = [emit.index(each) for each in (0, start, end - start)]
        load = emit.insert(pim.MemcpHostToCoreOp([constant.result], buffer, indices))
        load.location, load.attributes = writer.location, dict(writer.attributes)
    for step in preparation.steps:
        Rewriter.erase_op(step.op)


@dataclass(frozen=True)
class PimFoldHostConstantsPass(ModulePass):
    """Does at compile time what depends only on constants.

    A buffer that copies, fills, gathers and vector ops prepare from host constants alone, alike in
    all lanes and iterations and before any other use of it, becomes one load of a new constant, if
    the chip is quicker that way. Constants that nothing uses disappear.

    ```mlir
    func.func @main(%y: memref<2xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [2]>]} {
      %c = pim.constant #pim.values<[-1.0, 2.0]> : memref<2xf32, "host">
      pim.core 0 {
        %a = memref.alloc() : memref<2xf32, "local">
        pim.memcp_hd %c into %a : memref<2xf32, "host">, memref<2xf32, "local">
        pim.vrelu %a into %a : memref<2xf32, "local">
        pim.memcp_dh %a into %y : memref<2xf32, "local">, memref<2xf32, "host">
        pim.halt
      }
      func.return
    }
    ```
    """

    name = "pim-fold-host-constants"

    @works_on("bufferized")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, costs = entry_function(op), Costs(chip_of(op))
        constants: list[Operation] = [
            each for each in ops_inside(function) if type(each) is pim.ConstantOp
        ]
        # Each block is looked at after those inside it have changed, and before it may be erased.
        for block in sorted(_blocks_that_load(constants), key=_depth, reverse=True):
            for preparation in preparations_in(block):
                loads = [
                    costs_for(costs, buffer).load(end - start)
                    for buffer, (start, end, _) in preparation.outcomes().items()
                ]
                if sum(loads) < time_of(preparation, costs):
                    _fold(preparation, function)
        erase_dead_ops(function)


def _depth(block: Block) -> int:
    parent = block.parent_block()
    return 0 if parent is None else 1 + _depth(parent)
