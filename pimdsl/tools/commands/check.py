"""Compile a model, execute its instructions on two random samples, and compare the outputs.

The reference is onnxruntime, or onnx.reference where that is not installed. IR is compared with
its own interpretation. The error is the largest difference in an output, relative to that
output's largest value.

examples:
  pimdsl check net.onnx
  pimdsl check net.onnx --conv-lowering im2col --each-pass
"""

import argparse
import math
import warnings
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.analysis.sharding import program_ports
from pimdsl.dialects.pim.constants import Floats
from pimdsl.dialects.pim.module import PortInfo, entry_function
from pimdsl.errors import PimError, PimNote
from pimdsl.interpreters.unwritten import require_written
from pimdsl.program import Program
from pimdsl.target.save import check_destination
from pimdsl.tools.compile_options import add_compile_options, compile_options
from pimdsl.tools.console import FAILURE, Progress
from pimdsl.tools.destinations import require_writable
from pimdsl.tools.input_files import add_input_flag, read_inputs
from pimdsl.tools.reference import TOLERANCE, Arrays, reference_outputs, relative_error
from pimdsl.tools.summary import summary

_SAMPLES = 2  # the second shows whether the first left anything behind in memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("check").add_argument
    add(
        "--each-pass",
        action="store_true",
        help="also interpret the IR after each pass, and name the first that changes the result",
    )
    add(
        "--tolerance",
        type=_tolerance,
        default=TOLERANCE,
        metavar="X",
        help="the largest error that passes (default: %(default)s)",
    )
    add_input_flag(add, "values to use, and not random ones between -1 and 1")
    add("-o", "--output", type=Path, metavar="DIR", help="keep the program there, if it passes")
    add_compile_options(parser)


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number such as 1e-3, not {text!r}")


def run(args: argparse.Namespace) -> int:
    if args.output:
        check_destination(args.output)
        require_writable(args.output, is_directory=True)
    with Progress(f"reading {args.model}") as progress:
        judge = _Judge(args, progress)
        observers = [progress.after_pass, judge.after_pass]
        program = compiler.compile(args.model, observers=observers, **compile_options(args))
        error = judge.error_of(program)
        text = summary(program, args, progress)
        passes = error <= args.tolerance
        if passes and args.output:
            progress.show(f"writing {args.output}")
            program.save(args.output)
    print(text)
    print(f"{'ok' if passes else 'FAILED'}: {judge.describe(error)}")
    return 0 if passes else FAILURE


class _Judge:
    """Takes samples and their right outputs from the input, and holds later results to them."""

    def __init__(self, args: argparse.Namespace, progress: Progress):
        self._args, self._progress = args, progress
        self._samples: list[Arrays] = []
        self._expected: list[Arrays] = []
        self._source = "the interpreted input"

    def after_pass(self, name: str, module: ModuleOp) -> None:
        if name == compiler.INPUT:
            self._progress.show("running the reference")
            self._run_reference(module)
        if self._args.each_pass:
            self._progress.show(f"interpreting the IR after {name}")
            error = relative_error(_interpret(module, self._samples[0]), self._expected[0])
            if error > self._args.tolerance:
                culprit = "the import" if name == compiler.INPUT else name
                raise PimError(f"{culprit} changes the result: {self.describe(error)}")
            self._progress.print(f"{name:<30} {error:.1e}")

    def error_of(self, program: Program) -> float:
        return max(
            relative_error(program.run(sample, progress=self._progress.counter("running")), right)
            for sample, right in zip(self._samples, self._expected, strict=True)
        )

    def describe(self, error: float) -> str:
        return f"error {error:.1e} against {self._source} (tolerance {self._args.tolerance:g})"

    def _run_reference(self, module: ModuleOp) -> None:
        self._samples = _samples(self._args, program_ports(entry_function(module))[0])
        if compiler.is_ir(self._args.model):
            require_written(module, at_any_cost=True)
            self._expected = [_interpret(module, sample) for sample in self._samples]
        else:
            from pimdsl.frontend import load_model

            cut = {name: getattr(self._args, name) for name in compiler.IMPORT_OPTIONS}
            model = load_model(self._args.model, **cut)
            self._source, self._expected = reference_outputs(model, self._samples)
        for name, values in self._expected[0].items():
            if values.size and not np.isfinite(values).any():
                message = f"{name!r} has no finite value to compare; give real ones with --input"
                warnings.warn(message, PimNote, stacklevel=1)


def _samples(args: argparse.Namespace, ports: list[PortInfo]) -> list[Arrays]:
    given = read_inputs(args, [port.name for port in ports])
    for port in ports:
        if port.name in given and (shape := given[port.name].shape) != port.shape:
            raise PimError(f"input {port.name!r} has shape {list(port.shape)}, not {list(shape)}")
    random = np.random.default_rng(0)

    def values(port: PortInfo) -> Floats:
        return np.asarray(given.get(port.name, random.uniform(-1, 1, port.shape)), np.float32)

    return [{port.name: values(port) for port in ports} for _ in range(_SAMPLES)]


def _interpret(module: ModuleOp, sample: Arrays) -> Arrays:
    from pimdsl.interpreters import interpret

    return interpret(module, sample)
