"""The mappings that a strategy offers for a layer, and what each would cost."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import Mapping
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs

MAPPING_FIELDS = [field.name for field in fields(Mapping)]


@dataclass(frozen=True)
class Context:
    """What an estimate depends on, besides the layer's geometry."""

    costs: Costs
    options: Options
    fused_ns: float = 0.0
    """The time that the elementwise ops after the layer take on its cores, per output element."""
    fused_vectors: float = 0.0
    """How many tiles of local memory they take."""
    begins_with_relu: bool = False
    """Whether the first of those ops is a ReLU, which a crossbar call can apply for nothing."""
    from_host: bool = False

    @property
    def chip(self) -> Chip:
        return self.costs.chip

    def receive(self, elements: Amount, pieces: Amount = 1) -> Amount:
        """The time to take in a strip that arrives in so many pieces."""
        size = -(-elements // pieces)
        if self.from_host:
            return pieces * self.costs.load(size)
        return pieces * self.costs.receive(size, self.chip.network.mean_latency)

    def send(self, elements: Amount, pieces: Amount = 1) -> Amount:
        latency, size = self.chip.network.mean_latency, -(-elements // pieces)
        return pieces * self.costs.receive(size, latency) - self.costs.local_write(size)

    def exchange(self, elements: Amount, pieces: Amount = 1) -> Amount:
        """The time to send a neighbour that much, and to get as much from it."""
        return 2 * self.send(elements, pieces) + self.costs.local_write(elements)


@dataclass(frozen=True)
class Candidates:
    """Named columns with a row for each mapping: the fields of `Mapping`, and these estimates.

    - `busy`: ns for which each group's core works on the layer
    - `step`: ns from the arrival of a row's last input to the end of that row
    - `crossbars`, `memory`: what each group takes, memory in elements
    - `energy`: pJ for the whole layer
    """

    columns: dict[str, NDArray[Any]]

    @staticmethod
    def of(**columns: Any) -> "Candidates":
        """Broadcasts the columns together. Fields of `Mapping` that are left out are 1."""
        columns = dict.fromkeys(MAPPING_FIELDS, 1) | columns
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

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        copies = self["replicas"] * self["row_replicas"]
        return copies * self["input_parts"] * self["patch_parts"] * self["output_parts"]

    def mapping(self, row: int) -> Mapping:
        return Mapping(*(self[name][row].item() for name in MAPPING_FIELDS))


def ladder(most: int, ratio: float = 1.3) -> NDArray[np.int64]:
    """1, 2, 3 and so on up to `most`, in steps that grow by `ratio`."""
    steps = ratio ** np.arange(np.log(max(most, 1)) / np.log(ratio) + 1)
    return np.unique(np.minimum(np.append(np.round(steps), most), most).astype(np.int64))


def part_counts(size: int, counts: Amount) -> NDArray[np.int64]:
    """Those of `counts`, rounded down, that cut `size` into equal parts of which none is empty."""
    return np.unique(-(-size // -(-size // np.maximum(counts, 1))))
