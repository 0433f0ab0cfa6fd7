"""What `compile` and `check` say about a program."""

import argparse

from pimdsl.compiler import is_ir
from pimdsl.program import Program
from pimdsl.reports.text import duration, energy, listed, printable
from pimdsl.target.image import ProgramImage
from pimdsl.tools.console import Progress
from pimdsl.tools.extensions import layers_with_extensions

_LAYERS_NAMED = 3


def summary(program: Program, args: argparse.Namespace, progress: Progress) -> str:
    image, chip = program.image, program.image.chip
    timing = program.time(progress=progress.counter("timing"))
    cores = sum(len(core.code) > 0 for core in image.cores)
    crossbars = sum(sum(image.group_crossbars(core)) for core in range(len(image.cores)))
    peak = max(image.peak_local_bytes, default=0)
    size = f"{chip.crossbar_rows}x{chip.crossbar_columns}"
    figures = listed(
        [
            ("target", printable(chip.name)),
            ("cores", f"{cores:,} of {chip.cores:,}"),
            ("crossbars", f"{crossbars:,} of {chip.cores * chip.crossbars_per_core:,} ({size})"),
            ("peak local memory", f"{peak:,} of {chip.local_memory_bytes:,} bytes"),
            ("instructions", f"{image.instruction_count:,}"),
            ("latency", duration(timing.latency_ns)),
            ("energy", energy(timing.energy_pj)),
        ]
    )
    return f"{figures}\n{_extension_advice(image, args)}" if image.extensions else figures


def _extension_advice(image: ProgramImage, args: argparse.Namespace) -> str:
    layers = layers_with_extensions(image)
    named = ", ".join(map(repr, layers[:_LAYERS_NAMED]))
    if len(layers) > _LAYERS_NAMED:
        named += f" and {len(layers) - _LAYERS_NAMED} more"
    advice = (
        "pimsim-nn cannot run this program: it uses extension instructions "
        f"({', '.join(image.extensions)}){named and ' in '}{named}."
    )
    if is_ir(args.model):
        return advice
    from pimdsl.frontend.cuts import cut_before
    from pimdsl.frontend.graph import read_graph

    graph = read_graph(args.model, args.input_shapes or {}, args.inputs or (), args.outputs or ())
    if cut := cut_before(graph, layers):
        advice += f"\nTo stop before them, use {cut.flags(given=graph.cut)}"
    return advice
