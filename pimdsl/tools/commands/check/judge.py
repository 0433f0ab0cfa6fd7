"""Which standard each pass and the program are held to."""

import argparse
import math
import warnings

from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.errors import PimError, PimNote
from pimdsl.interpreters import interpret
from pimdsl.interpreters.unwritten import require_written
from pimdsl.ir.elements import is_integer
from pimdsl.program import Program
from pimdsl.tools.commands.check.real_values import Reference
from pimdsl.tools.commands.check.samples import choose_samples
from pimdsl.tools.console import Progress
from pimdsl.tools.reference import TOLERANCE, Arrays, decibels, relative_error
from pimdsl.tools.stored_outputs import StoredOutputs
from pimdsl.transforms.pipeline import QUANTIZE

_QUANTIZED_IR = "the quantised IR"


class Judge:
    """Holds real numbers to the reference, within the tolerance, and integers to the first IR that
    is on integers, bit for bit."""

    def __init__(self, args: argparse.Namespace, progress: Progress):
        self._args, self._progress = args, progress
        self._samples: list[Arrays] = []
        self._reference: Reference | None = None
        self._integers: list[StoredOutputs] = []
        """What the first IR on integers gives for each sample."""
        self._waiting: list[tuple[str, ModuleOp]] = []
        """Copies from before quantisation, which alone tells the range of a quantised input."""

    def after_pass(self, name: str, module: ModuleOp) -> None:
        if name == compiler.INPUT:
            self._start(module)
        elif name == QUANTIZE and self._waiting:
            self._catch_up(module)
        elif self._waiting and self._args.each_pass:
            self._waiting.append((name, module.clone()))
        if self._args.each_pass and not self._waiting:
            self._check_pass(name, module)

    def verdict(self, program: Program) -> tuple[bool, str]:
        """Whether the program passes, and what to tell the user."""
        running = self._progress.counter("running")
        if self._integers:
            return self._verdict_on_bits(StoredOutputs.of_program(program, self._samples, running))
        assert self._reference
        results: list[Arrays] = [program.run(each, progress=running) for each in self._samples]
        return self._reference.verdict(results, self._args.tolerance)

    def _start(self, module: ModuleOp) -> None:
        function = entry_function(module)
        signature = function.function_type
        is_on_integers = any(map(is_integer, (*signature.inputs, *signature.outputs)))
        will_be_quantized = not is_on_integers and options_of(module).values == "integer"
        self._check_flags(is_on_integers, will_be_quantized)
        if compiler.is_ir(self._args.model):
            require_written(module, at_any_cost=True)
        if will_be_quantized:
            self._waiting.append((compiler.INPUT, module.clone()))
            return
        self._progress.show("running the reference")
        self._samples = choose_samples(self._args, function, function)
        if is_on_integers:
            self._integers = StoredOutputs.of_module(module, self._samples)
        else:
            self._reference = Reference.of_model(self._args, module, self._samples)
            self._reference.note_small_outputs()

    def _check_flags(self, is_on_integers: bool, will_be_quantized: bool) -> None:
        args = self._args
        if args.least_db is not None and is_on_integers:
            cause = "--least-db needs real numbers to compare with, and this IR is on integers"
            raise PimError(f"{cause}; check the model that it comes from, or leave the flag out")
        if args.least_db is not None and not will_be_quantized:
            raise PimError("--least-db is for --values integer; ideal values have --tolerance")
        uses_tolerance = not is_on_integers and (args.each_pass or not will_be_quantized)
        if args.tolerance != TOLERANCE and not uses_tolerance:
            note = "--tolerance does not apply to integers, whose bits must be equal"
            warnings.warn(note, PimNote, stacklevel=1)

    def _catch_up(self, quantized: ModuleOp) -> None:
        """Chooses the samples, and judges the passes that have waited for them."""
        self._progress.show("running the reference")
        waiting, self._waiting = self._waiting, []
        _, as_read = waiting[0]
        self._samples = choose_samples(self._args, *map(entry_function, (quantized, as_read)))
        self._reference = Reference.of_model(self._args, as_read, self._samples)
        for name, module in waiting if self._args.each_pass else ():
            self._check_pass(name, module)
        self._progress.show(f"interpreting {_QUANTIZED_IR}")
        self._integers = StoredOutputs.of_module(quantized, self._samples)

    def _check_pass(self, name: str, module: ModuleOp) -> None:
        self._progress.show(f"interpreting the IR after {name}")
        fault, figure = None, "equal bits"
        if not self._integers:
            assert self._reference
            error = relative_error(interpret(module, self._samples[0]), self._reference.outputs[0])
            figure = f"{error:.1e}"
            if error > self._args.tolerance:
                fault = self._reference.describe(error, self._args.tolerance)
        elif name == QUANTIZE and self._reference:
            figure = f"{self._least_db(self._integers):.1f} dB"
        else:
            fault = self._difference(StoredOutputs.of_module(module, self._samples[:1]))
        if fault:
            culprit = "the import" if name == compiler.INPUT else name
            raise PimError(f"{culprit} changes the result: {fault}")
        self._progress.print(f"{name:<30} {figure}")

    def _verdict_on_bits(self, results: list[StoredOutputs]) -> tuple[bool, str]:
        if difference := self._difference(results):
            way_out = "" if self._args.each_pass else "\n--each-pass looks for the pass at fault"
            return False, f"FAILED: {difference}{way_out}"
        equal = f"bits equal to those of {self._source_of_bits}"
        if not self._reference:
            return True, f"ok: {equal}"
        signal, wanted = self._least_db(results), self._args.least_db
        figure = f"signal {signal:.1f} dB above the error" if signal < math.inf else "no error"
        figure += f" against {self._reference.source}"
        if wanted is not None and signal < wanted:
            way_out = "`pimdsl compile --reports quantization` shows which layer loses most"
            return False, f"FAILED: {equal}, but {figure} (--least-db {wanted:g})\n{way_out}"
        return True, self._reference.passing_integers(f"{equal}; {figure}")

    @property
    def _source_of_bits(self) -> str:
        return _QUANTIZED_IR if self._reference else "the interpreted input"

    def _difference(self, results: list[StoredOutputs]) -> str | None:
        differences = map(StoredOutputs.difference_from, results, self._integers)
        first = next(filter(None, differences), None)
        return first and f"bits differ from those of {self._source_of_bits}: {first}"

    def _least_db(self, results: list[StoredOutputs]) -> float:
        """Of any output, on any sample."""
        assert self._reference
        pairs = zip(results, self._reference.outputs, strict=True)
        figures = (decibels(own.real[name], real[name]) for own, real in pairs for name in real)
        return min(figures, default=math.inf)
