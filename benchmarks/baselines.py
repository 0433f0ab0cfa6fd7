"""PIMCOMP-NN's results on the benchmark networks.

The compiler is sunxt99/PIMCOMP-NN at 2ed10c8, and its programs were timed by HEAPLab/pimsim-nn at
f7446df. Each figure is the better of its `balance` and `GA` replication. Latency, energy and
instructions are those of its low-latency mode; the period is one pass of its high-throughput mode.
docs/performance.md has the caveats.
"""

from typing import NamedTuple


class Baseline(NamedTuple):
    latency_ms: float
    energy_mj: float
    instructions: int
    period_ms: float | None = None


RRAM144 = {
    "lenet": Baseline(0.34, 0.0741, 42_030, 0.117),
    "resnet8": Baseline(2.264, 0.5094, 178_560, 0.515),
    "vgg8": Baseline(2.95, 1.3783, 285_003, 2.883),
    "squeezenet": Baseline(10.924, 3.0792, 1_543_658, 7.316),
    "resnet18": Baseline(24.601, 7.668, 3_511_269, 13.12),
    "resnet34": Baseline(32.636, 12.0651, 4_954_563, 23.444),
    "googlenet": Baseline(19.963, 6.8634, 3_496_699, 16.267),
    "mobilenetv2": Baseline(41.702, 18.7984, 4_100_827, 38.504),
}
"""On PIMCOMP-NN's own chip, which is the preset `rram144`."""

PIMSIM_EXAMPLE = {
    "lenet": Baseline(0.762, 0.0497, 40_914),
    "resnet8": Baseline(6.407, 0.4191, 178_188),
    "vgg8": Baseline(8.227, 0.5501, 287_724),
    "squeezenet": Baseline(66.096, 4.3332, 1_461_168),
    "resnet18": Baseline(157.46, 10.2935, 3_282_212),
}
"""On pimsim-nn's example chip of 64 cores."""
