"""The figures by which papers compare chips, for one run of a program."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pimdsl.simulator.work import Work
from pimdsl.target.chip import Chip
from pimdsl.target.datasheet import (
    OPERATIONS_PER_WEIGHT,
    datasheet_of,
    ratio,
    tops_of,
    unpriced_parts,
)
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import CoreListing, Listing
from pimdsl.target.rules.protocol import Energy

ENERGY_PARTS = (*Energy._fields, "control", "static")


@dataclass(frozen=True)
class Efficiency:
    """A figure is None where the chip lacks what it needs, or the program multiplies nothing."""

    area_mm2: float | None
    mean_power_w: float | None
    operations: int
    """Multiplies and adds: the network's if they are recorded, and else those of the `mvmul`s."""
    tops: float | None
    tops_per_w: float | None
    utilisation: float | None
    """`tops` as a share of the chip's peak."""
    energy_by_part_pj: dict[str, float | None]


def efficiency_of(
    listing: Listing, chip: Chip, work: Sequence[Work], latency_ns: float, static_pj: float
) -> Efficiency:
    dynamic = np.sum([each.energy_by_part for each in work], axis=0).tolist()
    control_pj = sum(float(each.control_energy.sum()) for each in work)
    spent = dict(zip(ENERGY_PARTS, (*dynamic, control_pj, static_pj), strict=True))
    if not listing.rewrites:
        del spent["write"]
    macs = listing.macs or sum(_crossbar_macs(core, chip) for core in listing.cores)
    operations, energy_pj = OPERATIONS_PER_WEIGHT * macs, sum(spent.values())
    sheet, tops = datasheet_of(chip), tops_of(operations, latency_ns)
    return Efficiency(
        area_mm2=sheet.area_mm2,
        mean_power_w=ratio(energy_pj / 1000, latency_ns),
        operations=operations,
        tops=tops,
        tops_per_w=ratio(operations, energy_pj),
        utilisation=ratio(tops, sheet.peak_tops),
        energy_by_part_pj=spent | dict.fromkeys(unpriced_parts(chip, rewrites=listing.rewrites)),
    )


def _crossbar_macs(core: CoreListing, chip: Chip) -> int:
    _, rows, columns = core.group_sizes(chip, np.flatnonzero(core.code["opcode"] == Opcode.MVMUL))
    return int((rows * columns).sum())
