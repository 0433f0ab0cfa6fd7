"""All that the page shows, as JSON."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from pimdsl.reports.page.critical_path import critical_path
from pimdsl.reports.page.findings import findings
from pimdsl.reports.page.layers import Json, layer_rows
from pimdsl.reports.page.packing import packed_timeline
from pimdsl.reports.placed import NO_LAYER, computed_layers
from pimdsl.reports.quantization import LEGEND, quantization_table
from pimdsl.reports.spills import layer_spills
from pimdsl.simulator.timeline import GLOBAL_MEMORY, Activity, Timeline
from pimdsl.simulator.timing import Timing
from pimdsl.simulator.work import Unit
from pimdsl.target.chip import Chip
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import CoreListing
from pimdsl.target.manifest import target_summary

_BREAKDOWNS = ("by_core", "by_layer", "link_loads")
_MOST_LEGS = 10_000
_MOST_LINKS = 30_000


def figures(timing: Timing, manifest: Json) -> Json:
    timeline, path = timing.timeline(), critical_path(timing)
    metadata, totals = manifest.get("metadata", {}), timing.as_dict()
    cores = _cores(timing, timeline, manifest.get("peak_local_bytes", []))
    by_unit = path.time_ns.sum(axis=0).tolist()
    longest = sorted(path.legs, key=lambda leg: leg[1] - leg[2])[:_MOST_LEGS]
    rounding = quantization_table(metadata)
    page = {
        "chip": target_summary(timing.chip) | {"columns": timing.chip.network_config.layout[1]},
        "objective": metadata.get("objective"),
        "values": manifest.get("values"),
        "totals": {key: totals[key] for key in totals if key not in _BREAKDOWNS},
        "cores": cores,
        "layers": layer_rows(timing, manifest, cores, path),
        "quantization": rounding and rounding._asdict() | {"legend": LEGEND},
        "spills": [each._asdict() for each in layer_spills(metadata)],
        "critical_ns": {unit.name.lower(): by_unit[unit] for unit in Unit},
        "critical_path": sorted(longest, key=lambda leg: leg[1]),
        "traffic": _traffic(timeline),
        "mesh": {
            "links": timing.link_loads[:_MOST_LINKS].tolist(),
            "is_contended": timing.chip.is_physical,
        },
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
            "crossbars": timing.crossbars[index],
            "peak_bytes": peaks[index] if index < len(peaks) else None,
            "layers": _layers_on(core, spans, timing.chip),
        }
        for index, (core, usage, spans) in enumerate(
            zip(timing.listing.cores, timing.by_core, timeline.spans, strict=True)
        )
    ]


def _layers_on(core: CoreListing, spans: NDArray[np.void], chip: Chip) -> list[Json]:
    """A core's share of each layer that it computes, or whose data it passes on."""
    working = spans[spans["activity"] != Activity.WAITING]
    busy = np.bincount(working["layer"] + 1, working["end_ns"] - working["start_ns"])
    calls = np.flatnonzero(core.code["opcode"] == Opcode.MVMUL)
    groups, sizes = core.code["g2"][calls], core.group_sizes(chip, calls)[0]
    layers = np.full(len(calls), NO_LAYER) if core.layers is None else core.layers[calls]
    # A fixed group counts for its first user, and a rewritable one at its largest for each user.
    users = np.where(np.take(core.crossbars, groups) == 0, layers, NO_LAYER)
    order = np.argsort(-sizes, kind="stable")
    keys = groups.astype(np.int64) * len(busy) + users + 1
    firsts = order[np.unique(keys[order], return_index=True)[1]]
    crossbars = np.bincount(layers[firsts] + 1, sizes[firsts], len(busy))
    computed = computed_layers(core)
    return [
        {
            "layer": row - 1,
            "busy_ns": round(float(busy[row]), 3),
            "crossbars": int(crossbars[row]),
            "computes": row - 1 in computed,
        }
        for row in np.flatnonzero(busy).tolist()
    ]


def _traffic(timeline: Timeline) -> Json:
    """The heaviest links, each as its two ends, its messages, and its bytes there and back.

    Global memory has the lowest number, so it is always the first end.
    """
    links = defaultdict[tuple[int, int], list[int]](lambda: [0, 0, 0])
    totals = {"between_cores": 0, "loaded": 0, "stored": 0}
    for source, destination, messages, size in timeline.traffic.tolist():
        link = links[min(source, destination), max(source, destination)]
        link[0] += messages
        link[1 if source < destination else 2] += size
        if GLOBAL_MEMORY in (source, destination):
            totals["loaded" if source == GLOBAL_MEMORY else "stored"] += size
        else:
            totals["between_cores"] += size
    rows = sorted(([*ends, *link] for ends, link in links.items()), key=lambda x: -sum(x[-2:]))
    return {"links": rows[:_MOST_LINKS], "link_count": len(rows), "bytes": totals}
