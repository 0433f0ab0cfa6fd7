"""Compile a model, execute its instructions on two samples, and compare the outputs.

The reference is onnxruntime on the file itself, without graph optimisations, or else
onnx.reference. IR is compared with its own interpretation. The error is the largest difference in
an output, relative to that output's largest value or to 0.01, whichever is more. Where outputs are
too small for that to say anything, the verdict is "inconclusive". Integers of 32 bits or
more must be equal.

With integer values, the outputs must equal those of the quantised IR bit for bit. How far the
reference's signal lies above their error is given in dB.

examples:
  pimdsl check net.onnx
  pimdsl check net.onnx --conv-lowering im2col --each-pass
  pimdsl check net.onnx --values integer --calibration samples.npz --least-db 20
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from pimdsl import compiler
from pimdsl.target.save import check_destination
from pimdsl.tools.commands.check.judge import Judge
from pimdsl.tools.compile_options import add_compile_options, compile_options
from pimdsl.tools.console import FAILURE, Progress
from pimdsl.tools.destinations import require_calibration_kept, require_writable
from pimdsl.tools.input_files import add_input_flag
from pimdsl.tools.reference import TOLERANCE
from pimdsl.tools.summary import Summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("check").add_argument
    add(
        "--each-pass",
        action="store_true",
        help="also interpret the IR after each pass, and name the first that changes the result",
    )
    add(
        "--tolerance",
        type=_number("1e-3", least=0),
        default=TOLERANCE,
        metavar="X",
        help="the largest error of ideal values that passes (default: %(default)s)",
    )
    add(
        "--least-db",
        type=_number("20"),
        metavar="X",
        help="integer values fail unless the signal is so many dB above their error",
    )
    add_input_flag(add, "values to use, in place of calibration samples or random ones")
    add("-o", "--output", type=Path, metavar="DIR", help="keep the program there, if it passes")
    add_compile_options(parser)


def _number(example: str, least: float = -math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if math.isfinite(number := float(text)) and number >= least:
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected a number such as {example}, not {text!r}")

    return parse


def run(args: argparse.Namespace) -> int:
    if args.output:
        require_calibration_kept(args.calibration, args.output)
        check_destination(args.output)
        require_writable(args.output, is_directory=True)
    with Progress(f"reading {args.model}") as progress:
        judge, summary = Judge(args, progress), Summary(args)
        observers = [progress.after_pass, judge.after_pass, summary.observe]
        program = compiler.compile(args.model, observers=observers, **compile_options(args))
        passes, verdict = judge.verdict(program)
        text = summary.text(program, progress)
        if passes and args.output:
            progress.show(f"writing {args.output}")
            program.save(args.output)
    print(text)
    print(verdict)
    return 0 if passes else FAILURE
