"""Noting for reports which weights are resident, and when the others are written."""

from collections import defaultdict

import numpy as np
from xdsl.dialects.func import FuncOp

from pimdsl.dialects.pim.layers import LayerRecord, layers_of, set_layers
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.resources import crossbars_of
from pimdsl.transforms.pim_merge_compute_nodes.writes import Writes


def record_phases(function: FuncOp, writes: Writes, buffers: Buffers) -> None:
    """Adds to the records of the layers. IR that had no plans has none yet."""
    records = {record.get("name"): record for record in layers_of(function)}
    for record in _phase_records(writes, buffers):
        records[record["name"]] = records.get(record["name"], {}) | record
    set_layers(function, list(records.values()))


def _phase_records(writes: Writes, buffers: Buffers) -> list[LayerRecord]:
    """One for each layer that uses crossbars. Phases count from 1, as in the IR."""
    graph, phases = buffers.graph, writes.phases
    computes_of = defaultdict[str, list[int]](list)
    for number, compute in enumerate(graph.computes):
        computes_of[compute.layer].append(number)
    resident_tasks = buffers.order[~phases.is_rewritten[buffers.order]]
    cells = np.array([bank.rows * bank.columns for bank in phases.banks.banks])[writes.bank]

    # Replicas on one core share their crossbars, so each layer on each core counts as one group.
    layer_of_task = np.zeros(graph.task_count, np.int64)
    for layer, computes in enumerate(computes_of.values()):
        layer_of_task[np.isin(graph.task_compute, computes)] = layer
    pairs, pair = np.unique([layer_of_task, buffers.task_core], axis=1, return_inverse=True)
    resident = np.bincount(pairs[0], crossbars_of(graph, resident_tasks, pair.ravel()))

    records: list[LayerRecord] = []
    for layer, name in enumerate(computes_of):
        record: LayerRecord = {"name": name, "resident_crossbars": int(resident[layer])}
        if (own := layer_of_task[writes.first_task] == layer).any():
            own_phases = phases.of_task[writes.first_task[own]] + 1
            record |= {
                "first_phase": int(own_phases.min()),
                "last_phase": int(own_phases.max()),
                "written_crossbars": int(writes.crossbars[own].sum()),
                "written_weights": int(cells[own].sum()),
            }
        if resident[layer] or own.any():
            records.append(record)
    return records
