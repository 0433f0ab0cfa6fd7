"""The rows of the layer table: what the compiler recorded, and what the program does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.reports.page.critical_path import CriticalPath
from pimdsl.reports.page.labels import last_word, short_labels
from pimdsl.reports.phases import layer_phases
from pimdsl.reports.placed import Replicas
from pimdsl.simulator.timing import Timing
from pimdsl.simulator.work import PS_PER_NS, Unit

Json = dict[str, Any]

_UNNAMED = "(no layer)"
_RECORDED = {
    "op": str,
    "shape": str,
    "strategy": str,
    "follows": str,
    "replicas": int,
    "parts": int,
}


def layer_rows(timing: Timing, manifest: Json, cores: list[Json], path: CriticalPath) -> list[Json]:
    """A row for each layer that has instructions, in the network's order."""
    records = _records(manifest)
    phases = {each.name: each for each in layer_phases(manifest.get("metadata", {}))}
    held = manifest.get("groups", {})
    replicas = Replicas(timing.listing, [held.get(f"core{n}", []) for n in range(len(cores))])
    names, critical = ("", *timing.listing.layer_names), path.time_ns.sum(axis=1)
    active = _active_times(timing).tolist()
    shares = [share for core in cores for share in core["layers"]]
    labels = short_labels(name for name in timing.by_layer if name)
    rows: dict[int, Json] = {}
    for layer in sorted({share["layer"] for share in shares}):
        name = names[layer + 1]
        record, usage = records.get(name, {}), timing.by_layer[name]
        leader = record.get("follows")
        rows[layer] = {
            "id": layer,
            "name": name or _UNNAMED,
            "label": labels.get(name, _UNNAMED),
            "fused": _fused_into(name, records, timing),
            "shape": record.get("shape"),
            "strategy": record.get("strategy"),
            "follows": labels.get(leader, leader) if leader else None,
            "planned_replicas": record.get("replicas"),
            "replicas": replicas.of(name, record["replicas"]) if "replicas" in record else None,
            "parts": record.get("parts"),
            "cores": 0,
            "crossbars": 0,
            "critical_ns": critical[layer + 1],
            "busy_ns": usage.busy_ns,
            "waiting_ns": usage.waiting_ns,
            "energy_pj": sum(usage.energy_pj.values()),
            "start_ns": active[layer + 1][0],
            "end_ns": active[layer + 1][1],
        }
        if name in phases:
            rows[layer] |= {
                "phases": phases[name].phases,
                "first_phase": phases[name].first_phase,
                "resident_crossbars": phases[name].resident_crossbars,
                "written_crossbars": phases[name].written_crossbars,
            }
    for share in shares:
        rows[share["layer"]]["cores"] += share["computes"]
        rows[share["layer"]]["crossbars"] += share["crossbars"]
    order = {name: position for position, name in enumerate(records)}
    return sorted(rows.values(), key=lambda x: (order.get(x["name"], len(order)), x["end_ns"]))


def _records(manifest: Json) -> dict[str, Json]:
    """The compiler's record of each layer. Metadata is free-form, so nothing in it is trusted."""
    stored = manifest.get("metadata", {}).get("layers")
    records: dict[str, Json] = {}
    for each in stored if isinstance(stored, list) else []:
        if isinstance(each, dict):
            record = {k: each[k] for k, kind in _RECORDED.items() if isinstance(each.get(k), kind)}
            if record.get("op") == "materialize_layout":
                record.pop("shape", None)  # in a stored program, it may be an operand's
            records[str(each.get("name"))] = record
    return records


def _fused_into(leader: str, records: dict[str, Json], timing: Timing) -> list[Json]:
    """The layers that run wholly inside the leader's tasks."""

    def label(name: str) -> str:
        """A name that is a list of names ends alike for all layers of the list."""
        return records[name].get("op", "") if ";" in name else last_word(name)

    return [
        {"name": name, "label": label(name)}
        for name, record in records.items()
        if leader and record.get("follows") == leader and name not in timing.by_layer
    ]


def _active_times(timing: Timing) -> NDArray[np.float64]:
    """For no layer and then for each: its first and its last moment on a crossbar or vector unit.

    Other work would mislead, since a core may load or fill buffers long before their use.
    """
    times = np.tile([np.inf, 0], (1 + len(timing.listing.layer_names), 1))
    for trace in timing.traces:
        rows = np.flatnonzero(np.isin(trace.work.units, (Unit.MATRIX, Unit.VECTOR)))
        layers = trace.work.layers[rows] + 1
        np.minimum.at(times[:, 0], layers, trace.starts[rows])
        np.maximum.at(times[:, 1], layers, trace.ends[rows])
    times[:, 0] = times.min(axis=1)
    return times / PS_PER_NS
