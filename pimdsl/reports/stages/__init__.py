"""The files of `--reports`, each read off the IR at the end of a stage."""

import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.stages import Stage, stage_of
from pimdsl.compiler import INPUT
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.errors import PimError, PimNote
from pimdsl.ir.elements import is_integer
from pimdsl.program import Program
from pimdsl.reports.phases import layer_phases, phases_text
from pimdsl.reports.quantization import quantization_table
from pimdsl.reports.stages.conv import ConvTable
from pimdsl.reports.stages.dataflow import core_graph, task_graph
from pimdsl.reports.stages.memory import buffer_table, memory_table
from pimdsl.reports.stages.placement import placement_table
from pimdsl.reports.stages.schedule import schedule_tables
from pimdsl.reports.stages.transfers import transfer_table
from pimdsl.reports.stages.weight_slices import WeightSlices
from pimdsl.transforms.pipeline import CONVERSIONS, QUANTIZE, REFINEMENTS

Files = dict[str, str]
"""Contents by file name."""


class _Reader(NamedTuple):
    stage: Stage
    read: Callable[[FuncOp], Files | ConvTable]


_READERS = {
    "conv": _Reader(Stage.PLANS, ConvTable),
    "dataflow": _Reader(Stage.GRAPH, task_graph),
    "schedule": _Reader(Stage.SCHEDULED, schedule_tables),
    "transfers": _Reader(Stage.SCHEDULED, transfer_table),
    "memory": _Reader(Stage.BUFFERIZED, memory_table),
    "memory-full": _Reader(Stage.BUFFERIZED, buffer_table),
}
REPORTS = (*_READERS, "placement", "phases", "quantization")
ALL = "all"
"""Stands for every report that has something to say about the program."""

_ENDED_BY = {(REFINEMENTS.get(stage) or [CONVERSIONS[stage]])[-1]: stage for stage in Stage}


class Reporter:
    """Give `observe` to the compiler as an observer, and the program to `files`."""

    def __init__(self, names: Iterable[str]):
        self._named = set(names)
        self._names = set(REPORTS) if ALL in self._named else self._named
        self._pending = {name: each for name, each in _READERS.items() if name in self._names}
        self._read: list[Files | ConvTable] = []
        self._slices = WeightSlices()
        self._module = ModuleOp([])

    def observe(self, pass_name: str, module: ModuleOp) -> None:
        self._module, stage = module, _ENDED_BY.get(pass_name)
        if pass_name == INPUT and (first := stage_of(module)) not in REFINEMENTS:
            stage = first  # no pass is left to complete it
        if pass_name == INPUT and "quantization" in self._named:
            _require_integer_values(module)
        for name in [name for name, each in self._pending.items() if each.stage is stage]:
            self._read.append(self._pending.pop(name).read(entry_function(module)))
        if stage is Stage.PLANS and "placement" in self._names:
            self._slices.trace(module)

    def files(self, program: Program) -> dict[str, bytes]:
        """Contents by path in the program directory."""
        files: Files = {}
        for each in self._read:
            files |= each.files(program.image) if isinstance(each, ConvTable) else each
        for name, reader in self._pending.items():
            excuse = f"the {name} report needs the {reader.stage} stage, and the input is past it"
            warnings.warn(excuse, PimNote, stacklevel=2)
            files[f"{name}.txt"] = f"Missing: {excuse}. Compile from an earlier stage.\n"
        if "dataflow" in self._names:
            files |= core_graph(program)
        if "placement" in self._names:
            files |= placement_table(entry_function(self._module), program.image, self._slices)
        phases = layer_phases(program.image.metadata)
        if "phases" in (self._names if phases else self._named):
            files["phases.txt"] = phases_text(phases)
        if "quantization" in self._names and program.image.values == "integer":
            files["quantization.txt"] = _quantization_text(program)
        return {f"reports/{name}": text.encode() for name, text in files.items()}


def _require_integer_values(module: ModuleOp) -> None:
    is_on_integers = any(map(is_integer, entry_function(module).args))
    if options_of(module).values != "integer" and not is_on_integers:
        raise PimError(
            "ideal values are not rounded, so they have no quantization report; add "
            "--values integer, and --calibration FILE.npz for the samples to measure on"
        )


def _quantization_text(program: Program) -> str:
    if table := quantization_table(program.image.metadata):
        return table.text()
    excuse = f"the quantization report needs {QUANTIZE}, and the input is on integers already"
    warnings.warn(excuse, PimNote, stacklevel=2)
    return f"Missing: {excuse}. Compile from real numbers.\n"
