"""The bar chart of the gains over the baselines."""

from collections.abc import Iterator
from html import escape

from benchmarks.baselines import RRAM144
from benchmarks.tables import LATENCY, PERIOD, Results, times

_METRICS = (LATENCY, PERIOD)
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 140, 64, 72, 36
_BAR, _GROUP = 14, 42

# The chart has a background of its own, in case the page's theme is not the system's.
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 }
.ground { fill: #ffffff } line { stroke: #1f2328; stroke-dasharray: 3 3 }
.latency { fill: #0b62c4 } .period { fill: #e08a1e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } line { stroke: #e6edf3 }
  .latency { fill: #4493f8 } .period { fill: #f0b35a }
}
"""


def chart(results: Results) -> str:
    groups = {
        result["subject"]: [metric.gain(result, RRAM144) or 0 for metric in _METRICS]
        for result in results
    }
    groups["Geometric mean"] = [metric.mean_gain(results, RRAM144) or 0 for metric in _METRICS]
    unit = (_WIDTH - _LEFT - _RIGHT) / max(1, *map(max, groups.values()))
    end = _TOP + _GROUP * len(groups)
    title = "Speed-up over PIMCOMP-NN on its own chip"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {end + _BOTTOM}" '
        f'width="{_WIDTH}" role="img">',
        f"<title>{title}</title><style>{_STYLE}</style>",
        '<rect class="ground" width="100%" height="100%" rx="6"/>',
        _text(_LEFT, 26, title, "strong"),
    ]
    for number, metric in enumerate(_METRICS):
        x = _LEFT + 100 * number
        parts += _bar(x, 38, _BAR, metric.name), _text(x + _BAR + 6, 50, metric.name)
    for number, (name, gains) in enumerate(groups.items()):
        parts += _group(_TOP + _GROUP * number, name, gains, unit, number == len(groups) - 1)
    one = _LEFT + unit
    parts += (
        f'<line x1="{one:.1f}" x2="{one:.1f}" y1="{_TOP - 6}" y2="{end}"/>',
        _text(one - 4, end + 16, "PIMCOMP-NN = 1x"),
    )
    return "\n".join([*parts, "</svg>\n"])


def _group(top: int, name: str, gains: list[float], unit: float, strong: bool) -> Iterator[str]:
    style = "strong" if strong else ""
    yield _text(_LEFT - 10, top + _BAR + 5, name, style, anchor="end")
    for number, (metric, gain) in enumerate(zip(_METRICS, gains, strict=True)):
        y = top + (_BAR + 2) * number
        yield _bar(_LEFT, y, gain * unit, metric.name)
        yield _text(_LEFT + gain * unit + 6, y + _BAR - 2, times(gain), style)


def _bar(x: float, y: float, width: float, kind: str) -> str:
    return f'<rect class="{kind.lower()}" x="{x}" y="{y}" width="{width:.1f}" height="{_BAR}"/>'


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
