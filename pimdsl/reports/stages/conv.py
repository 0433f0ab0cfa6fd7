"""`conv`: each convolution's geometry, its strategy, and the planner's reason."""

from xdsl.dialects.func import FuncOp

from pimdsl.dialects.spatial import Conv2DPlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import text_of
from pimdsl.reports.text import by, table
from pimdsl.strategies import Geometry

_LEGEND = (
    "K: input channels per group x kernel area. C: output channels per group. "
    "P: output positions.\n"
    "A replica is a copy of the weights. Its parts lie on different cores.\n"
    "A tile is the positions of one task, and a pack those of one crossbar call."
)


def conv_table(function: FuncOp) -> dict[str, str]:
    rows = [_row(op) for op in function.body.ops if isinstance(op, Conv2DPlanOp)]
    if not rows:
        return {"conv.txt": "The network has no convolution.\n"}
    heading = list(rows[0])
    left = [heading.index(name) for name in ("layer", "strategy", "why")]
    text = table([heading, *(list(row.values()) for row in rows)], left)
    return {"conv.txt": f"{text}\n\n{_LEGEND}\n"}


def _row(op: Conv2DPlanOp) -> dict[str, object]:
    assert op.mapping is not None
    geometry, window, mapping = Geometry.of(op), op.window, op.mapping.data
    return {
        "layer": layer_of(op) or "(none)",
        "input": by(shape_of(op.input)),
        "output": by(shape_of(op.result)),
        "kernel": by(window.kernel),
        "stride": by(window.strides),
        "dilation": by(window.dilations),
        "pads": ",".join(map(str, window.pads)),
        "groups": geometry.group,
        "K": geometry.depth,
        "C": geometry.outputs // geometry.group,
        "P": geometry.rows * geometry.width,
        "strategy": mapping.strategy,
        "replicas": mapping.replicas * mapping.row_replicas,
        "parts": mapping.parts,
        "tile": mapping.tile,
        "pack": mapping.pack,
        "why": text_of(op.why) or "the input gives this mapping",
    }
