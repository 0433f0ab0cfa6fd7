"""When a tensor may be updated in place.

Tensors are values, but copying a whole pool for each strip that is put into it would be slow. The
ops below never give or keep an array that something else can reach, so a tensor that only they
touch has a single owner, and its last user may overwrite it.
"""

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation

from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.movement import SendOp
from pimdsl.dialects.spatial.communication import CommunicationOp
from pimdsl.dialects.spatial.yields import ParallelInsertSliceOp

_BRANCHES = (scf.IfOp, scf.IndexSwitchOp)
_MAKERS = (tensor.EmptyOp, tensor.InsertSliceOp, DestinationOp, scf.ForOp, *_BRANCHES)
_USERS = (
    *_MAKERS,
    scf.YieldOp,
    tensor.ExtractSliceOp,
    CommunicationOp,
    SendOp,
    ParallelInsertSliceOp,
)


def must_copy(op: Operation, index: int) -> bool:
    """Whether `op` has to copy this operand before it overwrites it or hands it on."""
    value = op.operands[index]
    if not isinstance(value.type, TensorType):
        return False
    owner = value.owner
    maker, home = (owner.parent_op(), owner) if isinstance(owner, Block) else (owner, owner.parent)
    if not isinstance(maker, _MAKERS):
        return True
    path = {op.parent: op}
    outer = op
    while outer.parent is not home:
        outer = outer.parent_op()
        if not isinstance(outer, _BRANCHES):
            return True
        path[outer.parent] = outer
    others = (use.operation for use in value.uses if use.operation is not op or use.index != index)
    return not all(isinstance(user, _USERS) and _is_over(user, op, path) for user in others)


def _is_over(user: Operation | None, op: Operation, path: dict[Block | None, Operation]) -> bool:
    """Whether `user` runs before `op`, or in another branch. `path` has `op` and its ancestors."""
    while user is not None and user.parent not in path:
        user = user.parent_op()
    if user is None or user is op:
        return False
    return user is path[user.parent] or user.is_before_in_block(path[user.parent])
