"""Execute a program's instructions on the simulator, for one sample.

example:
  pimdsl run net --input image=cat.npy -o scores.npz
"""

import argparse
from pathlib import Path

from pimdsl.errors import PimError
from pimdsl.files import atomic_file
from pimdsl.program import Program
from pimdsl.reports.text import listed, printable
from pimdsl.target.arrays import write_npz
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import require_not_read, require_writable
from pimdsl.tools.input_files import add_input_flag, read_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, metavar="DIR", help="what `pimdsl compile` wrote")
    add_input_flag(parser.add_argument, "an input's values")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT.npz",
        help="where the outputs go, each under its name",
    )


def run(args: argparse.Namespace) -> None:
    require_writable(args.output)
    require_not_read(args.output, args.program)
    if args.output.suffix.lower() == ".npy":
        raise PimError("-o holds each output under its name, so it is an .npz file, not an .npy")
    with Progress(f"loading {args.program}") as progress:
        program = Program.load(args.program)
        inputs = read_inputs(args, [port.name for port in program.image.inputs])
        outputs = program.run(inputs, progress=progress.counter("running"))
        with atomic_file(args.output) as stream:
            write_npz(stream, outputs)
    if outputs and args.output.is_file():
        print(listed([(printable(name), str(list(a.shape))) for name, a in outputs.items()]))
