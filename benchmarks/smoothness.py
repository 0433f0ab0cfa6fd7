"""Whether more cores or more memory ever make a result worse, and each objective is the best."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import pimdsl
from benchmarks.workspace import Result

NETWORKS = ("lenet", "resnet8", "squeezenet")
FIGURES = {"latency": "latency_ns", "throughput": "period_ns", "energy": "energy_pj"}
_CORES = (8, 12, 14, 16, 20, 32)
_KIB = (64, 128, 1024)
_CORES_FOR_MEMORY = 16
_CORE_CHIPS = [(cores, _KIB[-1]) for cores in _CORES]
_MEMORY_CHIPS = [(_CORES_FOR_MEMORY, kib) for kib in _KIB]


def _name(chip: tuple[int, int]) -> str:
    return "{} cores, {} KiB".format(*chip)


def measure(model: Path) -> Result:
    """For each chip and objective, all three figures."""

    def figures(cores: int, kib: int, objective: str) -> dict[str, float]:
        program = pimdsl.compile(model, cores=cores, local_memory=kib * 1024, objective=objective)
        timing = program.time()
        return {key: getattr(timing, key) for key in FIGURES.values()}

    return {
        _name(chip): {objective: figures(*chip, objective) for objective in FIGURES}
        for chip in dict.fromkeys(_CORE_CHIPS + _MEMORY_CHIPS)
    }


def tables(results: Sequence[Result]) -> list[list[list[str]]]:
    heading = ["Network", "Figure", *(f"{cores} cores" for cores in _CORES)]
    heading += [*(f"{kib} KiB" for kib in _KIB[:-1]), "Worst step", "Above the best"]
    return [[heading, *(row for result in results for row in _rows(result))]]


def _rows(result: Result) -> Iterator[list[str]]:
    chips = list(dict.fromkeys(_CORE_CHIPS + _MEMORY_CHIPS))
    for (objective, key), label, scale in zip(
        FIGURES.items(), ("latency, µs", "period, µs", "energy, µJ"), (1e3, 1e3, 1e6), strict=True
    ):
        own = {chip: result[_name(chip)][objective][key] for chip in chips}
        best = {chip: min(each[key] for each in result[_name(chip)].values()) for chip in chips}
        pairs = [*combinations(_CORE_CHIPS, 2), *combinations(_MEMORY_CHIPS, 2)]
        worst_step = max(own[larger] / own[smaller] for smaller, larger in pairs)
        above_best = max(own[chip] / best[chip] for chip in chips)
        figures = (f"{own[chip] / scale:,.1f}" for chip in chips)
        yield [
            result["subject"],
            label,
            *figures,
            f"{worst_step - 1:+.1%}",
            f"{above_best - 1:.1%}",
        ]
