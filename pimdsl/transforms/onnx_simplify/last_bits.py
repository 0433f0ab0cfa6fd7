"""Finds the results whose last bit can change an output by a whole step, as in `Floor(x / 7)`."""

from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.pim.module import options_of

STEPS_AT_WHOLE_NUMBERS = (onnx.FloorOp, onnx.EqualOp)
"""A Ceil and a Cast to integers are floors too."""

_HANDING_ON = (
    *(onnx.AddOp, onnx.SubOp, onnx.MulOp, onnx.NegOp, onnx.AbsOp),
    *(onnx.MaxOp, onnx.MinOp, onnx.ReluOp, onnx.ClipOp, onnx.WhereOp),
    *(onnx.ReshapeOp, onnx.FlattenOp, onnx.TransposeOp, onnx.ConcatOp, onnx.SliceOp),
    *(onnx.GatherOp, onnx.ExpandOp, onnx.TileOp, onnx.PadOp),
)
_FARTHEST = 8
"""How many ops a result is followed through. Formulas are short, and a residual path is not."""


def reaches(op: onnx.OnnxOp, steps: tuple[type[onnx.OnnxOp], ...]) -> bool:
    """Whether one of these ops sees the result's last bit. Integer values have none to keep."""
    values: set[SSAValue] = {op.result}
    for _ in range(_FARTHEST):
        users = {use.operation for value in values for use in value.uses}
        if any(isinstance(user, steps) for user in users):
            return options_of(op).values == "ideal"
        values = {user.result for user in users if isinstance(user, _HANDING_ON)}
    return False
