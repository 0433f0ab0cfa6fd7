"""Noting how each layer was planned, before its plans are gone."""

from xdsl.dialects.func import FuncOp

from pimdsl.dialects.pim.layers import LayerRecord, set_layers
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp, Mapping
from pimdsl.dialects.spatial.mapping import FOLLOW
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import shape_of


def record_layers(function: FuncOp) -> None:
    """Of the plans that make up one layer, the one that takes most of the chip speaks for it."""
    plans: dict[str, list[tuple[PlanOp, Mapping]]] = {}
    for op in function.body.ops:
        if isinstance(op, PlanOp) and op.mapping is not None and (name := layer_of(op)):
            plans.setdefault(name, []).append((op, op.mapping.data))
    if plans:
        set_layers(function, [_record(name, *max(own, key=_rank)) for name, own in plans.items()])


def _rank(plan: tuple[PlanOp, Mapping]) -> tuple[bool, bool, int]:
    op, mapping = plan
    return isinstance(op, Conv2DPlanOp | GemmPlanOp), mapping.strategy not in FOLLOW, mapping.groups


def _record(name: str, op: PlanOp, mapping: Mapping) -> LayerRecord:
    record: LayerRecord = {"name": name, "op": op.name.removeprefix("spat.").removesuffix("_plan")}
    if mapping.strategy in FOLLOW:
        return record | {"follows": _leader(op)}
    return record | {
        "shape": "x".join(map(str, shape_of(op.result))),
        "strategy": mapping.strategy,
        "replicas": mapping.replicas * mapping.row_replicas,
        "parts": mapping.parts,
    }


def _leader(op: PlanOp) -> str:
    """The layer on whose lanes a plan runs."""
    while op.mapping is None or op.mapping.data.strategy in FOLLOW:
        followed = 0 if op.mapping is None else FOLLOW.index(op.mapping.data.strategy)
        maker = op.operands[min(followed, len(op.operands) - 1)].owner
        if not isinstance(maker, PlanOp):
            return ""
        op = maker
    return layer_of(op) or ""
