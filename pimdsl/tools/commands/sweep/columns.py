"""The figures of a sweep: how each is shown, and which of them make the front."""

import argparse
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from pimdsl.errors import PimError
from pimdsl.reports.pareto import Goal
from pimdsl.reports.text import area, duration, energy, figure, percent, power
from pimdsl.simulator.efficiency import ENERGY_PARTS
from pimdsl.target.fields import suggestion

_count = "{:,.0f}".format
_share = "{:.1%}".format
_decibels = "{:.1f} dB".format

COSTS = {
    "latency_ns": Goal("latency", duration),
    "period_ns": Goal("period", duration),
    "energy_pj": Goal("energy", energy),
    "crossbars": Goal("crossbars", _count),
    "cores_used": Goal("cores used", _count),
    "peak_local_bytes": Goal("peak local bytes", _count),
    "instructions": Goal("instructions", _count),
}
"""Every table has these columns. It has the others where a point has a value for them."""

EFFICIENCY = {
    "area_mm2": Goal("area", area),
    "mean_power_w": Goal("mean power", power),
    "tops": Goal("TOPS", figure, more_is_better=True),
    "tops_per_w": Goal("TOPS/W", figure, more_is_better=True),
    "utilisation": Goal("utilisation", percent, more_is_better=True),
    **{f"{part}_energy_pj": Goal(f"{part} energy", energy) for part in ENERGY_PARTS},
    "cell_writes": Goal("writes to a cell", _count),
}

ROUNDING = {"least_db": Goal("least dB", _decibels, more_is_better=True)}

ACCURACY = {
    "top1": Goal("top-1", _share, more_is_better=True, is_share=True),
    "top5": Goal("top-5", _share, more_is_better=True, is_share=True),
    "agreement": Goal("agreement", _share, more_is_better=True, is_share=True),
    "snr_db": Goal("signal to error", _decibels, more_is_better=True),
    "clipped": Goal("clipped conversions", "{:.3%}".format, is_share=True),
}

_DEFAULT_ACCURACY = ("top1", "agreement", "snr_db")
"""The first of these that was measured joins the default front."""

_DIRECTIONS = {"max": True, "min": False}

Figures = Mapping[str, Any]


def add_pareto_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pareto",
        type=lambda text: text.split(","),
        metavar="A,B,C",
        help="the columns that make the front, figures or settings; the plot has the first across. "
        "max:A or min:A says which way is better (default: latency_ns,energy_pj,area_mm2, or "
        "crossbars where a chip has no area, and with --data the accuracy)",
    )


def figure_columns(rows: Sequence[Figures]) -> list[str]:
    known = dict.fromkeys(name for row in rows for name, x in row.items() if x is not None)
    optional = [name for name in EFFICIENCY | ROUNDING | ACCURACY if name in known]
    return list(COSTS | dict.fromkeys(optional) | known)


def chosen_goals(
    words: Sequence[str], settings: Sequence[Figures], measured: Sequence[str]
) -> dict[str, Goal]:
    """`settings` are those of each point, and `measured` the accuracies that the sweep gives."""
    numeric = [name for name in settings[0] if all(isinstance(x[name], Real) for x in settings)]
    known = COSTS | EFFICIENCY | ROUNDING | {name: ACCURACY[name] for name in measured}
    known |= {name: Goal(name, "{:g}".format) for name in numeric}
    goals: dict[str, Goal] = {}
    for word in words:
        direction, _, name = word.rpartition(":")
        if name in ACCURACY and name not in known:
            needs = {"top1": "labels", "top5": "labels", "clipped": "--analog"}
            raise PimError(f"--pareto {name} needs --data with {needs.get(name, '--reference')}")
        if name not in known or direction not in ("", *_DIRECTIONS):
            hint = suggestion(word, known) or f"; there are {', '.join(known)}"
            raise PimError(f"--pareto: {word!r} is no column of numbers{hint}")
        goal = known[name]
        goals[name] = goal._replace(more_is_better=_DIRECTIONS.get(direction, goal.more_is_better))
    if len(goals) < 2:
        raise PimError("--pareto needs two columns or more, such as energy_pj,latency_ns")
    return goals


def default_goals(rows: Sequence[Figures]) -> dict[str, Goal]:
    """`rows` are the figures of the points that fit."""
    columns = figure_columns(rows)
    accuracy = [name for name in _DEFAULT_ACCURACY if name in columns][:1]
    size = "area_mm2" if rows and all(row.get("area_mm2") for row in rows) else "crossbars"
    names = "latency_ns", "energy_pj", size, *accuracy
    return {name: (COSTS | EFFICIENCY | ACCURACY)[name] for name in names}
