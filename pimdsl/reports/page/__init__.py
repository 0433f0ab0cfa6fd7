"""The page of `pimdsl report`: one HTML file that holds its figures, its style and its script."""

import base64
import json
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from pimdsl.reports.evaluation import HEADING, LEGEND, EvaluationText
from pimdsl.reports.page.figures import figures
from pimdsl.simulator.timing import Timing

_SCRIPTS = (
    *("figures", "elements", "controls"),  # what all panels share
    *("overview", "links", "core", "chip", "layers", "quantization", "memory", "traffic"),
    *("mesh", "evaluation"),
    *("lanes", "viewport", "painting", "timeline"),
    "main",
)


def render_page(
    title: str, timing: Timing, manifest: dict[str, Any], evaluation: EvaluationText | None = None
) -> str:
    """`manifest` is empty for a program of another compiler.

    Names reach the page only as JSON, and the script puts them only into text nodes.
    """
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    accuracy = evaluation and evaluation._asdict() | {"heading": HEADING, "legend": LEGEND}
    contents = {"title": title, **figures(timing, manifest), "evaluation": accuracy}
    data = json.dumps(contents, separators=(",", ":"))
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text(encoding="utf-8")
