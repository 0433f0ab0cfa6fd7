"""What one flit costs between any two nodes of the chip."""

import base64
import math
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError

Floats = NDArray[np.float64]

MAX_TABLE_CORES = 4096


@dataclass(frozen=True)
class LinkCost:
    """The time or the energy of one flit: either a rule or a table.

    By the rule, a flit between two cores costs `base + per_hop * mesh hops`, and one to global
    memory costs `global_memory`. A table has a row for each core, and a column for each core and
    then one for global memory; it is packed as text, so that it hashes and prints.
    """

    base: float = 0.0
    per_hop: float = 0.0
    global_memory: float = 0.0
    table: str = ""

    @staticmethod
    def from_matrix(matrix: Floats, mesh_columns: int) -> "LinkCost":
        """The rule that gives `matrix` or, failing that, a table. The diagonal is ignored."""
        cores = len(matrix)
        matrix = matrix.astype("<f8")
        np.fill_diagonal(matrix, 0)
        hops = _hops(0, np.arange(cores), mesh_columns)
        near = float(matrix[0, min(1, cores - 1)])
        per_hop = float(matrix[0, np.argmax(hops == 2)]) - near if hops.max() >= 2 else 0.0
        if 0 <= per_hop <= near:
            rule = LinkCost(near - per_hop, per_hop, float(matrix[0, cores]))
            if rule.gives(matrix, mesh_columns):
                return rule
        return LinkCost(table=base64.b64encode(zlib.compress(matrix.tobytes())).decode())

    def gives(self, matrix: Floats, mesh_columns: int) -> bool:
        """Whether each link costs what `matrix` says. Its diagonal must be 0."""
        links = Links(self, len(matrix), mesh_columns)
        return all(np.array_equal(links.row(core), row) for core, row in enumerate(matrix))

    @cached_property
    def matrix(self) -> Floats:
        """The unpacked table."""
        try:
            packed = base64.b64decode(self.table, validate=True)
            limit = 8 * MAX_TABLE_CORES * (MAX_TABLE_CORES + 1)
            unpacker = zlib.decompressobj()
            values = np.frombuffer(unpacker.decompress(packed, limit), "<f8")
            matrix = values.reshape(math.isqrt(values.size), -1)
        except (ValueError, zlib.error):
            raise PimError("the chip's packed network table is damaged") from None
        if not (unpacker.eof and np.isfinite(matrix).all() and matrix.min() >= 0):
            raise PimError("the chip's packed network table is damaged")
        return matrix

    def resized(self, cores: int, mesh_columns: int) -> "LinkCost":
        """For another number of cores. In a table, each new link costs the rounded mean."""
        if not self.table:
            return self
        if cores > MAX_TABLE_CORES:
            raise PimError(
                f"a network table holds at most {MAX_TABLE_CORES} cores, not {cores}; "
                "use a preset, or a network file with uniform or mesh costs"
            )
        old = Links(self, len(self.matrix), mesh_columns)
        kept = min(cores, old.cores)
        matrix = np.full((cores, cores + 1), float(round(old.mean)))
        matrix[:, -1] = round(old.mean_to_memory)
        matrix[:kept, :kept] = self.matrix[:kept, :kept]
        matrix[:kept, -1] = self.matrix[:kept, -1]
        return LinkCost.from_matrix(matrix, mesh_columns)


def _hops(a: NDArray[np.int64] | int, b: NDArray[np.int64] | int, columns: int) -> Floats:
    return np.abs(a // columns - b // columns) + np.abs(a % columns - b % columns)


@dataclass(frozen=True)
class Links:
    """A `LinkCost` on a mesh whose cores are numbered row by row."""

    cost: LinkCost
    cores: int
    mesh_columns: int

    def between(self, a: NDArray[np.int64] | int, b: NDArray[np.int64] | int) -> Floats:
        """From cores `a` to cores `b`, broadcast against each other."""
        if self.cost.table:
            return self.cost.matrix[a, b]
        hops = _hops(a, b, self.mesh_columns)
        return (float(self.cost.base) + self.cost.per_hop * hops) * (hops > 0)

    def row(self, core: int) -> Floats:
        """From one core to every core, and then to global memory."""
        return np.append(self.between(core, np.arange(self.cores)), self.to_memory[core])

    @cached_property
    def to_memory(self) -> Floats:
        if self.cost.table:
            return self.cost.matrix[:, -1]
        return np.full(self.cores, float(self.cost.global_memory))

    @cached_property
    def mean_to_memory(self) -> float:
        return float(self.to_memory.mean())

    @cached_property
    def mean(self) -> float:
        """Over all pairs of different cores."""
        pairs = max(1, self.cores * (self.cores - 1))
        if self.cost.table:
            return float(self.cost.matrix[:, :-1].sum()) / pairs
        # The gap after the first k cores along an axis is crossed by k * (cores - k) pairs.
        axes = np.divmod(np.arange(self.cores), self.mesh_columns)
        before = np.concatenate([np.bincount(axis).cumsum() for axis in axes])
        hops = 2 * float(np.sum(before * (self.cores - before)))
        return self.cost.base + self.cost.per_hop * hops / pairs


@dataclass(frozen=True)
class Network:
    """The latency (ns) and energy (pJ) of one flit. A core reaches itself for nothing."""

    time_links: Links
    energy_links: Links

    def latency(self, a: int, b: int) -> float:
        return float(self.time_links.between(a, b))

    def latency_between(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> Floats:
        return self.time_links.between(a, b)

    def latencies_from(self, core: int) -> Floats:
        return self.time_links.row(core)[:-1]

    @property
    def mean_latency(self) -> float:
        return self.time_links.mean

    @property
    def global_latencies(self) -> Floats:
        """From each core to global memory."""
        return self.time_links.to_memory

    @property
    def mean_global_latency(self) -> float:
        return self.time_links.mean_to_memory

    def energy(self, a: int, b: int) -> float:
        return float(self.energy_links.between(a, b))

    @property
    def mean_energy(self) -> float:
        return self.energy_links.mean

    @property
    def global_energies(self) -> Floats:
        """From each core to global memory."""
        return self.energy_links.to_memory
