"""Where each layer ended up, counted from the instructions.

A plan only says what was asked for. The scheduler may put several replicas on one core, where they
share their crossbars, and a core may handle a layer's data without computing any of it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.isa import VECTOR, Opcode, opcode_mask
from pimdsl.target.listing import CoreListing, Listing

NO_LAYER = -1

_COMPUTES = opcode_mask({Opcode.MVMUL, *VECTOR} - {Opcode.VMV})
"""`vmv` runs on the vector unit, but is only a copy with a stride."""


def computed_layers(core: CoreListing) -> list[int]:
    """The numbers of the layers for which a core does arithmetic."""
    return np.unique(_layers(core)[_COMPUTES[core.code["opcode"]]]).tolist()


class Replicas:
    """`matrices` says which matrix each array group of each core holds, if it is fixed."""

    def __init__(self, listing: Listing, matrices: Sequence[Sequence[Hashable]]):
        self._holders = defaultdict[str, Counter[Hashable]](Counter)
        for core, held in zip(listing.cores, matrices, strict=False):
            calls = core.code["opcode"] == Opcode.MVMUL
            uses = zip(_layers(core)[calls].tolist(), core.code["g2"][calls].tolist(), strict=True)
            for layer, group in set(uses):
                # An edited program may have outgrown its manifest.
                if group < len(held) and held[group] is not None:
                    name = "" if layer == NO_LAYER else listing.layer_names[layer]
                    self._holders[name][held[group]] += 1

    def of(self, layer: str, planned: int) -> int | None:
        """The whole copies of a layer's weights in crossbars; None if it uses no crossbar.

        There are as many as of its rarest matrix. Where the parts of a layer have equal weights,
        they look like copies of each other, which `planned` rules out.
        """
        holders = self._holders.get(layer)
        return min(planned, *holders.values()) if holders else None


def _layers(core: CoreListing) -> NDArray[np.int32]:
    return np.full(len(core.code), NO_LAYER, np.int32) if core.layers is None else core.layers
