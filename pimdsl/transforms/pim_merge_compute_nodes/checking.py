"""A check of the finished schedule that shares no logic with the scheduler."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.pim_merge_compute_nodes.writes import Writes


def _require(holds: ArrayLike, fault: str) -> None:
    if not np.all(holds):
        raise PimError(
            f"internal error in the scheduler: {fault}; please report it with this input"
        )


def _check_crossbars(writes: Writes, sequences: list[list[int]]) -> None:
    """Follows what each core's crossbars hold, as pairs of a phase and a matrix."""
    phases, banks = writes.phases, writes.phases.banks
    needs: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
    for task, matrix in zip(banks.task.tolist(), banks.matrix.tolist(), strict=True):
        if phases.is_rewritten[task]:
            needs[task].add((int(phases.of_task[task]), matrix))
    for room, sequence in zip(writes.room.tolist(), sequences, strict=True):
        held: dict[tuple[int, int], int] = {}
        for step in sequence:
            if step >= 0:
                _require(needs.get(step, set()) <= held.keys(), "a task's matrix is not written")
                continue
            write, is_free = divmod(~step, 2)
            matrix = int(phases.of_task[writes.first_task[write]]), int(writes.matrix[write])
            _require((matrix in held) == is_free, "a matrix is written or freed twice")
            if is_free:
                del held[matrix]
            else:
                held[matrix] = int(writes.crossbars[write])
                _require(sum(held.values()) <= room, "a core holds too many crossbars at once")
        _require(not held, "crossbars are not freed")


def check_schedule(schedule: Schedule, slot_limits: Ints) -> None:
    buffers, position = schedule.buffers, schedule.position
    graph, moves = buffers.graph, buffers.moves
    steps = np.array([step for sequence in schedule.sequences for step in sequence], np.int64)
    cores = np.repeat(np.arange(len(schedule.sequences)), list(map(len, schedule.sequences)))
    if schedule.rewrites:
        _check_crossbars(schedule.rewrites, schedule.sequences)
        steps, cores = steps[steps >= 0], cores[steps >= 0]
    is_task = steps < graph.task_count
    _require(
        np.array_equal(np.sort(steps[is_task]), np.sort(buffers.order)), "a task is not placed once"
    )
    _require(buffers.task_core[steps[is_task]] == cores[is_task], "a task is on the wrong core")
    _require((np.diff(position[steps]) > 0) | (np.diff(cores) > 0), "steps overlap on a core")

    # Only a fill may be left out, where its slot still holds it.
    moved = position[graph.task_count :]
    _require(
        (moved >= 0) | np.isin(moves.source, graph.provenance.fill_sources), "a move is missing"
    )
    inward, outward, live = (
        (moves.target >= 0) & (moved >= 0),
        moves.source >= 0,
        buffers.read_buffer >= 0,
    )
    written = np.concatenate([np.arange(buffers.fragment_count), moves.target[inward]])
    write_times = np.concatenate([position[graph.fragment_task], moved[inward]])
    read = np.concatenate([buffers.read_buffer[live], moves.source[outward]])
    read_times = np.concatenate([position[graph.reads.task[live]], moved[outward]])
    complete = np.full(len(buffers.core), -1)
    np.maximum.at(complete, written, write_times)
    _require(read_times > complete[read], "data is read before it is written")

    # Among the buffers that take turns in a slot, each must be born after the last has died.
    birth, death = np.full(len(complete), len(position)), complete.copy()
    np.minimum.at(birth, np.append(written, read), np.append(write_times, read_times))
    np.maximum.at(death, read, read_times)
    pool, slot = buffers.pools.of_buffer, schedule.slot
    used = np.flatnonzero(pool >= 0)
    used = used[np.lexsort((birth[used], slot[used], pool[used]))]
    same_slot = (np.diff(pool[used]) == 0) & (np.diff(slot[used]) == 0)
    _require(~same_slot | (birth[used[1:]] > death[used[:-1]]), "a slot is taken while in use")
    _require(schedule.slots <= slot_limits, "a pool has outgrown its memory")
    local_bytes = schedule.slots * buffers.pools.slot_bytes * ~buffers.pools.is_spilled
    _require(
        np.bincount(buffers.pools.core, local_bytes) <= graph.chip.local_memory_bytes,
        "a core keeps pools that it should have spilled",
    )
