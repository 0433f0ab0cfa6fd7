"""The mappings that a strategy offers for a layer, and what each would cost.

A layer has thousands of possible mappings, so they are estimated all at once, as numpy columns:

    Candidates.of(strategy="mine", replicas=[1, 2, 4], busy=[800, 420, 230], step=100, ...)

is three mappings, which differ in their replicas and in how long each core is busy.
"""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import Mapping
from pimdsl.ir.shapes import ceil_div
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs

MAPPING_FIELDS = [field.name for field in fields(Mapping) if field.default != 0]
"""Those that a strategy chooses. The loaders, the phase and what is resident are the planner's."""
_UNKNOWN = dict.fromkeys(("weights", "weight_rows"), np.inf) | dict.fromkeys(
    ("loads", "receiving", "sending", "strips", "strip_pixels", "strip_channels"), 0.0
)
"""The estimates that a strategy may leave out."""


@dataclass(frozen=True)
class Context:
    """What an estimate depends on, besides the layer's geometry. Times are in ns.

    A layer handles three kinds of element, each of its own width: it multiplies `inputs`, adds up
    `sums`, and delivers `results` once its followers (the plans fused with it) have run. Each of
    those properties is the cost model for that kind. A width of `None` is that of an activation.
    """

    costs: Costs
    options: Options
    fused_ns: float = 0.0
    """The time that the followers take on the layer's cores, per output element."""
    fused_vectors: float = 0.0
    """How many tiles of results they hold in local memory."""
    begins_with_relu: bool = False
    """Whether the first follower is a ReLU, which a crossbar call can apply for nothing."""
    from_host: bool = False
    """Whether the inputs are loaded from global memory, rather than sent by other cores."""
    input_bits: int | None = None
    sum_bits: int | None = None
    result_bits: int | None = None
    pads_count: bool = False
    """Whether the pads hold a zero point, whose products are not 0."""
    fused_lane_ns: float = 0.0
    """The time that integer followers take for each lane, however small its tile."""
    constant_bytes: float = 0.0
    """Of their constants, such as multipliers, per output element of a tile."""
    table_bytes: int = 0
    """Of their tables. Each group gets its constants and its tables once."""
    spills: bool = False
    """Whether the layer may count on global memory for all but what one lane works on."""

    @property
    def chip(self) -> Chip:
        return self.costs.chip

    def _costs_at(self, *widths: int | None) -> Costs:
        return self.costs.at(*(bits or self.chip.activation_bits for bits in widths))

    @cached_property
    def inputs(self) -> Costs:
        return self._costs_at(self.input_bits)

    @cached_property
    def products(self) -> Costs:
        """For an instruction that reads inputs and writes sums."""
        return self._costs_at(self.input_bits, self.sum_bits)

    @cached_property
    def sums(self) -> Costs:
        return self._costs_at(self.sum_bits)

    @cached_property
    def results(self) -> Costs:
        return self._costs_at(self.result_bits)

    def receive(self, elements: Amount, pieces: Amount = 1) -> Amount:
        """The time to take in inputs that arrive in so many pieces."""
        size = ceil_div(elements, pieces)
        if self.from_host:
            return pieces * self.inputs.load(size)
        return pieces * self.inputs.receive(size, self.chip.network.mean_latency)

    def send(self, elements: Amount, pieces: Amount = 1) -> Amount:
        """The time to deliver results in so many pieces."""
        return send_ns(self.results, elements, pieces)

    def followers_ns(self, elements: Amount) -> Amount:
        """For one lane with that many outputs."""
        return self.fused_ns * elements + self.fused_lane_ns

    def held_bytes(self, elements: Amount) -> Amount:
        """The followers' constants and tables, for tiles of that many outputs."""
        return self.constant_bytes * elements + self.table_bytes

    def setup_ns(self, held_bytes: Amount) -> Amount:
        """For a group to get integer constants. Most come from a relay, as a message."""
        latency = self.chip.network.mean_latency
        return (held_bytes > 0) * self.costs.at(8).receive(held_bytes, latency)

    def exchange(self, elements: Amount, pieces: Amount = 1) -> Amount:
        """The time to send a neighbour that many sums, and to get as many from it."""
        return 2 * send_ns(self.sums, elements, pieces) + self.sums.local_write(elements)


