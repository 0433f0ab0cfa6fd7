"""The Pareto front of latency, energy and crossbars, and its plot as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pimdsl.reports.text import counted, duration, energy, printable

_WIDTH, _PANEL_WIDTH, _PANEL_HEIGHT = 1000, 390, 320
_TOP, _LEFTS = 78, (86, 580)
_LINE, _CHARACTER = 20, 8
_COLUMNS = (52, 160, 260, 360, 390)
_STYLE = """
svg { font: 13px system-ui, sans-serif; --card: #fff; --text: #1a202b; --muted: #5f6877;
      --line: #e1e4ea; --front: #2464c8; }
@media (prefers-color-scheme: dark) {
  svg { --card: #191d24; --text: #e6e9ef; --muted: #9aa3b2; --line: #2b313c; --front: #5b9cf8; }
}
text { fill: var(--text); dominant-baseline: central; }
.card { fill: var(--card); }
.grid { fill: none; stroke: var(--line); }
.title { font-size: 18px; font-weight: 600; }
.muted { fill: var(--muted); }
.front { fill: var(--front); stroke: var(--card); }
.beaten { fill: var(--card); fill-opacity: 0; stroke: var(--muted); }
.number { fill: var(--front); font-size: 11px; font-weight: 600; }
"""


class Design(NamedTuple):
    number: int
    label: str
    latency_ns: float
    energy_pj: float
    crossbars: int

    @property
    def cells(self) -> list[str]:
        figures = duration(self.latency_ns), energy(self.energy_pj), f"{self.crossbars:,}"
        return [str(self.number), self.label, *figures]


def pareto_front(designs: Sequence[Design]) -> list[Design]:
    """Those that no other beats in one figure while matching in the rest, the fastest first."""
    front: list[Design] = []
    for design in sorted(designs, key=lambda each: each[2:]):
        own = design[2:]
        if not any(other[2:] != own and np.less_equal(other[2:], own).all() for other in front):
            front.append(design)
    return front


@dataclass(frozen=True)
class _Axis:
    """Logarithmic where the values span a factor of ten, and else linear."""

    title: str
    text: Callable[[float], str]
    values: list[float]

    @property
    def is_logarithmic(self) -> bool:
        return 0 < 10 * min(self.values) <= max(self.values)

    def _ends(self) -> tuple[float, float]:
        low, high = self._scaled(min(self.values)), self._scaled(max(self.values))
        margin = 0.08 * (high - low or high or 1)
        return low - margin, high + margin

    def _scaled(self, value: float) -> float:
        return math.log10(value) if self.is_logarithmic else value

    def place(self) -> Callable[[float], float]:
        """From a value to its share of the axis."""
        low, high = self._ends()
        return lambda value: (self._scaled(value) - low) / (high - low)

    def ticks(self) -> list[float]:
        low, high = self._ends()
        if self.is_logarithmic:
            factors = (1, 2, 5) if high - low < 2.2 else (1, 3) if high - low < 3.2 else (1,)
            powers = range(math.floor(low), math.ceil(high))
            ticks = [factor * 10.0**power for power in powers for factor in factors]
            return [tick for tick in ticks if low <= math.log10(tick) <= high]
        least = (high - low) / 6
        steps = (factor * 10.0 ** math.floor(math.log10(least)) for factor in (1, 2, 5, 10))
        step = max(next(step for step in steps if step >= least), 1)
        return [n * step for n in range(max(math.ceil(low / step), 0), int(high / step) + 1)]


def pareto_plot(title: str, designs: Sequence[Design]) -> str:
    """Energy and crossbars, each against latency, above a table of the front."""
    front, table_top = pareto_front(designs), _TOP + _PANEL_HEIGHT + 80
    height = table_top + _LINE * (len(front) + 1) if front else _TOP
    width = max([_WIDTH, *(_COLUMNS[-1] + _CHARACTER * len(each.label) for each in front)])
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.set("width", str(width))
    SubElement(svg, "style").text = _STYLE
    _add(svg, "rect", "card", width=width, height=height)
    _text(svg, title, 24, 26, "title")
    if not front:
        _text(svg, "No point fits its chip.", 24, 50, "muted")
        return tostring(svg, encoding="unicode") + "\n"
    caption = f"{len(front)} of {counted(len(designs), 'point')} that fit are on the Pareto front"
    _text(svg, f"{caption} of latency, energy and crossbars. Those are filled.", 24, 50, "muted")
    across = _Axis("Latency", duration, [each.latency_ns for each in designs])
    uprights = (
        _Axis("Energy", energy, [each.energy_pj for each in designs]),
        _Axis("Crossbars in use", "{:,.0f}".format, [each.crossbars for each in designs]),
    )
    for left, up in zip(_LEFTS, uprights, strict=True):
        panel = SubElement(svg, "g", transform=f"translate({left} {_TOP})")
        _draw_axes(panel, across, up)
        _draw_designs(panel, across, up, designs, set(front))
    rows = [["Point", "Settings", "Latency", "Energy", "Crossbars"], *(d.cells for d in front)]
    for line, (number, label, *figures) in enumerate(rows):
        for x, cell in zip(_COLUMNS, (number, *figures, label), strict=True):
            anchor = "start" if x == _COLUMNS[-1] else "end"
            _text(svg, cell, x, table_top + line * _LINE, "" if line else "muted", anchor)
    return tostring(svg, encoding="unicode") + "\n"


def _draw_axes(panel: Element, across: _Axis, up: _Axis) -> None:
    for tick in across.ticks():
        x = across.place()(tick) * _PANEL_WIDTH
        _add(panel, "line", "grid", x1=x, x2=x, y2=_PANEL_HEIGHT)
        _text(panel, across.text(tick), x, _PANEL_HEIGHT + 14, "muted", "middle")
    for tick in up.ticks():
        y = (1 - up.place()(tick)) * _PANEL_HEIGHT
        _add(panel, "line", "grid", y1=y, y2=y, x2=_PANEL_WIDTH)
        _text(panel, up.text(tick), -8, y, "muted", "end")
    _add(panel, "rect", "grid", width=_PANEL_WIDTH, height=_PANEL_HEIGHT)
    titles = [axis.title + " (log scale)" * axis.is_logarithmic for axis in (across, up)]
    _text(panel, titles[0], _PANEL_WIDTH / 2, _PANEL_HEIGHT + 38, anchor="middle")
    _text(panel, titles[1], -_PANEL_HEIGHT / 2, -70, anchor="middle").set(
        "transform", "rotate(-90)"
    )


def _draw_designs(
    panel: Element, across: _Axis, up: _Axis, designs: Sequence[Design], front: set[Design]
) -> None:
    xs = [share * _PANEL_WIDTH for share in map(across.place(), across.values)]
    ys = [(1 - share) * _PANEL_HEIGHT for share in map(up.place(), up.values)]
    numbered: list[tuple[float, float]] = []
    for design, x, y in sorted(zip(designs, xs, ys, strict=True), key=lambda at: at[0] in front):
        kind, radius = ("front", 5.5) if design in front else ("beaten", 3.5)
        dot = _add(panel, "circle", kind, cx=x, cy=y, r=radius)
        SubElement(dot, "title").text = printable(
            "Point {}, {}: {}, {}, {} crossbars".format(*design.cells)
        )
        for at in ((x + 13, y - 10), (x - 13, y + 10)) if design in front else ():
            if all(abs(at[0] - a) > 18 or abs(at[1] - b) > 11 for a, b in numbered):
                numbered.append(at)
                _text(panel, str(design.number), *at, "number", "middle")
                break


def _add(parent: Element, tag: str, style: str, **numbers: float) -> Element:
    attributes = {name: f"{number:.1f}" for name, number in numbers.items()}
    return SubElement(parent, tag, attributes | ({"class": style} if style else {}))


def _text(
    parent: Element, text: str, x: float, y: float, style: str = "", anchor: str = "start"
) -> Element:
    element = _add(parent, "text", style, x=x, y=y)
    element.text = printable(text)
    element.set("text-anchor", anchor)
    return element
