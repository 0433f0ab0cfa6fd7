"""What it costs to write a layer's weights to crossbars while the program runs.

Each group loads its matrices from global memory, and writes them row by row. Groups on different
cores write at the same time, but global memory serves them one by one. So a second replica may
halve a layer's time, and still lose: its weights take twice as long to load.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp
from pimdsl.ir.elements import bits_per_element
from pimdsl.strategies import Candidates
from pimdsl.target.costs import Amount, Costs
from pimdsl.target.isa import Opcode
from pimdsl.transforms.spatial_plan_resources.network import Actor


class WriteCost(NamedTuple):
    """For one group of each candidate."""

    own_ns: Amount
    """On the group's core, beyond `serial_ns`."""
    serial_ns: Amount
    """In global memory."""
    energy_pj: Amount

    def chip_ns(self, cores: int) -> Amount:
        """What it adds to the latency, if the cores share such work evenly."""
        return self.serial_ns + self.own_ns / cores


def has_weights(actor: Actor) -> bool:
    return isinstance(actor.unmapped_op, Conv2DPlanOp | GemmPlanOp)


def write_cost(actor: Actor, found: Candidates, costs: Costs) -> WriteCost:
    if not has_weights(actor) or actor.op is None:
        return WriteCost(*np.zeros((3, len(found))))
    chip = costs.chip
    costs = costs.at(bits_per_element(actor.op.operands[1], chip))
    full_rows = found["crossbars"] * chip.crossbar_rows
    rows = np.minimum(found["weight_rows"], full_rows)
    weights = np.minimum(found["weights"], full_rows * chip.crossbar_columns)
    columns = np.ceil(weights / np.maximum(rows, 1))

    serial_ns = costs.global_read(weights)
    own_ns = costs.load(weights) - serial_ns + costs.write_rows(rows, columns)
    load_pj = sum(costs.transfer_energy(Opcode.LD, weights, costs.flit_energy))
    energy_pj = load_pj + sum(costs.write_energy(rows, columns))
    return WriteCost(*(each * (rows > 0) for each in (own_ns, serial_ns, energy_pj)))


def with_writes(found: Candidates, cost: WriteCost) -> Candidates:
    changed = {
        "busy": found["busy"] + cost.own_ns,
        "serial": found.groups * cost.serial_ns,
        "energy": found["energy"] + found.groups * cost.energy_pj,
    }
    return Candidates(found.columns | changed)
