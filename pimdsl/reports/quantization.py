"""What rounding does to each layer: one table, for `--reports quantization` and the HTML page."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pimdsl.decibels import EXACT_DB
from pimdsl.reports.text import printable, table

_MUCH_CLIPPED = 0.01

LEGEND = (
    "bits: of a layer's input x its weights -> its sums. scale, zero, width: the grid on which "
    "its result is stored. Sums stay wide until a layer needs them narrow, so a convolution's "
    "rounding may appear under its ReLU.",
    "clipped: the share of calibration values outside that grid.",
    "dB: how far the signal lies above the error, of the rounded weights, of this layer's own "
    "rounding, and in total with all layers before it. One more bit gives 6 dB.",
)


class _Layer:
    """One record. A manifest's metadata is free-form, so nothing in it is trusted."""

    def __init__(self, record: Mapping[str, Any]):
        self.name = str(record.get("name", ""))
        self.figures = {key: value for key, value in record.items() if _is_number(value)}

    def shown(self, pattern: str, *keys: str) -> str:
        known = all(key in self.figures for key in keys)
        return pattern.format(*(self.figures[key] for key in keys)) if known else ""

    def decibels(self, key: str) -> str:
        return "exact" if self.figures.get(key, 0) >= EXACT_DB else self.shown("{:.1f}", key)

    def weight_scales(self) -> str:
        ends = (self.shown("{:.3g}", f"{end}_weight_scale") for end in ("least", "greatest"))
        return " to ".join(dict.fromkeys(ends))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300


_COLUMNS: dict[str, Callable[[_Layer], str]] = {
    "layer": lambda layer: layer.name,
    "bits": lambda layer: layer.shown("{} x {} -> {}", "input_bits", "weight_bits", "sum_bits"),
    "weight scales": _Layer.weight_scales,
    "scale": lambda layer: layer.shown("{:.3g}", "scale"),
    "zero": lambda layer: layer.shown("{}", "zero_point"),
    "width": lambda layer: layer.shown("{}", "bits"),
    "clipped": lambda layer: layer.shown("{:.3%}", "clipped"),
    "weight dB": lambda layer: layer.decibels("weight_db"),
    "own dB": lambda layer: layer.decibels("own_db"),
    "total dB": lambda layer: layer.decibels("total_db"),
}


class QuantizationTable(NamedTuple):
    heading: list[str]
    rows: list[list[str]]
    worst: int | None
    """The row of the layer that loses most."""
    finding: str

    def text(self) -> str:
        marked = (
            [*row, "<- loses most" if number == self.worst else ""]
            for number, row in enumerate(self.rows)
        )
        body = table([[*self.heading, ""], *marked], left=(0, len(self.heading)))
        return "\n".join([self.finding, "", body, "", *LEGEND, ""])


def quantization_table(metadata: Mapping[str, Any]) -> QuantizationTable | None:
    """None for a program that `spatial-quantize` had no part in."""
    if not (layers := _layers(metadata)):
        return None
    rows = [[cell(layer) for cell in _COLUMNS.values()] for layer in layers]
    losses = [
        (layer.figures[key], number, key)
        for number, layer in enumerate(layers)
        for key in ("weight_db", "own_db")
        if layer.figures.get(key, math.inf) < EXACT_DB
    ]
    worst, finding = None, "No rounding was found to lose anything."
    if losses:
        _, worst, key = min(losses)
        finding = _loss(layers[worst], key)
    if not any("total_db" in layer.figures for layer in layers):
        finding += " Activations are measured only on samples: give --calibration FILE.npz."
    return QuantizationTable(list(_COLUMNS), rows, worst, finding)


def least_total_db(metadata: Mapping[str, Any]) -> float | None:
    """Of the tensor whose signal lies closest to its error, on the calibration samples."""
    totals = [each.figures["total_db"] for each in _layers(metadata) if "total_db" in each.figures]
    return round(min(totals), 2) if totals else None


def _layers(metadata: Mapping[str, Any]) -> list[_Layer]:
    stored = metadata.get("quantization")
    records = stored if isinstance(stored, list) else []
    return [_Layer(record) for record in records if isinstance(record, dict)]


def _loss(layer: _Layer, key: str) -> str:
    what, flag = ("weights", "weight") if key == "weight_db" else ("values", "activation")
    text = f"{printable(layer.name)} loses most: its rounded {what} keep {layer.decibels(key)} dB"
    if key == "own_db" and layer.figures.get("clipped", 0) >= _MUCH_CLIPPED:
        text += f", and {layer.figures['clipped']:.1%} of them are clipped"
    return f"{text}. Their width is set by --{flag}-bits, unless the model states it."
