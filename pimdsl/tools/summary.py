"""What `compile` and `check` say about a program."""

import argparse
from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp

from pimdsl.analysis.loops import layer_ops
from pimdsl.analysis.stages import Stage
from pimdsl.compiler import is_ir
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.dialects.spatial import TablePlanOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.program import Program
from pimdsl.reports.phases import layer_phases, phases_in_brief
from pimdsl.reports.spills import layer_spills, spills_in_brief
from pimdsl.reports.text import duration, energy, listed, printable
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import Opcode
from pimdsl.tools.commands.time import wear
from pimdsl.tools.console import Progress
from pimdsl.tools.extensions import layers_with_extensions
from pimdsl.transforms.pipeline import CONVERSIONS, QUANTIZE

_LAYERS_NAMED = 3


class Summary:
    """Give `observe` to the compiler as an observer, and the program to `text`."""

    def __init__(self, args: argparse.Namespace):
        self._args = args
        self._tables: list[str] = []
        """The layers that become tables. Their instructions may bear the name of an earlier layer,
        in whose tasks they run."""

    def observe(self, pass_name: str, module: ModuleOp) -> None:
        if pass_name == CONVERSIONS[Stage.PLANS] and options_of(module).values == "integer":
            from pimdsl.transforms.spatial_quantize.dataflow import Dataflow

            # One table stands for all the layers of a GELU, and is named after the last. A cut
            # before only that one would need a table for the others.
            users = Dataflow(entry_function(module)).users
            self._tables += _layers(op for op in _plans(module) if not users[op.result])
        elif pass_name == QUANTIZE:
            self._tables += _layers(op for op in _plans(module) if isinstance(op, TablePlanOp))

    def text(self, program: Program, progress: Progress) -> str:
        figures, image = _figures(program, progress), program.image
        if not image.extensions:
            return figures
        layers = list(dict.fromkeys(self._tables)) or layers_with_extensions(image)
        return f"{figures}\n{_extension_advice(image, layers, self._args)}"


def _plans(module: ModuleOp) -> list[PlanOp]:
    return [op for op in layer_ops(entry_function(module).body.block) if isinstance(op, PlanOp)]


def _layers(plans: Iterable[PlanOp]) -> list[str]:
    return [layer for op in plans if (layer := layer_of(op))]


def _figures(program: Program, progress: Progress) -> str:
    image, chip = program.image, program.image.chip
    timing = program.time(progress=progress.counter("timing"))
    cores = sum(len(core.code) > 0 for core in image.cores)
    crossbars = sum(timing.crossbars)
    phases = layer_phases(image.metadata)
    spills = layer_spills(image.metadata)
    peak = max(image.peak_local_bytes, default=0)
    size = f"{chip.crossbar_rows}x{chip.crossbar_columns}"
    widths = f"{chip.activation_bits}-bit activations and {chip.weight_bits}-bit weights"
    values = f"integer, {widths}" if image.values == "integer" else f"ideal, timed as {widths}"
    return listed(
        [
            ("target", printable(chip.name)),
            ("values", values),
            ("cores", f"{cores:,} of {chip.cores:,}"),
            ("crossbars", f"{crossbars:,} of {chip.cores * chip.crossbars_per_core:,} ({size})"),
            *([("phases", phases_in_brief(phases))] if phases else []),
            *wear(timing),
            ("peak local memory", f"{peak:,} of {chip.local_memory_bytes:,} bytes"),
            *([("spilled", spills_in_brief(spills))] if spills else []),
            ("instructions", f"{image.instruction_count:,}"),
            ("longest program", _longest_program(image)),
            ("latency", duration(timing.latency_ns)),
            ("energy", energy(timing.energy_pj)),
        ]
    )


def _longest_program(image: ProgramImage) -> str:
    code = max((core.code for core in image.cores), key=len)
    limit = f" of {room:,}" if (room := image.chip.instruction_memory) else ""
    return f"{len(code):,} instructions, {code.nbytes:,}{limit} bytes"


def _extension_advice(image: ProgramImage, layers: list[str], args: argparse.Namespace) -> str:
    named = ", ".join(map(repr, layers[:_LAYERS_NAMED]))
    if len(layers) > _LAYERS_NAMED:
        named += f" and {len(layers) - _LAYERS_NAMED} more"
    advice = (
        "pimsim-nn cannot run this program: it uses extension instructions "
        f"({', '.join(image.extensions)}){named and ' in '}{named}."
    )
    # A cut would change what is written, and where.
    if is_ir(args.model) or Opcode.XWR in image.opcodes:
        return advice
    from pimdsl.frontend.cuts import cut_before
    from pimdsl.frontend.graph import read_graph

    graph = read_graph(
        args.model, args.input_shapes or {}, args.inputs or (), args.outputs or (), args.constants
    )
    if cut := cut_before(graph, layers):
        advice += f"\nTo stop before them, use {cut.flags(given=graph.cut)}"
    return advice
