"""The plot of a Pareto front, as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from xml.etree.ElementTree import Element, SubElement, tostring

from pimdsl.reports.pareto import Design, Goal, figure_texts, front_table, pareto_front
from pimdsl.reports.text import counted, printable

_WIDTH, _PANEL_WIDTH, _PANEL_HEIGHT = 1000, 390, 320
_TOP, _LEFTS = 78, (86, 580)
_LINE, _CHARACTER = 20, 8
_ROW_HEIGHT = _PANEL_HEIGHT + 80
_MARGIN, _GAP = 24, 28

_COLOURS = ("#2f7ed8", "#e08a00", "#1a9e74", "#d1495b", "#9467bd", "#7f8794")
_DASHES = ("none", "6 4", "2 3")
"""Curves take each colour in turn, and then the next kind of line."""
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
.curve { fill: none; stroke-width: 1.8; }
.number { fill: var(--front); font-size: 11px; font-weight: 600; }
"""


@dataclass(frozen=True)
class _Axis:
    """Logarithmic where the values span a factor of ten and are no shares, and else linear."""

    goal: Goal
    values: list[float]

    @property
    def is_logarithmic(self) -> bool:
        return not self.goal.is_share and 0 < 10 * min(self.values) <= max(self.values)

    def _ends(self) -> tuple[float, float]:
        low, high = self._scaled(min(self.values)), self._scaled(max(self.values))
        margin = 0.08 * (high - low or abs(high) or 1)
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
        step = next(step for step in steps if step >= least)
        if not self.goal.is_share and all(value == int(value) for value in self.values):
            step = max(step, 1)
        ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        least, most = (
            -math.inf if min(self.values) < 0 else 0,
            1 if self.goal.is_share else math.inf,
        )
        return [tick for tick in ticks if least <= round(tick, 9) <= most]


def pareto_plot(title: str, designs: Sequence[Design], goals: Sequence[Goal]) -> str:
    """A panel for each further goal against the first, above a table of the front."""
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
    SubElement(svg, "style").text = _STYLE
    card = _add(svg, "rect", "card")
    _text(svg, title, _MARGIN, 26, "title")
    if designs:
        width, height = _draw_front(svg, designs, goals)
    else:
        _text(svg, "No point fits its chip and has these figures.", _MARGIN, 50, "muted")
        width, height = _WIDTH, _TOP
    svg.attrib |= {"viewBox": f"0 0 {width} {height}", "width": str(width)}
    card.attrib |= {"width": str(width), "height": str(height)}
    return tostring(svg, encoding="unicode") + "\n"


def _draw_front(svg: Element, designs: Sequence[Design], goals: Sequence[Goal]) -> tuple[int, int]:
    """Gives the width and the height that it takes."""
    front, (*others, last) = pareto_front(designs, goals), (goal.title for goal in goals)
    caption = f"{len(front)} of {counted(len(designs), 'point')} that fit are on the Pareto front"
    caption += f" of {', '.join(others)} and {last}. Those are filled."
    _text(svg, caption, _MARGIN, 50, "muted")
    curves = _curves(designs)
    across = _Axis(goals[0], [each.figures[0] for each in designs])
    for index, goal in enumerate(goals[1:], 1):
        panel = _panel(svg, index - 1)
        up = _Axis(goal, [end for each in designs for end in _bar(each, index, goal)])
        _draw_axes(panel, across, up)
        _draw_curves(panel, across, up, index, curves)
        _draw_designs(panel, across, up, index, designs, set(front), goals)
    panels, right = len(goals) - 1, _WIDTH
    top = _TOP + _ROW_HEIGHT * -(-panels // len(_LEFTS))
    if len(curves) > 1:  # The legend takes the next panel's place.
        _draw_legend(_panel(svg, panels), list(curves))
        row, column = divmod(panels, len(_LEFTS))
        right = _LEFTS[column] + _CHARACTER * max(map(len, curves))
        top = max(top, _TOP + row * _ROW_HEIGHT + _LINE * (len(curves) + 1))
    width = _draw_table(svg, front_table(front, goals), top)
    return max(_WIDTH, width, right), top + _LINE * (len(front) + 1)


def _panel(svg: Element, number: int) -> Element:
    row, column = divmod(number, len(_LEFTS))
    return SubElement(svg, "g", transform=f"translate({_LEFTS[column]} {_TOP + row * _ROW_HEIGHT})")


def _bar(design: Design, index: int, goal: Goal) -> tuple[float, float]:
    """One standard deviation below a figure and above it."""
    figure, spread = design.figures[index], design.spreads[index] if design.spreads else 0
    low, high = figure - spread, figure + spread
    return (max(low, 0), min(high, 1)) if goal.is_share else (low, high)


def _curves(designs: Sequence[Design]) -> dict[str, list[Design]]:
    """Empty if there are too many to tell apart."""
    curves: dict[str, list[Design]] = {}
    for design in designs:
        if design.curve is not None:
            curves.setdefault(design.curve, []).append(design)
    return curves if len(curves) <= len(_COLOURS) * len(_DASHES) else {}


def _add_curve(parent: Element, number: int, places: Sequence[tuple[float, float]]) -> None:
    dash, colour = divmod(number, len(_COLOURS))
    _add(parent, "polyline", "curve").attrib |= {
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in places),
        "stroke": _COLOURS[colour],
        "stroke-dasharray": _DASHES[dash],
    }


