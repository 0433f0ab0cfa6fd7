"""What `compile` and `check` say about a program."""

import argparse

from pimdsl.program import Program
from pimdsl.tools.console import Progress
from pimdsl.tools.text import duration, energy, listed, printable


def summary(program: Program, args: argparse.Namespace, progress: Progress) -> str:
    image, chip = program.image, program.image.chip
    timing = program.time(progress=progress.counter("timing"))
    cores = sum(len(core.code) > 0 for core in image.cores)
    crossbars = sum(sum(image.group_crossbars(core)) for core in range(len(image.cores)))
    peak = max(image.peak_local_bytes, default=0)
    size = f"{chip.crossbar_rows}x{chip.crossbar_columns}"
    return listed(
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
