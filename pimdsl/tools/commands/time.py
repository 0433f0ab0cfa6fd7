"""Give the latency, period and energy of a program, with its power and TOPS.

examples:
  pimdsl time net --by layer
  pimdsl time net --target mesh64 --set adc_count=8 --json
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from pimdsl.reports.text import (
    NOT_GIVEN,
    area,
    duration,
    energy,
    figure,
    listed,
    percent,
    power,
    printable,
    table,
)
from pimdsl.simulator.timeline import write_chrome_trace
from pimdsl.simulator.timing import Timing, Usage, time_program
from pimdsl.target.datasheet import tops_of
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import require_not_read, require_writable
from pimdsl.tools.flags import add_set_flag


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("program", type=Path, metavar="DIR", help="any pimsim-nn program: a directory or a file")
    add("--target", metavar="NAME|FILE", help="a preset or chip file (default: the program's own)")
    add_set_flag(add)


def timing_of(args: argparse.Namespace, progress: Progress) -> Timing:
    """Of the program, on the chip that the flags of `add_program_arguments` describe."""
    counter = progress.counter("timing")
    return time_program(args.program, args.target, counter, chip_fields=args.chip_fields)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    add = parser.add_argument
    add(
        "--by",
        action="append",
        default=[],
        choices=_BREAKDOWNS,
        help="add a table of busy time, waiting time and energy; may be repeated",
    )
    add("--json", action="store_true", help="print every figure and breakdown as JSON")
    add("--trace", type=Path, metavar="FILE", help="write a timeline that Perfetto opens")


def run(args: argparse.Namespace) -> None:
    if args.trace:
        require_writable(args.trace)
        require_not_read(args.trace, args.program, *map(Path, filter(None, [args.target])))
    with Progress(f"loading {args.program}") as progress:
        timing = timing_of(args, progress)
        if args.json:
            text = json.dumps(timing.as_dict(), indent=2)
        else:
            tables = [table(list(_BREAKDOWNS[kind](timing))) for kind in dict.fromkeys(args.by)]
            text = "\n\n".join([_headline(timing), *tables])
        if args.trace:
            write_chrome_trace(timing.timeline(), args.trace)
    print(text)


def _headline(timing: Timing) -> str:
    dynamic, static = energy(timing.dynamic_energy_pj), energy(timing.static_energy_pj)
    efficiency = timing.efficiency
    return listed(
        [
            ("target", printable(timing.chip.name)),
            ("instructions", f"{timing.instructions:,}"),
            ("latency", duration(timing.latency_ns)),
            ("period", duration(timing.period_ns)),
            *_bound(timing),
            ("energy", f"{energy(timing.energy_pj)} ({dynamic} dynamic, {static} static)"),
            ("cores busy", f"{timing.busy_share:.1%}"),
            ("area", area(efficiency.area_mm2)),
            ("mean power", power(efficiency.mean_power_w)),
            *_throughput(timing),
            ("energy by part", _shares(timing)),
            *wear(timing),
        ]
    )


def _bound(timing: Timing) -> list[tuple[str, str]]:
    if not (bound := timing.bound):
        return []
    latency = f"latency {duration(bound.latency_ns)}"
    latency += f" (this program takes {timing.latency_ns / bound.latency_ns:.1f}x)"
    period = f"period {duration(bound.period_ns)} ({timing.period_ns / bound.period_ns:.1f}x)"
    return [("lower bound", f"{latency}, {period}")]


def _throughput(timing: Timing) -> list[tuple[str, str]]:
    efficiency = timing.efficiency
    if not efficiency.operations:
        return [("operations", "no matrix products")]
    whose = "of the network" if timing.listing.macs else "in the program's crossbars"
    looped = figure(tops_of(efficiency.operations, timing.period_ns))
    return [
        ("operations", f"{efficiency.operations:,} {whose}"),
        ("TOPS", f"{figure(efficiency.tops)} ({looped} when samples follow each other)"),
        ("TOPS/W", figure(efficiency.tops_per_w)),
        ("utilisation", f"{percent(efficiency.utilisation)} of peak TOPS"),
    ]


def _shares(timing: Timing) -> str:
    parts, whole = timing.efficiency.energy_by_part_pj, timing.energy_pj or 1
    given = ", ".join(f"{name} {percent(pj / whole)}" for name, pj in parts.items() if pj)
    lacking = ", ".join(name for name, pj in parts.items() if pj is None)
    return "; ".join(filter(None, [given, lacking and f"{NOT_GIVEN} for {lacking}"]))


def wear(timing: Timing) -> list[tuple[str, str]]:
    """A line for a program that writes crossbars."""
    writes = f"at most {timing.cell_writes:,} for each sample"
    return [("writes to a cell", writes)] if timing.listing.rewrites else []


def _by_part(timing: Timing) -> Iterator[list[str]]:
    yield ["part", "energy"]
    for name, spent in timing.efficiency.energy_by_part_pj.items():
        yield [name, NOT_GIVEN if spent is None else energy(spent)]


def _by_unit(timing: Timing) -> Iterator[list[str]]:
    yield ["unit", "busy", "dynamic energy"]
    for unit, busy in timing.total.time_ns.items():
        yield [unit.replace("_", " "), duration(busy), energy(timing.total.energy_pj[unit])]
    yield ["waiting", duration(timing.total.waiting_ns), ""]


def _by_layer(timing: Timing) -> Iterator[list[str]]:
    named = {printable(name) or "(none)": usage for name, usage in timing.by_layer.items()}
    return _usage_rows("layer", named)


def _by_core(timing: Timing) -> Iterator[list[str]]:
    used = {str(core): usage for core, usage in enumerate(timing.by_core) if usage.busy_ns}
    return _usage_rows("core", used)


def _usage_rows(heading: str, usages: dict[str, Usage]) -> Iterator[list[str]]:
    yield [heading, "busy", "waiting", "dynamic energy"]
    for name, usage in usages.items():
        spent = sum(usage.energy_pj.values())
        yield [name, duration(usage.busy_ns), duration(usage.waiting_ns), energy(spent)]


_BREAKDOWNS = {"unit": _by_unit, "part": _by_part, "layer": _by_layer, "core": _by_core}
