"""Whether an op may write a buffer in place, or someone still needs what it holds."""

from collections.abc import Hashable

from xdsl.dialects import scf, tensor
from xdsl.ir import Block, Operation, SSAValue, Use

from pimdsl.dialects.executions import box_of
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.shapes import shape_of
from pimdsl.transforms.bufferize_pim.views import View


def slice_key(op: Operation, whole: SSAValue) -> Hashable:
    return (shape_of(whole), *map(tuple, box_of(op)))


def overwrites_destination(op: Operation) -> bool:
    return isinstance(op, DestinationOp) and (not op.indices or op.COMMUNICATES)


class Conflicts:
    """Answers for the ops of one core, from the order in which they run."""

    def __init__(self, core: Operation):
        self._position = {op: index for index, op in enumerate(core.walk())}
        self._last: dict[Operation | Block, int] = {}
        for op in core.walk(reverse=True, region_first=True):
            for node in (op, op.parent):
                if node is not None:
                    ends = [
                        self._last[block]
                        for region in op.regions
                        for block in region.blocks
                        if block in self._last
                    ]
                    self._last.setdefault(node, max(ends, default=self._position[op]))

    def _contains(self, outer: Operation, inner: Operation | None) -> bool:
        return self._position[outer] < self._position.get(inner, -1) <= self._last[outer]  # pyright: ignore

    def is_needed(self, value: SSAValue, view: View, writer: Operation, written: View) -> bool:
        """Whether `value`, which lies in `view`, is read after `writer` has changed `written`."""
        if isinstance(value.owner, tensor.EmptyOp) or not view.may_overlap(written):
            return False
        repeating, skipped = self._surroundings(value, writer)
        for use in value.uses:
            user, at = use.operation, self._position.get(use.operation, -1)
            if overwrites_destination(user) and use.index == len(getattr(user, "inputs")):  # noqa: B009
                continue
            if repeating is not None and self._contains(repeating, user):
                return True
            runs_later = at > self._position[writer] and not any(a < at <= b for a, b in skipped)
            if runs_later and not _replaces(use, view, written):
                return True
        return False

    def _surroundings(
        self, value: SSAValue, writer: Operation
    ) -> tuple[Operation | None, list[tuple[int, int]]]:
        """The outermost loop that repeats the writer but not the value; the branches not taken."""
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        repeating, skipped, block = None, [], writer.parent
        while (
            block is not None
            and block is not home
            and (parent := block.parent_op()) in self._position
        ):
            assert parent is not None
            if isinstance(parent, scf.ForOp):
                repeating = parent
            elif isinstance(parent, scf.IfOp | scf.IndexSwitchOp):
                skipped.append((self._last[block], self._last[parent]))
            block = parent.parent
        return repeating, skipped


def _replaces(use: Use, view: View, written: View) -> bool:
    """Whether the use is an insertion that covers all that was written."""
    op = use.operation
    if not isinstance(op, tensor.InsertSliceOp) or use.index != 1:
        return False
    covered = (*view.path, slice_key(op, op.dest))
    return written.path[: len(covered)] == covered