def _draw_curves(
    panel: Element, across: _Axis, up: _Axis, index: int, curves: dict[str, list[Design]]
) -> None:
    place = _placer(across, up)
    for number, designs in enumerate(curves.values()):
        _add_curve(panel, number, sorted(place(x.figures[0], x.figures[index]) for x in designs))


def _draw_legend(panel: Element, names: list[str]) -> None:
    for number, name in enumerate(names):
        y = _LINE * (number + 0.5)
        _add_curve(panel, number, [(-62, y), (-32, y)])
        _text(panel, name, -24, y)


def _draw_table(svg: Element, rows: list[list[str]], top: int) -> int:
    """The settings come last, as they are long. Gives its width."""
    numbers, labels, *figures = zip(*rows, strict=True)
    columns = [numbers, *figures]
    widths = (_CHARACTER * max(map(len, column)) + _GAP for column in columns)
    _, *ends = accumulate(widths, initial=_MARGIN - _GAP)
    for line, label in enumerate(labels):
        y, style = top + line * _LINE, "" if line else "muted"
        for end, column in zip(ends, columns, strict=True):
            _text(svg, column[line], end, y, style, "end")
        _text(svg, label, ends[-1] + _GAP, y, style)
    return ends[-1] + _GAP + _CHARACTER * max(map(len, labels))


def _placer(across: _Axis, up: _Axis) -> Callable[[float, float], tuple[float, float]]:
    """From two figures to their place in a panel."""
    right, high = across.place(), up.place()
    return lambda x, y: (right(x) * _PANEL_WIDTH, (1 - high(y)) * _PANEL_HEIGHT)


def _draw_axes(panel: Element, across: _Axis, up: _Axis) -> None:
    for tick in across.ticks():
        x = across.place()(tick) * _PANEL_WIDTH
        _add(panel, "line", "grid", x1=x, x2=x, y2=_PANEL_HEIGHT)
        _text(panel, across.goal.text(tick), x, _PANEL_HEIGHT + 14, "muted", "middle")
    for tick in up.ticks():
        y = (1 - up.place()(tick)) * _PANEL_HEIGHT
        _add(panel, "line", "grid", y1=y, y2=y, x2=_PANEL_WIDTH)
        _text(panel, up.goal.text(tick), -8, y, "muted", "end")
    _add(panel, "rect", "grid", width=_PANEL_WIDTH, height=_PANEL_HEIGHT)
    titles = [axis.goal.title + " (log scale)" * axis.is_logarithmic for axis in (across, up)]
    _text(panel, titles[0], _PANEL_WIDTH / 2, _PANEL_HEIGHT + 38, anchor="middle")
    _text(panel, titles[1], -_PANEL_HEIGHT / 2, -70, anchor="middle").set(
        "transform", "rotate(-90)"
    )


def _draw_designs(
    panel: Element,
    across: _Axis,
    up: _Axis,
    index: int,
    designs: Sequence[Design],
    front: set[Design],
    goals: Sequence[Goal],
) -> None:
    place, numbered = _placer(across, up), list[tuple[float, float]]()
    for design in sorted(designs, key=lambda each: each in front):
        x, y = place(design.figures[0], design.figures[index])
        low, high = (place(design.figures[0], end)[1] for end in _bar(design, index, up.goal))
        if low != high:
            _add(panel, "line", "beaten", x1=x, x2=x, y1=low, y2=high)
        kind, radius = ("front", 5.5) if design in front else ("beaten", 3.5)
        dot = _add(panel, "circle", kind, cx=x, cy=y, r=radius)
        texts = (f"{g.title} {t}" for g, t in zip(goals, figure_texts(design, goals), strict=True))
        tip = f"Point {design.number}, {design.label}: {', '.join(texts)}"
        SubElement(dot, "title").text = printable(tip)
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
