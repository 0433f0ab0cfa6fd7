"""Compile and time a model for every combination of values, and plot the Pareto front.

The flags of the chip and the mapping, and --values, take lists with commas. Beside FILE.csv come
the plot, FILE.svg, and FILE.points.jsonl, which keeps each point as it finishes: after an
interruption, run the same command again.

examples:
  pimdsl sweep net.onnx --cores 16,64,144 --crossbar-size 64,128 -o sweep.csv
  pimdsl sweep net.onnx --set adc_count=1,2,4 --objective latency,throughput -o sweep.csv
"""

import argparse
import os
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from pimdsl.errors import PimError, PimNote
from pimdsl.files import write_file
from pimdsl.reports.pareto import Design, pareto_front, pareto_plot
from pimdsl.reports.text import counted, csv_text, duration, energy, printable, table
from pimdsl.tools.commands.sweep.cluster import on_cluster
from pimdsl.tools.commands.sweep.grid import add_grid_options, read_grid
from pimdsl.tools.commands.sweep.journal import Journal
from pimdsl.tools.commands.sweep.points import FIGURES, FITS, LEAST_DB, Outcome, Point
from pimdsl.tools.commands.sweep.workers import on_processes
from pimdsl.tools.compile_options import positive
from pimdsl.tools.console import FAILURE, Progress, tell
from pimdsl.tools.destinations import require_calibration_kept, require_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE.csv", help="a row for each point"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jobs", type=positive, metavar="N", help="local processes (default: one for each CPU)")
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster instead")
    add_grid_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".csv":
        args.usage_error("-o must be a .csv file")
    plot_path, journal_path = map(args.output.with_suffix, (".svg", ".points.jsonl"))
    for path in (args.output, plot_path, journal_path):
        require_writable(path)
        require_calibration_kept(args.calibration, path)
    with Progress(f"reading {args.model}"):
        model, points = read_grid(args)
    journal = Journal(journal_path)
    left = [point for point in points if point.key not in journal.outcomes]
    if kept := len(points) - len(left):
        tell(f"{journal_path} already has {kept} of {counted(len(points), 'point')}")
    if left:
        if args.scheduler:
            finished = on_cluster(model, left, args.scheduler)
        else:
            finished = on_processes(model, left, args.jobs or _usable_cpus())
        with closing(finished):
            _collect(finished, journal, kept, len(points))
    outcomes = [journal.outcomes[point.key] for point in points]
    for note in (note for outcome in outcomes for note in outcome.notes):
        warnings.warn(note, PimNote, stacklevel=1)
    print(_write_results(points, outcomes, args.output, plot_path, Path(args.model).name))
    if crashes := sum(outcome.crashed for outcome in outcomes):
        tell(f"error: {counted(crashes, 'point')} ended in an error; the table gives the reasons")
        return FAILURE
    return 0


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _collect(
    finished: Iterable[tuple[Point, Outcome]], journal: Journal, kept: int, total: int
) -> None:
    try:
        with Progress(f"{counted(total - kept, 'point')} to go") as progress:
            for done, (point, outcome) in enumerate(finished, kept + 1):
                journal.add(point.key, outcome)
                tell(f"[{done}/{total}] {point.label}: {_gist(outcome)}")
                progress.show(f"{counted(total - done, 'point')} to go")
    except (KeyboardInterrupt, PimError):
        if journal.outcomes:
            tell(f"The finished points are in {journal.path}; the same command resumes.")
        raise


def _gist(outcome: Outcome) -> str:
    if outcome.status != FITS:
        return f"{outcome.status}: {printable(outcome.reason)}"
    return f"{duration(outcome.figures['latency_ns'])}, {energy(outcome.figures['energy_pj'])}"


def _write_results(
    points: list[Point], outcomes: list[Outcome], csv_path: Path, plot_path: Path, title: str
) -> str:
    """Gives the summary."""
    results = list(enumerate(zip(points, outcomes, strict=True), 1))
    designs = [
        Design(number, point.label, *(outcome.figures[name] for name in Design._fields[2:]))
        for number, (point, outcome) in results
        if outcome.status == FITS
    ]
    front = pareto_front(designs)
    on_front = {design.number for design in front}
    is_measured = any(outcome.figures.get(LEAST_DB) is not None for outcome in outcomes)
    figures = [*FIGURES, LEAST_DB] if is_measured else FIGURES
    rows = [
        [
            *(number, *point.settings.values(), outcome.status, int(number in on_front)),
            *(*map(outcome.figures.get, figures), outcome.reason),
        ]
        for number, (point, outcome) in results
    ]
    heading = ["point", *points[0].settings, "status", "pareto", *figures, "reason"]
    write_file(csv_path, csv_text(heading, rows))
    write_file(plot_path, pareto_plot(title, designs))
    summary = (
        f"{len(designs)} of {counted(len(points), 'point')} fit. See {csv_path} and {plot_path}."
    )
    if not front:
        return summary
    lines = [["point", "settings", "latency", "energy", "crossbars"], *(d.cells for d in front)]
    return f"{summary} The Pareto front:\n{table(lines, left=[1])}"
