"""Copying the ops of a compute."""

from xdsl.ir import Block, Operation, SSAValue

from pimdsl.ir.walking import ops_of


def copy_of(op: Operation, mapper: dict[SSAValue, SSAValue]) -> Operation:
    """As `op.clone(mapper)`, in half the time, given that each value is defined before its use."""
    copy = op.clone_without_regions(mapper)
    for region, own in zip(op.regions, copy.regions, strict=True):
        for block in region.blocks:
            own.add_block(inner := Block(arg_types=block.arg_types))
            for argument, new in zip(block.args, inner.args, strict=True):
                mapper[argument], new.name_hint = new, argument.name_hint
            inner.add_ops([copy_of(each, mapper) for each in ops_of(block)])
    return copy
