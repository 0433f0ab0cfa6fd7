"""The table, the plot and the summary of a finished sweep."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pimdsl.errors import PimNote
from pimdsl.files import write_file
from pimdsl.reports.pareto import Design, Goal, front_table, pareto_front
from pimdsl.reports.pareto_plot import pareto_plot
from pimdsl.reports.text import counted, csv_text, table
from pimdsl.tools.commands.sweep.columns import default_goals, figure_columns
from pimdsl.tools.commands.sweep.points import FITS, Outcome, Point


def write_results(
    points: list[Point],
    outcomes: list[Outcome],
    goals: Mapping[str, Goal] | None,
    csv_path: Path,
    plot_path: Path,
    title: str,
) -> str:
    """Gives the summary."""
    results = list(enumerate(zip(points, outcomes, strict=True), 1))
    fitting = [(number, point, x.figures) for number, (point, x) in results if x.status == FITS]
    figures = [each for _, _, each in fitting]
    goals = goals or default_goals(figures)
    designs = [design for each in fitting if (design := _design(*each, list(goals)))]
    front = pareto_front(designs, list(goals.values()))
    on_front, columns = {design.number for design in front}, figure_columns(figures)
    rows = [
        [
            *(number, *point.settings.values(), outcome.status, int(number in on_front)),
            *(*map(outcome.figures.get, columns), outcome.reason),
        ]
        for number, (point, outcome) in results
    ]
    heading = ["point", *points[0].settings, "status", "pareto", *columns, "reason"]
    write_file(csv_path, csv_text(heading, rows))
    write_file(plot_path, pareto_plot(title, designs, list(goals.values())))
    summary = (
        f"{len(fitting)} of {counted(len(points), 'point')} fit. See {csv_path} and {plot_path}."
    )
    if not front:
        return summary
    lines = front_table(front, list(goals.values()))
    return f"{summary} The Pareto front:\n{table(lines, left=[1])}"


def _design(number: int, point: Point, figures: dict[str, Any], names: list[str]) -> Design | None:
    """Where the first column is a setting, points that differ only in that form a curve."""
    cells = point.settings | figures
    for name in names:
        if cells.get(name) is None:
            note = f"points that have no {name} are left out of the front and the plot"
            warnings.warn(note, PimNote, stacklevel=1)
            return None
    return Design(
        number,
        point.label,
        tuple(cells[name] for name in names),
        tuple(figures.get(f"{name}_std") or 0 for name in names),
        point.label_without(names[0]) if names[0] in point.settings else None,
    )
