"""Running pimsim-nn's `ChipTest`."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.processes import Finished, run_command
from pimdsl.errors import PimError

NS_PER_MS = 1e6

MARGINS = (0.02, 0.05)


def single_run(chiptest: Path, program: Path, chip: Path) -> dict[str, float]:
    finished = _simulate(chiptest, program, chip, sim_mode=1)
    return {
        "latency_ns": _figure(finished, "latency") * NS_PER_MS,
        "energy_pj": _figure(finished, "average energy"),
        "seconds": finished.seconds,
    }


def rounds_by(chiptest: Path, program: Path, chip: Path, time_ns: float) -> int:
    """How many rounds the slowest core has ended by then, when the programs loop."""
    finished = _simulate(chiptest, program, chip, sim_mode=0, sim_time=time_ns / NS_PER_MS)
    return round(_figure(finished, "output count"))


def period_margin(ends_ns: Sequence[float], rounds_at: Callable[[float], int]) -> float | None:
    """The first of `MARGINS` within which the time from the first round to the last is right.

    pimsim-nn only counts whole rounds, so reading a period to 2% would take fifty. Two short runs
    do instead: one stops just before we expect the last round to end, and one just after.
    """
    rounds, last, span = len(ends_ns), ends_ns[-1], ends_ns[-1] - ends_ns[0]
    for margin in MARGINS:
        if rounds_at(last - margin * span) < rounds <= rounds_at(last + margin * span):
            return margin
    return None


def _simulate(chiptest: Path, program: Path, chip: Path, **sim_config: float) -> Finished:
    document = json.loads(chip.read_text())
    document["sim_config"] |= sim_config
    network = document["chip_config"]["network_config"]["net_config_file_path"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(chip.parent / network, Path(folder, network))
        changed = Path(folder, chip.name)
        changed.write_text(json.dumps(document))
        return run_command(chiptest, program, changed)


def _figure(finished: Finished, label: str) -> float:
    if match := re.search(rf"- {label}: +([-+.e0-9]+)", finished.output):
        return float(match[1])
    raise PimError(f"ChipTest's report has no {label}; use HEAPLab/pimsim-nn at f7446df")
