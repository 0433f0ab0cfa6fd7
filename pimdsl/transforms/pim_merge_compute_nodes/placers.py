"""Finding a placer by its name, and holding its answer to the chip's limits.

A placer is a function from a `PlacementProblem` to a core for each group. Other packages add theirs
in the entry points `pimdsl.placers`.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pimdsl.errors import PimError, first_line
from pimdsl.ir.syntax import Ints
from pimdsl.plugins import load_plugin, plugin_names
from pimdsl.transforms.pim_merge_compute_nodes.min_contention import min_contention
from pimdsl.transforms.pim_merge_compute_nodes.peft import peft
from pimdsl.transforms.pim_merge_compute_nodes.placement import NoRoomError, PlacementProblem

__all__ = ["PlacementProblem", "place", "require_placer"]

ENTRY_POINTS = "pimdsl.placers"
BUILT_IN: dict[str, Callable[[PlacementProblem], ArrayLike]] = {
    "min-contention": min_contention,
    "peft": peft,
}

_RESOURCES = ("crossbars", "bytes of local memory")
_FILLED = 0.7
"""Groups that spill are charged at most this much of all memory, so the placer has a choice."""
_SHARES = (1, 0.5, 0.25, 0)
"""Of that charge, for each try. In the last, only crossbars count."""


def require_placer(name: str) -> None:
    if name not in BUILT_IN and name not in (others := plugin_names(ENTRY_POINTS)):
        raise PimError(f"unknown placer {name!r}; use {', '.join([*BUILT_IN, *others])}")


def place(name: str, problem: PlacementProblem) -> Ints:
    require_placer(name)
    placer = BUILT_IN.get(name) or load_plugin(ENTRY_POINTS, name, Callable)  # pyright: ignore[reportArgumentType]
    try:
        # The check below must not see what a placer does to its `needs`.
        cores = np.asarray(placer(replace(problem, needs=problem.needs.copy())))
    except NoRoomError:
        raise
    except Exception as error:
        raise PimError(f"placer {name!r} fails: {first_line(error)}") from error
    if fault := _fault(problem, cores):
        advice = "repair it"
        try:
            min_contention(problem)
            advice += ", or use --placer min-contention"
        except NoRoomError:
            if not _fault(_without_memory(problem), cores):
                raise  # It takes spills, which is no fault of the placer's.
        raise PimError(f"placer {name!r} {fault}; {advice}")
    return cores.astype(np.int64)


def place_with_spills(name: str, problem: PlacementProblem) -> Ints:
    """For groups whose memory is more than the cores have.

    Each is charged only a part of what it needs, and so memory is still spread over the cores.
    """
    capacity, cores = problem.capacity[1], problem.costs.chip.cores
    memory = np.minimum(problem.needs[:, 1], capacity)
    largest_share = min(1, _FILLED * capacity * cores / memory.sum())
    for share in largest_share * np.array(_SHARES):
        problem = _without_memory(problem, but=(memory * share).astype(np.int64))
        if problem.packed.max() < cores or not share:
            with suppress(NoRoomError):
                return place(name, problem)
    raise NoRoomError


def _without_memory(problem: PlacementProblem, but: Ints | int = 0) -> PlacementProblem:
    needs = problem.needs.copy()
    needs[:, 1] = but
    return replace(problem, needs=needs, memory_suffices=lambda _: True)


def _fault(problem: PlacementProblem, cores: Ints) -> str | None:
    needs, capacity, core_count = problem.needs, problem.capacity, problem.costs.chip.cores
    if cores.shape != (len(needs),) or cores.dtype.kind not in "iu":
        return f"must return a whole number for each of the {len(needs)} groups"
    for core in cores[(cores < 0) | (cores >= core_count)][:1]:
        return f"uses core {core}, but the chip has {core_count} cores"
    used = np.zeros((core_count, len(capacity)), np.int64)
    np.add.at(used, cores, needs)
    if turns := problem.turns:
        in_phases = np.zeros((core_count, turns.phase_count), np.int64)
        for core, phases, crossbars in zip(cores, turns.phases, turns.crossbars, strict=True):
            in_phases[core, phases] += crossbars
        used[:, 0] += in_phases.max(axis=1)
    for core, kind in np.argwhere(used > capacity)[:1]:
        return (
            f"puts {used[core, kind]} {_RESOURCES[kind]} on core {core}, which has {capacity[kind]}"
        )
    if not problem.memory_suffices(cores):
        return "puts groups on one core whose buffers together exceed its local memory"
    return None


def no_room(problem: PlacementProblem) -> str:
    """Either flag is enough by itself, since each group fits a core and memory spills."""
    chip, crossbars = problem.costs.chip, int(problem.needs[:, 0].sum())
    return (
        f"the network does not fit: its {crossbars:,} crossbars take "
        f"{max(problem.packed.max(), chip.cores) + 1} cores, and the chip has {chip.cores}. "
        "Raise --cores or --crossbar-count"
    )
