"""`conv`: each convolution's geometry, its strategy, and the planner's reason."""

from collections import Counter
from typing import Any

from xdsl.dialects.func import FuncOp

from pimdsl.analysis.loops import layer_ops
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import text_of
from pimdsl.reports.placed import Replicas
from pimdsl.reports.text import by, counted, table
from pimdsl.strategies import Geometry
from pimdsl.target.image import ProgramImage
from pimdsl.target.listing import Listing

_LEGEND = (
    "K: input channels per group x kernel area. C: output channels per group. "
    "P: output positions.\n"
    "A replica is a copy of the weights in crossbars, cut into parts that may lie on different "
    "cores.\nPlanned replicas that share a core share its crossbars, and count as one.\n"
    "A tile is the positions of one task, and a pack those of one crossbar call."
)


class ConvTable:
    """Read off the plans, and completed by the program, which alone knows the replicas."""

    def __init__(self, function: FuncOp):
        ops = layer_ops(function.body.block)
        plans = [op for op in ops if isinstance(op, Conv2DPlanOp | GemmPlanOp)]
        self._namesakes = Counter(layer_of(op) or "" for op in plans)
        self._rows = [_row(op) for op in plans if isinstance(op, Conv2DPlanOp)]

    def files(self, image: ProgramImage) -> dict[str, str]:
        if not self._rows:
            return {"conv.txt": "The network has no convolution.\n"}
        replicas = Replicas(Listing.from_image(image), [core.groups for core in image.cores])
        rows = [self._as_placed(row, replicas) for row in self._rows]
        heading = list(rows[0])
        left = [heading.index(name) for name in ("layer", "strategy", "why")]
        text = table([heading, *(list(row.values()) for row in rows)], left)
        return {"conv.txt": f"{text}\n\n{_LEGEND}\n"}

    def _as_placed(self, row: dict[str, Any], replicas: Replicas) -> dict[str, Any]:
        layer, planned = row["layer"], row["replicas"]
        # Instructions name only their layer, so those of two plans with one name are mixed.
        placed = "?" if self._namesakes[layer] > 1 else replicas.of(layer, planned) or "-"
        note = "" if placed == planned else f"; planned as {counted(planned, 'replica')}"
        return row | {"layer": layer or "(none)", "replicas": placed, "why": row["why"] + note}


def _row(op: Conv2DPlanOp) -> dict[str, Any]:
    assert op.mapping is not None
    geometry, window, mapping = Geometry.of(op), op.window, op.mapping.data
    return {
        "layer": layer_of(op) or "",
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
