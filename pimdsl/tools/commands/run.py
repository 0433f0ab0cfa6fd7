"""Execute a program's instructions on the simulator, for one sample.

example:
  pimdsl run net --input image=cat.npy -o scores.npz
"""

import argparse
from pathlib import Path

from pimdsl.errors import PimError
from pimdsl.files import atomic_file
from pimdsl.program import Program
from pimdsl.target.arrays import read_npy, write_npz
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import require_writable
from pimdsl.tools.text import listed, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, metavar="DIR", help="what `pimdsl compile` wrote")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help="an input's values; repeat it for each. An only input needs no NAME=",
    )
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
    with Progress(f"loading {args.program}") as progress:
        program = Program.load(args.program)
        files = _input_files(args.input, [port.name for port in program.image.inputs])
        inputs = {name: read_npy(path) for name, path in files.items()}
        outputs = program.run(inputs, progress=progress.counter("running"))
        with atomic_file(args.output) as stream:
            write_npz(stream, outputs)
    if outputs and args.output.is_file():
        print(listed([(printable(name), str(list(a.shape))) for name, a in outputs.items()]))


def _input_files(arguments: list[str], names: list[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for argument in arguments:
        # Both a name and a path may hold a "=".
        if matches := [name for name in names if argument.startswith(f"{name}=")]:
            name = max(matches, key=len)
            path = argument[len(name) + 1 :]
        elif len(names) == 1 and ("=" not in argument or Path(argument).exists()):
            name, path = names[0], argument
        else:
            raise PimError(f"--input {argument} names none of the program's inputs: {names}")
        if name in files:
            raise PimError(f"the input {name!r} is given twice")
        files[name] = Path(path)
    return files
