"""Print a program's instructions, core by core, with the layer that each belongs to.

example:
  pimdsl disassemble net --core 0 | less
"""

import argparse
import sys
from pathlib import Path

from pimdsl.target.encoding import disassemble
from pimdsl.target.load import load_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, metavar="DIR", help="what `pimdsl compile` wrote")
    parser.add_argument(
        "--core", type=int, action="append", metavar="N", help="only this core; may be repeated"
    )


def run(args: argparse.Namespace) -> None:
    image = load_program(args.program)
    for core in args.core or range(len(image.cores)):
        sys.stdout.write(disassemble(image, core))
