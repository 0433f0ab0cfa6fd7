"""Where an analog run loses accuracy: its crossbars' results against exact ones, by layer."""

import math
from dataclasses import dataclass, field

import numpy as np

from pimdsl.simulator.machine import Array

Source = tuple[str, int | None, int]
"""A layer's name, and its matrix: a fixed one, or else None and the call that wrote it."""


@dataclass(frozen=True)
class LayerLoss:
    layer: str
    snr_db: float
    """Against the exact run, and so with the errors of all earlier layers."""
    own_snr_db: float
    """Against exact products of the inputs that the layer really got."""
    clipped: float
    """The share of its conversions that were out of range."""
    conversions: int


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over the vectors that one matrix has multiplied. The arrays are by column."""

    vectors: int
    exact_sums: Array
    exact_squares: Array
    squared_error: float
    own_squared_error: float
    conversions: int
    clipped: int

    @staticmethod
    def of(
        analog: Array, exact: Array, own_exact: Array, conversions: int, clipped: int
    ) -> "Tally":
        """The results are by (column, sample)."""
        analog, exact = analog.astype(np.float64), exact.astype(np.float64)
        return Tally(
            vectors=exact.shape[1],
            exact_sums=exact.sum(axis=1),
            exact_squares=np.square(exact).sum(axis=1),
            squared_error=float(np.square(analog - exact).sum()),
            own_squared_error=float(np.square(analog - own_exact).sum()),
            conversions=conversions,
            clipped=clipped,
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def signal(self) -> float:
        """The squares about each column's mean, which is mostly a zero point and tells nothing."""
        return float((self.exact_squares - self.exact_sums**2 / self.vectors).clip(min=0).sum())


@dataclass
class Losses:
    """Those of separate runs add up with `+`."""

    tallies: dict[Source, Tally] = field(default_factory=dict)
    """In the order in which they first run."""

    def add(self, key: Source, tally: Tally) -> None:
        self.tallies[key] = self.tallies[key] + tally if key in self.tallies else tally

    def __add__(self, other: "Losses") -> "Losses":
        total = Losses(dict(self.tallies))
        for key, tally in other.tallies.items():
            total.add(key, tally)
        return total

    @property
    def clipped(self) -> float:
        """The share of all conversions."""
        return _layer_loss("", list(self.tallies.values())).clipped

    def by_layer(self) -> list[LayerLoss]:
        layers: dict[str, list[Tally]] = {}
        for (name, *_), tally in self.tallies.items():
            layers.setdefault(name, []).append(tally)
        return [_layer_loss(name, tallies) for name, tallies in layers.items()]


def _layer_loss(name: str, tallies: list[Tally]) -> LayerLoss:
    # Results that never vary, as those of a single vector, are their own signal.
    signal = sum(t.signal for t in tallies) or sum(float(t.exact_squares.sum()) for t in tallies)
    conversions = sum(t.conversions for t in tallies)
    return LayerLoss(
        name,
        _decibels(signal, sum(t.squared_error for t in tallies)),
        _decibels(signal, sum(t.own_squared_error for t in tallies)),
        sum(t.clipped for t in tallies) / max(conversions, 1),
        conversions,
    )


def _decibels(signal: float, error: float) -> float:
    if not (signal and error):
        return -math.inf if error else math.inf
    # Further digits could depend on the order in which batches were added up.
    return round(10 * math.log10(signal / error), 3)
