"""What an evaluation gives."""

import statistics
from dataclasses import dataclass
from typing import Any, NamedTuple

from pimdsl.simulator.timing import Timing


class Figures(NamedTuple):
    """Of one pass over the data. Shares run from 0 to 1, and what was not measured is None."""

    top1: float | None = None
    top5: float | None = None
    agreement: float | None = None
    """The share for which the program and the reference choose the same class."""
    snr_db: float | None = None
    """How far the reference's signal lies above the difference, in the worst output."""


class LayerFigures(NamedTuple):
    layer: str
    snr_db: float
    """Of its crossbars' results against the exact program's, so with all earlier layers' errors."""
    own_snr_db: float
    """Against exact products of the same inputs: what this layer adds."""
    clipped: float
    """The share of its conversions that lie beyond the ADC's range."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Accuracy and cost of one program. With several seeds, a figure is the mean over them."""

    samples: int
    scores: str | None
    """The output that was read as the scores of classes."""
    timing: Timing
    by_seed: dict[int | None, Figures]
    """An evaluation that is not analog has one entry, under None."""
    reference: Figures | None = None
    layers: tuple[LayerFigures, ...] = ()
    clipped: float | None = None
    settings: dict[str, Any] | None = None
    """The chip fields that an analog evaluation depends on."""

    @property
    def top1(self) -> float | None:
        return self._mean("top1")

    @property
    def top5(self) -> float | None:
        return self._mean("top5")

    @property
    def agreement(self) -> float | None:
        return self._mean("agreement")

    @property
    def snr_db(self) -> float | None:
        return self._mean("snr_db")

    @property
    def latency_ns(self) -> float:
        return self.timing.latency_ns

    @property
    def energy_pj(self) -> float:
        return self.timing.energy_pj

    def accuracy(self) -> dict[str, Any]:
        """Each figure, its standard deviation over the seeds, and the reference's accuracy."""
        reference = self.reference or Figures()
        return {
            **{name: self._mean(name) for name in Figures._fields},
            **{f"{name}_std": self._deviation(name) for name in Figures._fields},
            "reference_top1": reference.top1,
            "reference_top5": reference.top5,
            "clipped": self.clipped,
        }

    def as_dict(self) -> dict[str, Any]:
        """Every figure, ready for JSON."""
        costs = {
            key: x for key, x in self.timing.as_dict().items() if not isinstance(x, dict | list)
        }
        seeds = {seed: each for seed, each in self.by_seed.items() if seed is not None}
        return {
            "samples": self.samples,
            "scores": self.scores,
            **self.accuracy(),
            **costs,
            "analog": self.settings,
            "seeds": [{"seed": seed, **each._asdict()} for seed, each in seeds.items()],
            "layers": [layer._asdict() for layer in self.layers],
        }

    def _values(self, name: str) -> list[float]:
        return [x for each in self.by_seed.values() if (x := getattr(each, name)) is not None]

    def _mean(self, name: str) -> float | None:
        return statistics.mean(values) if (values := self._values(name)) else None

    def _deviation(self, name: str) -> float | None:
        return statistics.stdev(values) if len(values := self._values(name)) > 1 else None

    def __repr__(self) -> str:
        names = (*Figures._fields, "latency_ns", "energy_pj")
        shown = (f"{name}={x:g}" for name in names if (x := getattr(self, name)) is not None)
        return f"Evaluation(samples={self.samples}, {', '.join(shown)})"
