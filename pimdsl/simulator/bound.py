"""A time that no mapping of a network can beat on a chip. docs/bound.md has the reasoning.

A product of 256 inputs and 64 outputs, on crossbars of 128 rows, must drive 256 rows, read
2 x 64 columns, and add 64 pairs of partial sums, however it is cut into calls. So if each row,
column and addition has a price that no instruction undercuts, their sum is the least work. That
work, spread evenly over all cores, is the bound.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs, Stages
from pimdsl.target.isa import Opcode
from pimdsl.target.product_sizes import ProductSize

Resource = Callable[[Stages], Amount]
"""How long an instruction occupies something of which a core has one."""

_RANGES = 256
"""Matrix shapes are tried in so many ranges on each axis, each at its least time and most size."""
_LONG_VECTOR_STEPS = 2**32
"""Far more than local memory holds, so that what an instruction costs only once vanishes."""


class Bound(NamedTuple):
    latency_ns: float
    period_ns: float


class _Prices(NamedTuple):
    """The least ns that each can take."""

    row: float
    """Driving one input into a call."""
    column: float
    """Taking one partial sum from a call."""
    addition: float
    vector_product: float
    """A multiplication on the vector unit."""


def lower_bound(products: Sequence[ProductSize], chip: Chip) -> Bound | None:
    """There is none without a record of the network's products."""
    costs = Costs(chip)

    def reorder_buffer(stages: Stages) -> Amount:
        """Without overlap, that is the core's whole time."""
        return sum(stages) / chip.core_config.rob_size

    def local_memory(stages: Stages) -> Amount:
        return stages.read + stages.write

    work_ns = max(_least_work(products, costs, each) for each in (reorder_buffer, local_memory))
    if not (period_ns := work_ns / chip.cores):
        return None
    # No product can begin before an input has been read, and an output is written after the last.
    return Bound(float(costs.global_read(1) + period_ns + costs.global_write(1)), period_ns)


def _least_work(products: Sequence[ProductSize], costs: Costs, resource: Resource) -> float:
    chip, total = costs.chip, 0.0
    prices_at = cache(lambda *bits: _prices(costs.at(*bits), costs.at(bits[1]), resource))
    for size in products:
        prices = prices_at(size.input_bits, size.sum_bits)
        # A row serves at most so many products, and a column sums at most so many.
        per_row = min(size.reuse, chip.crossbars_per_core * chip.crossbar_columns)
        per_column = min(size.terms, chip.crossbar_rows)
        on_crossbars = prices.row / per_row + prices.column / per_column
        multiplying = size.macs * min(on_crossbars, prices.vector_product)
        # Each partial sum takes an addition, but for the first of each output.
        with_sums = size.macs * min(
            on_crossbars + prices.addition / per_column,
            prices.vector_product + prices.addition / size.terms,
        )
        total += max(multiplying, with_sums - size.outputs * prices.addition)
    return float(total)


def _prices(products: Costs, sums: Costs, resource: Resource) -> _Prices:
    row, column = _call_prices(products, resource)
    # A dot product, a mean, or a call on a column of ones adds too.
    adding = Opcode.VVADD, Opcode.VVDMUL, Opcode.VAVG
    addition = min(row, _per_element(sums, adding, resource))
    vector_product = _per_element(products, (Opcode.VVMUL, Opcode.VVDMUL), resource)
    return _Prices(row, column, addition, vector_product)


def _call_prices(costs: Costs, resource: Resource) -> tuple[float, float]:
    """Of a row and a column, such that no call takes less than those of its matrix together."""
    chip = costs.chip

    def call_ns(rows: Amount, columns: Amount) -> Amount:
        return resource(costs.mvmul_stages(-(-columns // chip.crossbar_columns), rows, columns))

    least_rows, most_rows = (each[:, None] for each in _ranges(chip.crossbar_rows))
    widest = chip.crossbars_per_core * chip.crossbar_columns
    least_columns, most_columns = _ranges(widest)
    times = call_ns(least_rows, least_columns)
    # A column costs what it adds to a wide call, and the rows get what is left of the cheapest.
    added = call_ns(chip.crossbar_rows, widest) - call_ns(chip.crossbar_rows, chip.crossbar_columns)
    column = min(added / widest, np.min(times / most_columns))
    return float(np.min((times - column * most_columns) / most_rows)), float(column)


def _ranges(most: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first and the last number of ranges that cover 1 to `most`, with short ones first."""
    lasts = np.unique(np.geomspace(1, most, _RANGES).round().astype(np.int64))
    return np.append(1, lasts[:-1] + 1), lasts


def _per_element(costs: Costs, opcodes: Sequence[Opcode], resource: Resource) -> float:
    """In the cheapest of these instructions, on the longest of vectors."""
    length = costs.chip.core_config.vector_width * _LONG_VECTOR_STEPS
    return min(float(resource(costs.vector_stages(each, length))) for each in opcodes) / length
