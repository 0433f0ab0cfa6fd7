"""Refusing a network that cannot be mapped, with advice that has been tried.

A layer that needs more memory than one core has is not helped by more cores. So before an error
names a flag, the network is estimated again with that flag as far as it goes.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from pimdsl.dialects.pim.module import Options
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.target.chip import ALIASES, MAX_CROSSBARS_PER_CORE, MAX_LOCAL_MEMORY, Chip
from pimdsl.transforms.spatial_plan_resources.capacity import NEAR_MISS
from pimdsl.transforms.spatial_plan_resources.network import Actor
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable

_FILLED = 0.75
"""With spills, the leanest mappings are charged at most so much of the chip, to leave a choice."""

_REMEDIES: dict[str, tuple[str, Any]] = {
    "use --cores auto": ("auto_cores", True),
    "raise --crossbar-count": ("crossbar_count", MAX_CROSSBARS_PER_CORE),
    "use --rewrite-crossbars": ("rewrite_crossbars", True),
    "raise --local-memory": ("local_memory", MAX_LOCAL_MEMORY),
    "raise --conv-im2col-max-elements": ("conv_im2col_max_elements", MAX_LOCAL_MEMORY),
    "use --conv-lowering auto": ("conv_lowering", "auto"),
}
"""The option or the chip's field behind each piece of advice, and its most generous value."""


def table_without_spills(actors: Sequence[Actor], chip: Chip, options: Options) -> CandidateTable:
    """The candidates, of which some choice may fit the chip. Else `table_with_spills` is next."""
    table = CandidateTable(actors, chip, options)
    if min(table.least_cores, table.cores_taken(table.leanest, NEAR_MISS)) > table.cores:
        raise PimError("the network does not fit without spills")
    return table


def table_with_spills(actors: Sequence[Actor], chip: Chip, options: Options) -> CandidateTable:
    """Groups are charged as much of their memory as the chip has room for, and spill the rest."""

    try:
        table = in_full = _charged(1, actors, chip, options)
    except IRError as error:
        raise IRError(error.op, error.cause + _advice(actors, chip, options)) from None
    if table.least_cores > _FILLED * table.cores and not options.auto_cores:
        table = _charged(_FILLED * table.cores / table.least_cores, actors, chip, options)
    if table.least_cores > table.cores:
        table = _charged(0, actors, chip, options)
    if not table.lacks_crossbars:
        return table
    if not options.rewrite_crossbars:
        raise PimError(table.shortage() + _advice(actors, chip, options))
    return in_full  # Each phase has the whole chip.


def _charged(share: float, actors: Sequence[Actor], chip: Chip, options: Options) -> CandidateTable:
    for actor in actors:
        actor.memory_charge = share
    return CandidateTable(actors, chip, options)


def _advice(actors: Sequence[Actor], chip: Chip, options: Options) -> str:
    """Each remedy that suffices alone, or else each pair that does, and so on."""

    def suffices(remedies: Sequence[str]) -> bool:
        changes = dict(_REMEDIES[remedy] for remedy in remedies)
        fields = {name: changes.pop(name) for name in ALIASES if name in changes}
        try:
            table = _charged(0, actors, chip.with_fields(fields), options.overridden(**changes))
        except IRError:
            return False
        fits = table.least_cores <= table.cores or table.options.rewrite_crossbars
        return fits and not table.has_oversize_groups

    untried = [text for text, (name, most) in _REMEDIES.items() if vars(options).get(name) != most]
    for count in range(1, len(untried) + 1):
        if found := [" and ".join(each) for each in combinations(untried, count) if suffices(each)]:
            return ". " + ", or ".join(found).capitalize()
    return ""