def send_ns(costs: Costs, elements: Amount, pieces: Amount = 1) -> Amount:
    """How long a core is held by sending, over a typical distance since it is not placed yet.

    Transfers block, so each piece takes as long as receiving it, less the last one's write.
    """
    size = ceil_div(elements, pieces)
    return pieces * costs.receive(size, costs.chip.network.mean_latency) - costs.local_write(size)


@dataclass(frozen=True)
class Candidates:
    """Named columns with a row for each mapping: the fields of `Mapping`, and these estimates.

    - `busy`: ns for which each group's core works on the layer
    - `step`: ns from the arrival of a row's last input to the end of that row
    - `loads`: ns for which the whole layer's inputs occupy global memory
    - `strips`, `strip_pixels`, `strip_channels`: how many strips each group receives, and their
      size. `receiving` and `sending` are the parts of `busy` that assume typical neighbours, and
      which the planner corrects for the real ones. All five may be left out
    - `crossbars`: how many each group takes
    - `weights`, `weight_rows`: the cells and the rows of each group's matrices, which matter where
      those are rewritten. If they are left out, its crossbars count as full
    - `memory`: the activations that each group holds, or else `memory_bytes`
    - `energy`: pJ for the whole layer
    """

    columns: dict[str, NDArray[Any]]

    @staticmethod
    def of(**columns: Any) -> "Candidates":
        """Broadcasts the columns together. Fields of `Mapping` that are left out are 1."""
        columns = dict.fromkeys(MAPPING_FIELDS, 1) | _UNKNOWN | columns
        arrays = np.broadcast_arrays(*columns.values())
        return Candidates({name: a.ravel() for name, a in zip(columns, arrays, strict=True)})

    @staticmethod
    def joined(parts: "list[Candidates]") -> "Candidates":
        names = parts[0].columns
        return Candidates({name: np.concatenate([part[name] for part in parts]) for name in names})

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["busy"])

    def where(self, rows: NDArray[Any]) -> "Candidates":
        return Candidates({name: column[rows] for name, column in self.columns.items()})

    def in_bytes(self, activation_bytes: int) -> "Candidates":
        """With `memory_bytes` in place of `memory`, as the planner counts it."""
        columns = dict(self.columns)
        if "memory" in columns:
            columns["memory_bytes"] = columns.pop("memory") * activation_bytes
        return Candidates(columns)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """How many placement groups each mapping has."""
        copies = self["replicas"] * self["row_replicas"]
        return copies * self["input_parts"] * self["patch_parts"] * self["output_parts"]

    def mapping(self, row: int) -> Mapping:
        chosen = (each.name for each in fields(Mapping) if each.name in self.columns)
        return Mapping(**{name: self[name][row].item() for name in chosen})


@lru_cache(maxsize=1024)
def geometric_counts(most: int, ratio: float = 1.3) -> NDArray[np.int64]:
    """1, 2, 3, 4, 5, 6, 8, 11, 14 and so on up to `most`.

    Searching every count would be slow, and 20 or 21 replicas hardly differ. So `ratio`, wherever
    it is given, trades compile time against how finely a layer can be sized.
    """
    steps = ratio ** np.arange(np.log(max(most, 1)) / np.log(ratio) + 1)
    counts = np.unique(np.minimum(np.append(np.round(steps), most), most).astype(np.int64))
    counts.flags.writeable = False  # All callers share it.
    return counts


def part_counts(size: int, counts: Amount) -> NDArray[np.int64]:
    """Those of `counts`, rounded down, that cut `size` into equal parts of which none is empty.

    Cutting 10 into 6 gives parts of 2, and 5 of those suffice.
    """
    return np.unique(ceil_div(size, ceil_div(size, np.maximum(counts, 1))))
