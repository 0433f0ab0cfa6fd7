"""What the chip asks of the operands of one instruction."""

from xdsl.dialects import memref
from xdsl.ir import Operation

from pimdsl.analysis.accesses import Accesses, Range, accesses, is_copy
from pimdsl.dialects.pim.arithmetic import ElementwiseOp, ReductionOp, VDropOp, VLutOp
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.embeddings import LoadRowOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame


def is_local(each: Range) -> bool:
    return isinstance(each.buffer.owner, memref.AllocOp)


def checked_accesses(op: Operation, frame: Frame) -> Accesses:
    """The accesses of an instruction, given that the chip can carry it out."""
    reads, written = found = accesses(op, frame)
    _require_spaces(op, [*reads, written] if written else reads)
    if isinstance(op, LoadRowOp):
        position = frame(op.indices[0])
        for bad in position[(position < 0) | (position >= reads[0].length)][:1]:
            raise IRError(op, f"there is no element {bad} among its indices")
    if written:
        _require_sizes(op, reads, written)
        for read in reads:
            _require_apart(op, read, written)
    return found


def _require_spaces(op: Operation, ranges: list[Range]) -> None:
    on_host = 0
    for each in ranges:
        expected = Space.LOCAL if is_local(each) else Space.HOST
        if space_of(each.buffer) != expected:
            raise IRError(op, f"an operand of type {each.buffer.type} must be in {expected} memory")
        on_host += expected == Space.HOST
    if on_host and not isinstance(op, LoadRowOp) and (on_host > 1 or not is_copy(op)):
        raise IRError(op, "only a copy can reach host memory, and on one side only")


def _require_sizes(op: Operation, reads: list[Range], written: Range) -> None:
    if isinstance(op, ReductionOp):
        length = reads[0].length
        if not length.all():
            raise IRError(op, "needs at least one element")
    elif isinstance(op, ElementwiseOp | VDropOp) or is_copy(op):
        length = written.length
    elif isinstance(op, VLutOp):
        length, reads = written.length, reads[:1]
    else:
        return
    if any(each.length is not length and (each.length != length).any() for each in reads):
        raise IRError(op, "its operands differ in size")


def _require_apart(op: Operation, read: Range, written: Range) -> None:
    if read.buffer is not written.buffer or (read is written and isinstance(op, ElementwiseOp)):
        return
    ahead = read.start - written.start
    overlaps = (ahead < written.length) & (-ahead < read.length)
    if isinstance(op, ElementwiseOp):
        overlaps &= ahead != 0
    if overlaps.any():
        raise IRError(op, "reads and writes ranges that overlap")
