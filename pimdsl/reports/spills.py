"""What a program spills to global memory, in a line and layer by layer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pimdsl.analysis.spills import SPILL_FIGURES
from pimdsl.reports.text import table


class LayerSpills(NamedTuple):
    name: str
    bytes: int
    stored_bytes: int
    loaded_bytes: int


def layer_spills(metadata: Mapping[str, Any]) -> list[LayerSpills]:
    """The most traffic first. A manifest's metadata is free-form, so nothing in it is trusted."""
    stored = metadata.get("spills")
    layers = [
        LayerSpills(str(each.get("name", "")), *(each[key] for key in SPILL_FIGURES))
        for each in (stored if isinstance(stored, list) else [])
        if isinstance(each, dict) and all(type(each.get(key)) is int for key in SPILL_FIGURES)
    ]
    return sorted(layers, key=lambda each: -each.stored_bytes - each.loaded_bytes)


def spills_in_brief(layers: Sequence[LayerSpills]) -> str:
    size, stored, loaded = (sum(getattr(each, key) for each in layers) for key in SPILL_FIGURES)
    return f"{size:,} bytes of global memory; a sample stores {stored:,} and loads {loaded:,}"


def spill_table(layers: Sequence[LayerSpills]) -> str:
    rows = [[name or "(none)", *(f"{x:,}" for x in own)] for name, *own in layers]
    heading = ["layer", "bytes", "stored bytes", "loaded bytes"]
    return f"Spilled: {spills_in_brief(layers)}.\n\n{table([heading, *rows])}"
