"""Compile a model, execute its instructions on two random samples, and compare the outputs.

The reference is onnxruntime on the file itself, without graph optimisations, or else
onnx.reference. IR is compared with its own interpretation. The error is the largest difference in
an output, relative to that output's largest value or to 0.01, whichever is more. Where outputs are
too small for that to say anything, the verdict is "inconclusive".

examples:
  pimdsl check net.onnx
  pimdsl check net.onnx --conv-lowering im2col --each-pass
"""

import argparse
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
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
from pimdsl.tools.reference import (
    EVALUATOR,
    FLOOR,
    TOLERANCE,
    Arrays,
    error_in,
    magnitude,
    reference_outputs,
    relative_error,
)
from pimdsl.tools.summary import summary

_SAMPLES = 2  # the second shows whether the first left anything behind in memory
_NARROW_TOLERANCES = {"bfloat16": 0.08, "float16": 0.01}  # ten steps of each type, near 1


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
        passes, verdict = judge.verdict(program)
        text = summary(program, args, progress)
        if passes and args.output:
            progress.show(f"writing {args.output}")
            program.save(args.output)
    print(text)
    print(verdict)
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

    def verdict(self, program: Program) -> tuple[bool, str]:
        """Whether the program is within the tolerance, and what to tell the user."""
        results: list[Arrays] = [
            program.run(sample, progress=self._progress.counter("running"))
            for sample in self._samples
        ]
        error = max(map(relative_error, results, self._expected))
        if error > self._args.tolerance:
            return False, "\n".join([f"FAILED: {self.describe(error)}", *self._excuses(error)])
        doubts = [f"  {doubt}" for name in results[0] if (doubt := self._doubt(name, results))]
        if not doubts:
            return True, f"ok: {self.describe(error)}"
        way_out = "Give inputs that make the outputs larger with --input"
        return True, "\n".join([f"inconclusive: {self.describe(error)}, but", *doubts, way_out])

    def _excuses(self, error: float) -> Iterator[str]:
        """How the reference, and not the program, may have caused this error."""
        dtypes = {values.dtype.name for values in self._expected[0].values()}
        for dtype, tolerance in _NARROW_TOLERANCES.items():
            if dtype in dtypes and error <= tolerance:
                yield f"The reference rounds to {dtype}; for that, use --tolerance {tolerance}"
                return
        if self._source == EVALUATOR:
            yield f"{EVALUATOR} misreads some old opsets and functions, so it may be at fault"

    def _doubt(self, name: str, results: list[Arrays]) -> str | None:
        """Why it means little that this output is within the tolerance."""
        expected = _stacked(self._expected, name)
        if (size := magnitude(expected)) >= FLOOR:
            return None
        if not size:
            return f"{name!r} has no finite value but 0 to compare"
        error = error_in(_stacked(results, name), expected, floor=0)
        if error <= self._args.tolerance:
            return None
        return (
            f"{name!r} passes only by the floor: relative to its own size, its error is {error:.1e}"
        )

    def describe(self, error: float) -> str:
        return f"error {error:.1e} against {self._source} (tolerance {self._args.tolerance:g})"

    def _run_reference(self, module: ModuleOp) -> None:
        self._samples = _samples(self._args, program_ports(entry_function(module))[0])
        if compiler.is_ir(self._args.model):
            require_written(module, at_any_cost=True)
            self._expected = [_interpret(module, sample) for sample in self._samples]
        else:
            cut = {name: getattr(self._args, name) for name in compiler.IMPORT_OPTIONS}
            self._source, self._expected = reference_outputs(self._args.model, self._samples, **cut)
        for name in self._expected[0]:
            if 0 < (size := magnitude(_stacked(self._expected, name))) < FLOOR:
                note = f"output {name!r} is at most {size:.1e}, below the error's floor of {FLOOR}"
                warnings.warn(note, PimNote, stacklevel=1)


def _stacked(samples: list[Arrays], name: str) -> NDArray[Any]:
    return np.stack([sample[name] for sample in samples])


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
