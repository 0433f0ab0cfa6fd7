"""`pimdsl-opt`: xdsl-opt with short diagnostics, exact constants and weights beside the IR."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO, StringIO
from pathlib import Path
from time import perf_counter
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.syntax_printer import SyntaxPrinter
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import (
    ArgSpecParseError,
    DiagnosticException,
    ParseError,
)
from xdsl.xdsl_opt_main import xDSLOptMain

from pimdsl.analysis.verification import verify_module
from pimdsl.errors import PimError, first_line
from pimdsl.files import read_file, write_file
from pimdsl.ir_files.reading import UnreadableIRError, parse_ir
from pimdsl.ir_files.weights import load_weights
from pimdsl.ir_files.writing import ExactPrinter, ir_text, write_ir
from pimdsl.tools.destinations import ir_files, require_calibration_kept, require_not_read

_SEPARATOR = "// -----"


class _HighlightingPrinter(ExactPrinter, SyntaxPrinter):
    pass


class PimdslOpt(xDSLOptMain):
    version_format = f"pimdsl-opt {version('pimdsl')}, on xDSL {{xdsl_version}}"

    def __init__(self, args: Sequence[str] | None = None):
        try:
            super().__init__("Run passes on IR, with the dialects of pimdsl and of xDSL.", args)
        except (ArgSpecParseError, ValueError) as error:
            self._parser.exit(2, f"{self._parser.prog}: error: {str(error).strip()}\n")

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        self._parser = arg_parser

    def setup_pipeline(self) -> None:
        self.pipeline = PassPipeline.parse_spec(self.available_passes, self.args.passes)

    def run(self) -> None:
        output = None if self.args.output_file == "-" else self.args.output_file
        if output and self._input and self._input.suffix.lower() == ".onnx":
            require_not_read(Path(output), self._input)
        for each in self.pipeline.passes if output else ():
            calibration = getattr(each, "calibration", None)
            require_calibration_kept(calibration, *ir_files(Path(self.args.output_file)))
        chunks = self._chunks()
        if output and len(chunks) == 1 and parse_spec(self.args.target).name == "mlir":
            with self._expected_errors_printed():
                module = self._transformed(chunks[0], lines_before=0)
                write_ir(module, output, render=self.output_resulting_program)
        elif output:
            self._print_all(chunks, text := StringIO())
            write_file(output, text.getvalue())
        else:
            self._print_all(chunks, sys.stdout)

    @property
    def _input(self) -> Path | None:
        return None if self.args.input_file in (None, "-") else Path(self.args.input_file)

    def _chunks(self) -> list[bytes]:
        source = read_file(self._input) if self._input else sys.stdin.buffer.read()
        return source.split(_SEPARATOR.encode()) if self.args.split_input_file else [source]

    def _print_all(self, chunks: list[bytes], stream: IO[str]) -> None:
        lines_before = 0
        for number, chunk in enumerate(chunks):
            stream.write(f"{_SEPARATOR}\n" if number else "")
            with self._expected_errors_printed():
                stream.write(self.output_resulting_program(self._transformed(chunk, lines_before)))
            lines_before += len(re.findall(rb"\r\n?|\n", chunk))

    @contextmanager
    def _expected_errors_printed(self) -> Iterator[None]:
        try:
            yield
        except (PimError, DiagnosticException) as error:
            is_unreadable = isinstance(error, UnreadableIRError)
            is_syntax = isinstance(error.__cause__, ParseError)
            message = str(error) if isinstance(error, PimError) else first_line(error)
            if not (
                (self.args.parsing_diagnostics and is_unreadable)
                or (self.args.verify_diagnostics and not is_syntax)
            ):
                raise PimError(message) from error
            print(message)

    def _transformed(self, chunk: bytes, lines_before: int) -> ModuleOp:
        module = self._parsed(chunk, lines_before)
        self._verify(module)
        for number, each in enumerate(self.pipeline.passes, 1):
            start = perf_counter()
            each.apply(self.ctx, module)
            if self.args.time_passes:
                print(f"Pass {each.name} took {perf_counter() - start} seconds")
            self._verify(module)
            if self.args.print_between_passes and number < len(self.pipeline.passes):
                print(f"IR after {each.name}:\n{ir_text(module)}\n\n")
        return module

    def _verify(self, module: ModuleOp) -> None:
        if not self.args.disable_verify:
            verify_module(module)

    def _parsed(self, chunk: bytes, lines_before: int) -> ModuleOp:
        extension = self._input.suffix.removeprefix(".") if self._input else "mlir"
        frontend = parse_spec(self.args.frontend).name if self.args.frontend else extension
        if frontend != "mlir" and frontend in self.available_frontends:
            stream = BytesIO(chunk)
            stream.name = self.get_input_name()  # as of a real file, to find those beside it
            module = self.parse_chunk(stream, extension)
            assert module is not None
            return module
        module = parse_ir(
            chunk,
            self.get_input_name(),
            self.ctx,
            lines_before=lines_before,
            implicit_module=not self.args.no_implicit_module,
        )
        if not any(each.name == "pim-load-weights" for each in self.pipeline.passes):
            load_weights(module, self._input.parent if self._input else Path())
        return module

    def output_resulting_program(self, prog: ModuleOp) -> str:
        if parse_spec(self.args.target).name != "mlir":
            return super().output_resulting_program(prog)
        text = StringIO()
        printer = (_HighlightingPrinter if self.args.syntax_highlight else ExactPrinter)(
            stream=text,
            print_generic_format=self.args.print_op_generic,
            print_properties_as_attributes=self.args.print_no_properties,
            print_debuginfo=self.args.print_debuginfo,
        )
        printer.print_op(prog)
        printer.print_metadata(self.ctx.loaded_dialects)
        return text.getvalue() + "\n\n"
