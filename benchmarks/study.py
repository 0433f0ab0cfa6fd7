"""The sweeps of docs/study.md, and their tables."""

import csv
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import CALIBRATION_FILE, JUDGED_FILE
from benchmarks.analog import NETWORK
from benchmarks.processes import PIMDSL, run_command
from benchmarks.tables import Results, Table
from benchmarks.workspace import Result

Point = dict[str, str]
"""A row of a sweep's CSV file."""

_ENCODING, _ERROR, _ADC_BITS = "analog.encoding", "analog.programming_error", "adc_resolution"
_BOTH_ENCODINGS = f"--set {_ENCODING}=differential,offset"
_SMALL_CHIP = Path(__file__).with_name("small.toml")
SWEEPS = {
    "converters": f"{_BOTH_ENCODINGS} --set {_ERROR}=0,0.01,0.02 --set {_ADC_BITS}=5,6,7,8 "
    f"--pareto {_ADC_BITS},top1,agreement",
    "unrounded": f"{_BOTH_ENCODINGS} --set {_ERROR}=0.01 --set analog.adc_range=ideal --seeds 5",
    "front": f"--analog --set cell_precision=1,2 --set {_ADC_BITS}=5,6,7 "
    "--pareto top1,energy_pj,area_mm2",
}
_IMAGES = 100
_LEAST_SHOWN = 0.001
"""A smaller percentage would be printed with an exponent."""


def swept(models: Path, name: str) -> Result:
    model, calibration = models / f"{NETWORK}.onnx", models / CALIBRATION_FILE
    flags = ["--values", "integer", "--calibration", calibration, "--data", models / JUDGED_FILE]
    flags += ["--scale", "1", "--limit", str(_IMAGES), *SWEEPS[name].split()]
    flags += ["--target", _SMALL_CHIP] if name == "front" else ["--reference", model]
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, f"{name}.csv")
        run_command(PIMDSL, "sweep", model, *flags, "--jobs", "1", "-o", table)
        points = list(csv.DictReader(table.read_text().splitlines()))
        faults = [point["reason"] for point in points if point["status"] != "ok"]
        return {"points": points, "plot": table.with_suffix(".svg").read_text(), "faults": faults}


def converter_tables(results: Results) -> list[Table]:
    [points] = (result["points"] for result in results)
    widths = list(dict.fromkeys(point[_ADC_BITS] for point in points))
    heading = ["Encoding", "Programming error", *(f"{bits} bits" for bits in widths)]
    heading += [f"dB at {widths[-1]} bits"]
    curves: dict[tuple[str, float], list[Point]] = {}
    for point in points:
        curves.setdefault((point[_ENCODING], float(point[_ERROR])), []).append(point)

    accuracy, clipping = [heading], [["Clipped, without errors", *heading[2:-1]]]
    for (encoding, error), curve in curves.items():
        scores = (f"{_percent(each, 'top1')} ({_percent(each, 'agreement')})" for each in curve)
        accuracy.append([encoding, f"{error:.0%}", *scores, f"{float(curve[-1]['snr_db']):.1f}"])
        if not error:
            clipping.append([encoding, *map(_clipped, curve)])
    floats = fmean(float(point["reference_top1"]) for point in points)
    accuracy.append(["the float model", "", *[""] * (len(widths) - 1), f"{floats:.0%}", ""])
    return [accuracy, clipping]


def unrounded_tables(results: Results) -> list[Table]:
    rows = (
        [point[_ENCODING], _percent(point, "top1"), f"{100 * float(point['top1_std']):.1f}"]
        for result in results
        for point in result["points"]
    )
    return [[["Encoding", "Top-1", "Standard deviation, points"], *rows]]


def front_tables(results: Results) -> list[Table]:
    heading = ["Bits in a cell", "ADC bits", "Top-1", "Clipped", "Energy, µJ", "Of that static"]
    rows = (
        [
            point["cell_precision"],
            point[_ADC_BITS],
            _percent(point, "top1"),
            _clipped(point),
            f"{float(point['energy_pj']) / 1e6:.1f}",
            f"{float(point['static_energy_pj']) / float(point['energy_pj']):.0%}",
            f"{float(point['area_mm2']):.2f}",
            "yes" * (point["pareto"] == "1"),
        ]
        for result in results
        for point in result["points"]
    )
    return [[[*heading, "Area, mm²", "On the front"], *rows]]


def _percent(point: Point, column: str) -> str:
    return f"{float(point[column]):.0%}"


def _clipped(point: Point) -> str:
    percent = 100 * float(point["clipped"])
    return f"under {_LEAST_SHOWN}%" if 0 < percent < _LEAST_SHOWN else f"{percent:.2g}%"
