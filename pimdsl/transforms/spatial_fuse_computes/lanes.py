"""What the lanes of a compute read and write."""

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from pimdsl.dialects.spatial import ParallelInsertSliceOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.executions import box_of
from pimdsl.ir.shapes import shape_of


def lane_boxes(op: GraphOp, user: Operation | None, whole: SSAValue) -> np.ndarray:
    """For each lane, the box that `user` takes from `whole` or puts in it."""
    shape = shape_of(whole)
    if isinstance(user, tensor.ExtractSliceOp | ParallelInsertSliceOp):
        return op.frame().stacked([index for indices in box_of(user) for index in indices])
    return op.frame().stacked([*[0] * len(shape), *shape, *[1] * len(shape)])


def reads_of(consumer: GraphOp, argument: BlockArgument) -> list[SSAValue]:
    """The slices that a body takes of an input, if it takes nothing else; or the whole input."""
    users = [use.operation for use in argument.uses]
    body = consumer.body.block
    if all(isinstance(each, tensor.ExtractSliceOp) and each.parent is body for each in users):
        return [each.results[0] for each in users]
    return [argument]


def read_boxes(op: GraphOp, read: SSAValue) -> np.ndarray:
    """For each lane: the offsets, sizes and strides of a value from `reads_of`."""
    return lane_boxes(op, read.op if isinstance(read, OpResult) else None, read)
