"""The links between neighbouring cores of the mesh, and the load that a program puts on them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.work import PS_PER_NS, Work
from pimdsl.target.chip import Chip
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import Listing

Link = tuple[int, int]
"""From a core to its neighbour. The way back is another link."""

LINK_LOAD = np.dtype(
    [
        ("source", "i4"),
        ("destination", "i4"),
        ("messages", "i8"),
        ("bytes", "i8"),
        ("busy_ns", "f8"),
    ]
)


def xy_route(source: int, destination: int, chip: Chip) -> list[Link]:
    """Along the source's row, and then along the destination's column."""
    columns = chip.network_config.layout[1]
    corner = source - source % columns + destination % columns
    along_row = range(source, corner, 1 if corner > source else -1)
    along_column = range(corner, destination, columns if destination > corner else -columns)
    return list(pairwise([*along_row, *along_column, destination]))


def link_loads(listing: Listing, chip: Chip, work: Sequence[Work]) -> NDArray[np.void]:
    """A `LINK_LOAD` record for each link that carries data in one run, the busiest first."""
    totals = defaultdict[Link, NDArray[np.float64]](lambda: np.zeros(3))
    for core, own in enumerate(work):
        sends = own.opcodes == Opcode.SEND
        code = listing.cores[core].code.take(own.positions[sends])
        amounts = (None, code["g3"], own.link_time[sends] / PS_PER_NS)
        by_peer = np.stack([np.bincount(code["r2"], each) for each in amounts], axis=1)
        for peer in np.unique(code["r2"]).tolist():
            for link in xy_route(core, peer, chip):
                totals[link] += by_peer[peer]
    loads = np.array([(*link, *totals[link]) for link in sorted(totals)], LINK_LOAD)
    return loads[np.argsort(-loads["busy_ns"], kind="stable")]
