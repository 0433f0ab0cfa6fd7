"""Who chooses the core of each group: PEFT, or a function in the entry points `pimdsl.placers`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pimdsl.errors import PimError, first_line
from pimdsl.ir.syntax import Ints
from pimdsl.plugins import load_plugin, plugin_names
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph
from pimdsl.transforms.pim_merge_compute_nodes.placement import Placer

ENTRY_POINTS = "pimdsl.placers"

_RESOURCES = ("crossbars", "elements of local memory")


@dataclass(frozen=True)
class PlacementProblem:
    """What a placer is given. It returns a core for each group."""

    groups: GroupGraph
    needs: Ints
    """A row for each group: its crossbars, and its elements of local memory."""
    capacity: tuple[int, int]
    """How many of those a core has."""
    costs: Costs
    objective: str


def require_placer(name: str) -> None:
    if name not in (names := ["peft", *plugin_names(ENTRY_POINTS)]):
        raise PimError(f"unknown placer {name!r}; use {', '.join(names)}")


def place(
    name: str,
    groups: GroupGraph,
    needs: Ints,
    capacity: tuple[int, int],
    costs: Costs,
    objective: str,
) -> Ints:
    if name == "peft":
        return Placer(groups, needs, capacity, costs).place(objective)
    require_placer(name)
    placer = load_plugin(ENTRY_POINTS, name, Callable)  # pyright: ignore[reportArgumentType]
    # The need for memory is an estimate, so a group that exceeds a core may still try one alone.
    needs = np.minimum(needs, capacity)
    try:
        cores = np.asarray(
            placer(PlacementProblem(groups, needs.copy(), capacity, costs, objective))
        )
    except Exception as error:
        raise PimError(f"placer {name!r} fails: {first_line(error)}") from error
    if fault := _fault(cores, needs, capacity, costs.chip.cores):
        raise PimError(f"placer {name!r} {fault}; repair it, or use --placer peft")
    return cores.astype(np.int64)


def _fault(cores: Ints, needs: Ints, capacity: tuple[int, int], core_count: int) -> str | None:
    if cores.shape != (len(needs),) or cores.dtype.kind not in "iu":
        return f"must return a whole number for each of the {len(needs)} groups"
    for core in cores[(cores < 0) | (cores >= core_count)][:1]:
        return f"uses core {core}, but the chip has {core_count} cores"
    used = np.zeros((core_count, len(capacity)), np.int64)
    np.add.at(used, cores, needs)
    for core, kind in np.argwhere(used > capacity)[:1]:
        return (
            f"puts {used[core, kind]} {_RESOURCES[kind]} on core {core}, which has {capacity[kind]}"
        )
    return None
