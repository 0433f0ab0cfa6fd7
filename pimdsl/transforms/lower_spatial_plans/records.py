"""Noting how each layer was planned, before its plans are gone."""

import math
from dataclasses import asdict

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from pimdsl.analysis.loops import layer_ops, steps_of
from pimdsl.analysis.product_sizes import product_sizes
from pimdsl.dialects.pim.layers import PRODUCTS, LayerRecord, set_layers
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial import (
    Conv2DPlanOp,
    GemmPlanOp,
    Mapping,
    MaterializeLayoutOp,
    MatMulPlanOp,
)
from pimdsl.dialects.spatial.mapping import FOLLOW, FOLLOW_USER
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.transforms.lower_spatial_plans.lowering import followed_value

_FOLLOWERS = (*FOLLOW, FOLLOW_USER)


def record_layers(function: FuncOp) -> None:
    """Records each named layer that has a mapping. One of views alone has none."""
    layers: dict[str, list[PlanOp]] = {}
    ops = list(layer_ops(function.body.block))
    for op in ops:
        if isinstance(op, PlanOp) and (name := layer_of(op)):
            layers.setdefault(name, []).append(op)
            if not isinstance(op, MaterializeLayoutOp):
                # A layer stands where it ends, since its operands may be prepared long before.
                layers[name] = layers.pop(name)
    # A count that left out unnamed layers would pass for the whole network's.
    is_countable = all(layer_of(op) for op in ops if _macs(op))
    leaders: dict[PlanOp, str] = {}
    records = [
        _record(name, plans, leaders) | (_work(plans) if is_countable else {})
        for name, plans in layers.items()
        if any(op.mapping is not None for op in plans)
    ]
    if records:
        set_layers(function, records)
    if PRODUCTS in function.attributes:  # from before the planner cut its layers into pieces
        return
    if sizes := product_sizes(function.body.block, chip_of(function)):
        set_layers(function, list(map(asdict, sizes)), PRODUCTS)


def _record(name: str, plans: list[PlanOp], leaders: dict[PlanOp, str]) -> LayerRecord:
    """The last plan gives the layer's result, and the one that does most gives its mapping."""
    mapped = [(op, op.mapping.data) for op in plans if op.mapping is not None]
    main, mapping = max(mapped, key=_importance)
    kind = plans[-1] if isinstance(main, MaterializeLayoutOp) else main
    record: LayerRecord = {
        "name": name,
        "op": kind.name.removeprefix("spat.").removesuffix("_plan"),
        "shape": "x".join(map(str, shape_of(plans[-1].result))),
    }
    if mapping.strategy in _FOLLOWERS:
        return record | {"follows": _leader(main, leaders)}
    return record | {
        "strategy": mapping.strategy,
        "replicas": mapping.replicas * mapping.row_replicas,
        "parts": mapping.parts,
    }


def _work(plans: list[PlanOp]) -> LayerRecord:
    macs = sum(_macs(op) * steps_of(op.parent) for op in plans)
    return {"macs": macs} if macs else {}


def _macs(op: Operation) -> int:
    """The multiply-accumulates that a plan asks for, however it is mapped."""
    match op:
        case Conv2DPlanOp():
            return size_of(op.result) * math.prod(shape_of(op.weight)[1:])
        case GemmPlanOp() | MatMulPlanOp():
            return size_of(op.result) * shape_of(op.operands[0])[-1]
        case _:
            return 0


def _importance(plan: tuple[PlanOp, Mapping]) -> tuple[bool, bool, bool, int]:
    op, mapping = plan
    has_weights = isinstance(op, Conv2DPlanOp | GemmPlanOp)
    has_own_lanes = mapping.strategy not in _FOLLOWERS
    return has_weights, has_own_lanes, not isinstance(op, MaterializeLayoutOp), mapping.groups


def _leader(op: PlanOp, known: dict[PlanOp, str]) -> str:
    """The layer on whose lanes a plan runs. With `known`, a long chain is followed only once."""
    followers: list[PlanOp] = []
    while op not in known:
        if op.mapping is not None and op.mapping.data.strategy not in _FOLLOWERS:
            known[op] = layer_of(op) or ""
        elif isinstance(maker := (followed_value(op) or op.operands[0]).owner, PlanOp):
            followers.append(op)
            op = maker
        else:
            known[op] = ""
    known.update(dict.fromkeys(followers, known[op]))
    return known[op]
