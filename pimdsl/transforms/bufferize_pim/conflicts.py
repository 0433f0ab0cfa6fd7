"""Whether an op may write a buffer in place, or someone still needs what it holds."""

from xdsl.dialects import scf, tensor
from xdsl.ir import Block, Operation, SSAValue, Use

from pimdsl.analysis.liveness import Positions
from pimdsl.dialects.pim.bufferizable import Bufferizable
from pimdsl.ir.executions import box_of
from pimdsl.transforms.bufferize_pim.views import View, slice_key


def is_undefined(value: SSAValue) -> bool:
    return type(value.owner) is tensor.EmptyOp


class Conflicts:
    """Answers for the ops of one core, from the order in which they run."""

    def __init__(self, core: Operation):
        self._positions = Positions(core)
        self._reads: dict[SSAValue, list[tuple[int, Use]]] = {}

    def is_needed(self, value: SSAValue, view: View, writer: Operation, written: View) -> bool:
        """Whether `value`, which lies in `view`, is read after `writer` has changed `written`."""
        reads, now = self._reads_of(value), self._positions.first[writer]
        if not reads or not view.may_overlap(written):
            return False
        repeated, skipped = self._surroundings(value, writer)
        for at, use in reads:
            if at in repeated:
                return True
            runs_later = at > now and not any(at in branches for branches in skipped)
            if runs_later and not _replaces(use, view, written):
                return True
        return False

    def outlives(self, value: SSAValue, op: Operation) -> bool:
        """Whether a value of the same block is read inside `op` or after it."""
        now = self._positions.first[op]
        return any(at > now for at, _ in self._reads_of(value))

    def _reads_of(self, value: SSAValue) -> list[tuple[int, Use]]:
        if (reads := self._reads.get(value)) is None:
            uses = () if is_undefined(value) else filter(_reads, value.uses)
            reads = [(self._positions.first[use.operation], use) for use in uses]
            self._reads[value] = reads
        return reads

    def _surroundings(self, value: SSAValue, writer: Operation) -> tuple[range, list[range]]:
        """The outermost loop that repeats the writer but not the value; the branches not taken."""
        first, last = self._positions.first, self._positions.last
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        repeated, skipped, block = range(0), list[range](), writer.parent
        while block is not home:
            assert block is not None and block.last_op is not None
            parent = block.parent_op()
            assert parent is not None
            if type(parent) is scf.ForOp:
                repeated = range(first[parent] + 1, last[parent] + 1)
            else:
                skipped.append(range(last[block.last_op] + 1, last[parent] + 1))
            block = parent.parent
        return repeated, skipped


def _reads(use: Use) -> bool:
    op = use.operation
    return not isinstance(op, Bufferizable) or op.usage(use.index).reads


def _replaces(use: Use, view: View, written: View) -> bool:
    """Whether the use is an insertion that covers all that was written."""
    op = use.operation
    if not written.path or type(op) is not tensor.InsertSliceOp or use.index != 1:
        return False
    covered = (*view.path, slice_key(box_of(op), op.operands[1]))
    return written.path[: len(covered)] == covered
