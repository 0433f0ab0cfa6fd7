"""The last check before codegen: that the chip can run the program, and to its end."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.passes import ModulePass

from pimdsl.analysis.access_rules import checked_accesses
from pimdsl.analysis.accesses import cores_of, frame_of, is_instruction
from pimdsl.analysis.pairing import Pairing
from pimdsl.analysis.stage_guard import works_on
from pimdsl.analysis.transfers import End, Ends, Transfers
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import chip_of, entry_function
from pimdsl.dialects.pim.rewriting import GroupOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_verify.capacity import check_crossbars, check_memory
from pimdsl.transforms.pim_verify.dataflow import Dataflow
from pimdsl.transforms.pim_verify.groups import check_groups

_ENDS: Ends = {
    pim.SendOp: lambda op: End(True, op.data, op.peer),
    pim.ReceiveOp: lambda op: End(False, op.dest, op.peer),
}


def _check_outline(function: FuncOp) -> None:
    if function.function_type.outputs.data:
        raise IRError(function, "still returns values; its results must be trailing arguments")
    for op in function.body.ops:
        needs_core = op.regions or is_instruction(op) or isinstance(op, memref.AllocOp)
        if needs_core and not isinstance(op, CoreBase | ReturnOp):
            raise IRError(op, "must be inside a core")


def _check_transfers(transfers: Transfers, chip: Chip) -> None:
    for row in np.flatnonzero((transfers.partner < 0) | (transfers.partner >= chip.cores))[:1]:
        raise transfers.error(row, f"core {transfers.partner[row]} is not on the chip")
    Pairing(transfers).check()


@dataclass(frozen=True)
class PimVerifyPass(ModulePass):
    """Checks a bufferized program, and changes nothing.

    Every operand is static, contiguous, in bounds and in the right memory space. Buffers and
    matrices fit their core, live buffers do not overlap, and no buffer is used that nothing writes.
    At every `xdef` a core's groups fit, and each is written in full before it is used.
    Each element of a result is written once. All transfers pair up with equal sizes and without
    deadlock; for a deadlock, the error shows the cycle of waiting cores, the transfers near each,
    and where each partner is.

    ```mlir
    func.func @main() {
      pim.core_batch %lane on [0, 1] {
        %a = memref.alloc() {address = 0} : memref<8xf32, "local">
        pim.zero into %a : memref<8xf32, "local">
        pim.halt
      }
      func.return
    }
    ```
    """

    name = "pim-verify"

    @works_on("bufferized")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        _check_outline(function)
        dataflow, frames = Dataflow(function), {core: frame_of(core) for core in cores_of(function)}
        for core, root in frames.items():
            instructions = [(inner, frame) for inner, frame in root.walk() if is_instruction(inner)]
            for inner, frame in instructions:
                dataflow.add(inner, checked_accesses(inner, frame))
            check_memory(core, chip)
            fixed = check_crossbars(core, instructions, chip)
            if any(isinstance(inner, GroupOp) for inner, _ in instructions):
                check_groups(root, core.core_ids, fixed, chip)
        programs = ((root, core.core_ids) for core, root in frames.items())
        _check_transfers(Transfers.of(programs, _ENDS), chip)
        dataflow.check()
