"""The phases of a program that rewrites its weights, from the records in its manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from pimdsl.reports.text import counted, table

_LEGEND = (
    "Resident crossbars keep their weights. The others are written in the phases given, in every "
    "run.\nWritten weights include the replicas, and the zeros of packed matrices."
)


@dataclass(frozen=True)
class LayerPhases:
    name: str
    first_phase: int = 0
    last_phase: int = 0
    resident_crossbars: int = 0
    written_crossbars: int = 0
    written_weights: int = 0

    @property
    def phases(self) -> str:
        if not self.written_crossbars:
            return "resident"
        return f"{self.first_phase}" + f"-{self.last_phase}" * (self.last_phase > self.first_phase)


def layer_phases(metadata: Mapping[str, Any]) -> list[LayerPhases]:
    """A manifest's metadata is free-form, so nothing in it is trusted."""
    stored, counts = metadata.get("layers"), [field.name for field in fields(LayerPhases)[1:]]
    return [
        LayerPhases(
            str(each.get("name")), **{k: each[k] for k in counts if type(each.get(k)) is int}
        )
        for each in (stored if isinstance(stored, list) else [])
        if isinstance(each, dict) and "resident_crossbars" in each
    ]


def phases_in_brief(layers: list[LayerPhases]) -> str:
    written = sum(each.written_crossbars for each in layers)
    resident = sum(each.resident_crossbars for each in layers)
    return (
        f"{max(each.last_phase for each in layers):,}, with {counted(written, 'crossbar')} "
        f"written and {resident:,} resident"
    )


def phases_text(layers: list[LayerPhases]) -> str:
    if not layers:
        return "The program has no phases: all its weights are resident.\n"
    heading = ["layer", "phases", "resident crossbars", "written crossbars", "written weights"]
    rows = [
        [each.name or "(none)", each.phases]
        + [
            f"{n:,}"
            for n in (each.resident_crossbars, each.written_crossbars, each.written_weights)
        ]
        for each in layers
    ]
    return f"Phases: {phases_in_brief(layers)}.\n\n{table([heading, *rows])}\n\n{_LEGEND}\n"
