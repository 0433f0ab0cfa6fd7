"""The last check before codegen: that the chip can run the program, and to its end."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from pimdsl.analysis.accesses import Range, accesses, cores_of, frame_of, is_copy, is_instruction
from pimdsl.analysis.liveness import lifetimes, peak_elements
from pimdsl.analysis.transfers import Pairing, Transfers
from pimdsl.dialects import pim
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.executions import Frame
from pimdsl.dialects.pim.cores import CoreBase, Space, space_of
from pimdsl.dialects.pim.module import chip_of, entry_function, ports_of
from pimdsl.dialects.shapes import size_of
from pimdsl.dialects.weights import crossbars_used, weight_tiles
from pimdsl.target.chip import Chip


def _check_memory(core: CoreBase, chip: Chip) -> None:
    buffers = sorted(lifetimes(core), key=lambda each: each.address)
    for index, own in enumerate(buffers):
        for other in buffers[index + 1 :]:
            if other.address >= own.address + own.size:
                break
            if other.size and own.overlaps(other):
                raise IRError(other.buffer, f"shares memory with the live buffer at {own.address}")
    if (needed := peak_elements(core) * chip.element_bytes) > chip.local_memory_bytes:
        raise IRError(
            core,
            f"the network does not fit: a core needs {needed:,} bytes of local memory, and has "
            f"{chip.local_memory_bytes:,}. Raise --local-memory",
        )


def _check_crossbars(core: CoreBase, frame: Frame, chip: Chip) -> None:
    products = [(op, inner) for op, inner in frame.walk() if isinstance(op, pim.VmmOp)]
    for op, inner in products:
        tiles = weight_tiles(inner, op.inputs[1])
        if space_of(tiles.constant) != Space.CROSSBAR:
            raise IRError(op, "its matrix must be in crossbar memory")
        last = tiles.offsets + tiles.strides @ (np.array(tiles.shape) - 1)
        if (
            (tiles.offsets < 0).any()
            or (tiles.strides < 0).any()
            or (last >= size_of(tiles.constant)).any()
        ):
            raise IRError(op, "its matrix is out of the bounds of its constant")
    used = crossbars_used(
        [(inner, op.inputs[1]) for op, inner in products], frame.count, chip.crossbar_columns
    )
    if max(used) > chip.crossbars_per_core:
        raise IRError(
            core,
            f"a core needs {max(used)} crossbars, and has {chip.crossbars_per_core}. Raise --crossbar-count",
        )


class _AccessChecks:
    """Checks each instruction's operands, and that together they write each result once."""

    def __init__(self, function: FuncOp):
        self._function = function
        self._results = function.body.block.args[len(ports_of(function)[0]) :]
        self._stored: defaultdict[SSAValue, list[Range]] = defaultdict(list)

    def add(self, op: Operation, frame: Frame) -> None:
        reads, written = accesses(op, frame)
        ranges = [*reads, *filter(None, [written])]
        remote = [each for each in ranges if not isinstance(each.buffer.owner, memref.AllocOp)]
        for each in ranges:
            expected = Space.LOCAL if isinstance(each.buffer.owner, memref.AllocOp) else Space.HOST
            if space_of(each.buffer) != expected:
                raise IRError(
                    op, f"an operand of type {each.buffer.type} must be in {expected} memory"
                )
        if len(remote) > is_copy(op):
            raise IRError(op, "only a copy can reach host memory, and on one side only")
        if any(each.buffer in self._results for each in reads):
            raise IRError(op, "reads a result, which nothing orders after the core that writes it")
        if written is None:
            return
        one_size = ranges if is_copy(op) or getattr(op, "ELEMENTWISE", False) else reads
        if any((each.length != one_size[0].length).any() for each in one_size):
            raise IRError(op, "its operands differ in size")
        if is_copy(op) or isinstance(op, pim.VMvOp):
            self._require_apart(op, reads[0], written)
        if space_of(written.buffer) == Space.HOST:
            if written.buffer not in self._results:
                raise IRError(op, "writes to an input or a constant")
            self._stored[written.buffer].append(written)

    @staticmethod
    def _require_apart(op: Operation, a: Range, b: Range) -> None:
        if (
            a.buffer is b.buffer
            and ((a.start < b.start + b.length) & (b.start < a.start + a.length)).any()
        ):
            raise IRError(op, "copies between ranges that overlap")

    def finish(self) -> None:
        for result, port in zip(self._results, ports_of(self._function)[1], strict=True):
            depth = np.zeros(size_of(result) + 1, np.int32)
            for _, start, length in self._stored[result]:
                np.add.at(depth, start[length > 0], 1)
                np.add.at(depth, (start + length)[length > 0], -1)
            writes = np.cumsum(depth[:-1])
            for element in np.flatnonzero(writes != 1)[:1]:
                cause = f"element {element} of result {port.name!r} is written {writes[element]} times, not once"
                raise IRError(self._function, cause)


def _describe(op: Operation) -> tuple[bool, SSAValue, SSAValue] | None:
    if isinstance(op, pim.SendOp):
        return True, op.data, op.peer
    return (False, op.dest, op.peer) if isinstance(op, pim.ReceiveOp) else None


@dataclass(frozen=True)
class PimVerifyPass(ModulePass):
    """Checks a bufferized program, and changes nothing.

    Every operand is static, contiguous, in bounds and in the right memory space. Buffers and
    matrices fit their core, and live buffers do not overlap. Each element of a result is written
    once. All transfers pair up with equal sizes and without deadlock; for a deadlock, the error
    shows the cycle of waiting cores, the transfers near each, and where each partner is.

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

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        if function.function_type.outputs.data:
            raise IRError(function, "still returns values; its results must be trailing arguments")
        for outside in function.body.ops:
            if not isinstance(outside, CoreBase | ReturnOp) and (
                outside.regions or is_instruction(outside)
            ):
                raise IRError(outside, "must be inside a core")
        checks, programs, taken = _AccessChecks(function), [], set[int]()
        for core in cores_of(function):
            if twice := taken.intersection(core.core_ids):
                raise IRError(core, f"core {min(twice)} already has a program")
            taken.update(core.core_ids)
            programs.append((frame := frame_of(core), core.core_ids))
            for inner, own in frame.walk():
                if is_instruction(inner):
                    checks.add(inner, own)
            _check_memory(core, chip)
            _check_crossbars(core, frame, chip)
        transfers = Transfers.of(programs, _describe)
        for row in np.flatnonzero((transfers.partner < 0) | (transfers.partner >= chip.cores))[:1]:
            raise transfers.error(row, f"core {transfers.partner[row]} is not on the chip")
        Pairing(transfers).check()
        checks.finish()
