"""All that the page shows, as JSON."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.reports.page.critical_path import CriticalPath, critical_path
from pimdsl.reports.page.findings import findings
from pimdsl.reports.page.packing import packed_timeline
from pimdsl.simulator.timeline import Activity, Timeline
from pimdsl.simulator.timing import Timing
from pimdsl.simulator.work import PS_PER_NS, Unit
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import CoreListing
from pimdsl.target.manifest import target_summary

Json = dict[str, Any]

_MOST_LEGS = 10_000
_MOST_LINKS = 30_000
_PLANNED = {"shape": str, "strategy": str, "follows": str, "replicas": int, "parts": int}


def figures(timing: Timing, manifest: Json) -> Json:
    timeline, path = timing.timeline(), critical_path(timing)
    metadata, totals = manifest.get("metadata", {}), timing.as_dict()
    cores = _cores(timing, timeline, manifest.get("peak_local_bytes", []))
    by_unit = path.time_ns.sum(axis=0).tolist()
    longest = sorted(path.legs, key=lambda leg: leg[1] - leg[2])[:_MOST_LEGS]
    traffic = timeline.traffic
    page = {
        "chip": target_summary(timing.chip) | {"columns": timing.chip.network_config.layout[1]},
        "objective": metadata.get("objective"),
        "totals": {key: totals[key] for key in totals if key not in ("by_core", "by_layer")},
        "cores": cores,
        "layers": _layers(timing, cores, path, _plans(metadata)),
        "critical_ns": {unit.name.lower(): by_unit[unit] for unit in Unit},
        "critical_path": sorted(longest, key=lambda leg: leg[1]),
        "traffic": traffic[np.argsort(-traffic["bytes"], kind="stable")[:_MOST_LINKS]].tolist(),
        "links": len(traffic),
        "timeline": packed_timeline(timeline.spans),
    }
    return page | findings(page)


def _cores(timing: Timing, timeline: Timeline, peaks: list[int]) -> list[Json]:
    return [
        {
            "instructions": len(core.code),
            "busy_ns": usage.busy_ns,
            "waiting_ns": usage.waiting_ns,
            "time_ns": usage.time_ns,
            "energy_pj": sum(usage.energy_pj.values()),
            "crossbars": sum(core.crossbars),
            "peak_bytes": peaks[index] if index < len(peaks) else None,
            "layers": _layers_on(core, spans),
        }
        for index, (core, usage, spans) in enumerate(
            zip(timing.listing.cores, timing.by_core, timeline.spans, strict=True)
        )
    ]


def _layers_on(core: CoreListing, spans: NDArray[np.void]) -> list[tuple[int, float, int]]:
    """Each layer of a core, with its busy time and its crossbars there."""
    working = spans[spans["activity"] != Activity.WAITING]
    busy = np.bincount(working["layer"] + 1, working["end_ns"] - working["start_ns"])
    calls = np.flatnonzero(core.code["opcode"] == Opcode.MVMUL)
    groups, firsts = np.unique(core.code["g2"][calls], return_index=True)
    owners = np.full(len(groups), -1) if core.layers is None else core.layers[calls[firsts]]
    crossbars = np.bincount(owners + 1, np.array(core.crossbars)[groups], len(busy))
    return [
        (row - 1, round(float(busy[row]), 3), int(crossbars[row]))
        for row in np.flatnonzero(busy).tolist()
    ]


def _plans(metadata: Json) -> dict[str, Json]:
    """The compiler's record of each layer, in the network's order."""
    records = metadata.get("layers")
    records = records if isinstance(records, list) else []
    return {str(each.get("name")): each for each in records if isinstance(each, dict)}


def _layers(
    timing: Timing, cores: list[Json], path: CriticalPath, plans: dict[str, Json]
) -> list[Json]:
    names, critical = ("", *timing.listing.layer_names), path.time_ns.sum(axis=1)
    active = _active_times(timing).tolist()
    layers: dict[int, Json] = {}
    for layer in sorted({layer for core in cores for layer, *_ in core["layers"]}):
        name = names[layer + 1]
        plan, usage = plans.get(name, {}), timing.by_layer[name]
        fused = (other for other, each in plans.items() if name and each.get("follows") == name)
        layers[layer] = {
            "id": layer,
            "name": name or "(no layer)",
            "fused": [other for other in fused if other not in timing.by_layer],
            **{key: plan[key] for key, kind in _PLANNED.items() if isinstance(plan.get(key), kind)},
            "cores": 0,
            "crossbars": 0,
            "critical_ns": critical[layer + 1],
            "busy_ns": usage.busy_ns,
            "waiting_ns": usage.waiting_ns,
            "energy_pj": sum(usage.energy_pj.values()),
            "start_ns": active[layer + 1][0],
            "end_ns": active[layer + 1][1],
        }
    for layer, _, crossbars in (each for core in cores for each in core["layers"]):
        layers[layer]["cores"] += 1
        layers[layer]["crossbars"] += crossbars
    order = {name: position for position, name in enumerate(plans)}
    return sorted(layers.values(), key=lambda x: (order.get(x["name"], len(order)), x["end_ns"]))


def _active_times(timing: Timing) -> NDArray[np.float64]:
    """For no layer and then for each: its first and its last moment on a crossbar or vector unit.

    Other work would mislead, since a core may load or fill buffers long before their use.
    """
    times = np.tile([np.inf, 0], (1 + len(timing.listing.layer_names), 1))
    for trace in timing.traces:
        rows = np.flatnonzero(np.isin(trace.work.units, (Unit.MATRIX, Unit.VECTOR)))
        layers = trace.work.layers[rows] + 1
        np.minimum.at(times[:, 0], layers, np.append(0, trace.ends)[rows])
        np.maximum.at(times[:, 1], layers, trace.ends[rows])
    times[:, 0] = times.min(axis=1)
    return times / PS_PER_NS
