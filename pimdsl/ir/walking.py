"""Listing the ops of large IR."""

from xdsl.ir import Block, Operation


def ops_inside(root: Operation) -> list[Operation]:
    """As `root.walk()` without `root`, which hands each op up through three generators a level."""
    found: list[Operation] = []
    _collect(root, found)
    return found


def ops_of(block: Block) -> list[Operation]:
    """As `list(block.ops)`, which goes through them twice, and slowly."""
    found, op = list[Operation](), block.first_op
    while op is not None:
        found.append(op)
        op = op.next_op
    return found


def _collect(root: Operation, found: list[Operation]) -> None:
    for region in root.regions:
        block = region.first_block
        while block is not None:
            op = block.first_op
            while op is not None:
                found.append(op)
                if op.regions:
                    _collect(op, found)
                op = op.next_op
            block = block.next_block
