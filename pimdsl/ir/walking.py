"""Listing the ops of large IR."""

from xdsl.ir import Operation


def ops_inside(root: Operation) -> list[Operation]:
    """As `root.walk()` without `root`, which hands each op up through three generators a level."""
    found: list[Operation] = []
    _collect(root, found)
    return found


def _collect(root: Operation, found: list[Operation]) -> None:
    for region in root.regions:
        for block in region.blocks:
            op = block.first_op
            while op is not None:
                found.append(op)
                if op.regions:
                    _collect(op, found)
                op = op.next_op
