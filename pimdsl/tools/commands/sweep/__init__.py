"""Compile and time a model for every combination of values, and plot the Pareto front.

The flags of the chip and the mapping, and --values, take lists with commas. Beside FILE.csv come
the plot, FILE.svg, and FILE.points.jsonl, which keeps each point as it finishes: after an
interruption, run the same command again. With --data each point is also evaluated, on analog
crossbars if --analog or any --set analog.KEY is given.

examples:
  pimdsl sweep net.onnx --cores 16,64,144 --crossbar-size 64,128 -o sweep.csv
  pimdsl sweep net.onnx --set adc_count=1,2,4 --objective latency,throughput -o sweep.csv
  pimdsl sweep net.onnx --values integer --calibration few.npz --data test.npz --analog \\
      --set adc_resolution=4,6,8 --pareto adc_resolution,top1 -o sweep.csv
"""

import argparse
import os
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from pimdsl.errors import PimError, PimNote
from pimdsl.reports.text import counted, duration, energy, printable
from pimdsl.tools.analog_flags import add_analog_flags
from pimdsl.tools.commands.sweep.cluster import on_cluster
from pimdsl.tools.commands.sweep.columns import ACCURACY, add_pareto_flag
from pimdsl.tools.commands.sweep.grid import add_grid_options, read_grid
from pimdsl.tools.commands.sweep.journal import Journal
from pimdsl.tools.commands.sweep.points import FITS, Outcome, Point
from pimdsl.tools.commands.sweep.results import write_results
from pimdsl.tools.commands.sweep.workers import on_processes
from pimdsl.tools.console import FAILURE, Progress, tell
from pimdsl.tools.data_flags import add_data_flags, data_of
from pimdsl.tools.destinations import require_calibration_kept, require_not_read, require_writable
from pimdsl.tools.flags import add_seeds_flag, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE.csv", help="a row for each point"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jobs", type=positive, metavar="N", help="local processes (default: one for each CPU)")
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster instead")
    add_pareto_flag(parser)
    add_grid_options(parser)
    add = parser.add_argument_group("accuracy").add_argument
    add_data_flags(add, required=False)
    add_analog_flags(add)
    add_seeds_flag(add)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".csv":
        args.usage_error("-o must be a .csv file")
    plot_path, journal_path = map(args.output.with_suffix, (".svg", ".points.jsonl"))
    data = data_of(args)
    for path in (args.output, plot_path, journal_path):
        require_writable(path)
        require_calibration_kept(args.calibration, path)
        require_not_read(path, *filter(Path.is_file, data.paths if data else []))
    with Progress(f"reading {args.model}"):
        model, points, goals = read_grid(args)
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
    print(write_results(points, outcomes, goals, args.output, plot_path, Path(args.model).name))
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
    figures = outcome.figures
    accuracy = [
        f"{goal.title} {goal.text(figures[name])}"
        for name, goal in ACCURACY.items()
        if figures.get(name) is not None
    ]
    return ", ".join([duration(figures["latency_ns"]), energy(figures["energy_pj"]), *accuracy[:1]])
