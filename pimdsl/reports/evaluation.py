"""An evaluation as people read it, in a terminal or on the HTML page."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pimdsl.decibels import EXACT_DB
from pimdsl.reports.text import counted, percent, printable
from pimdsl.target.analog import AnalogConfig

HEADING = ("layer", "dB", "own dB", "clipped")
LEGEND = (
    "dB: how far the exact program's signal lies above the error of a layer's crossbars, with all "
    "layers before it. own dB: with that layer's error alone.",
    "clipped: the share of conversions beyond the ADC's range.",
)


class EvaluationText(NamedTuple):
    figures: list[tuple[str, str]]
    """Labels and values."""
    rows: list[list[str]]
    """For each layer, under `HEADING`."""
    worst: int | None
    """The row of the layer that loses most."""


def evaluation_text(result: Mapping[str, Any]) -> EvaluationText:
    """`result` is what `Evaluation.as_dict` gives."""
    figures = [("samples", f"{result['samples']:,}")]
    if result["analog"]:
        figures.append(("analog", _settings(result["analog"])))
        figures.append(_seeds([each["seed"] for each in result["seeds"]]))
    for name, label in (("top1", "top-1"), ("top5", "top-5"), ("agreement", "agreement")):
        if result[name] is not None:
            theirs = result.get(f"reference_{name}")
            beside = "" if theirs is None else f" (reference {_share(theirs)})"
            figures.append((label, _with_spread(_share, result, name) + beside))
    if result["snr_db"] is not None:
        figures.append(("signal to error", _with_spread(_decibels, result, "snr_db")))
    if result["clipped"] is not None:
        figures.append(("clipped", f"{percent(result['clipped'])} of conversions"))
    layers = result["layers"]
    rows = [
        [
            printable(str(layer["layer"])) or "(none)",
            *(_decibels(layer[key]).removesuffix(" dB") for key in ("snr_db", "own_snr_db")),
            percent(layer["clipped"]),
        ]
        for layer in layers
    ]
    losing = [(x["own_snr_db"], row) for row, x in enumerate(layers) if x["own_snr_db"] < EXACT_DB]
    return EvaluationText(figures, rows, min(losing)[1] if losing else None)


def _share(value: float) -> str:
    return f"{value:.1%}"


def _decibels(value: float) -> str:
    return "exact" if value >= EXACT_DB else f"{value:.1f} dB"


def _with_spread(text: Callable[[float], str], result: Mapping[str, Any], name: str) -> str:
    spread = result[f"{name}_std"]
    return text(result[name]) + ("" if spread is None else f" +- {text(spread)}")


def _seeds(seeds: list[int]) -> tuple[str, str]:
    if len(seeds) == 1:
        return "seed", str(seeds[0])
    what = f"mean +- standard deviation over {counted(len(seeds), 'seed')}"
    return "seeds", f"{seeds[0]} to {seeds[-1]}: {what}"


def _settings(settings: Mapping[str, Any]) -> str:
    """The converters and cells, and what else is not as by default."""
    defaults = {f"analog.{name}": value for name, value in vars(AnalogConfig()).items()}
    chosen = {key: value for key, value in settings.items() if value != defaults.get(key)}
    return printable(" ".join(f"{key.removeprefix('analog.')}={x}" for key, x in chosen.items()))
