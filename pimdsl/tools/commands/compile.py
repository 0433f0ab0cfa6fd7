"""Compile a model into a program directory, or into the IR of a stage.

examples:
  pimdsl compile net.onnx -o net
  pimdsl compile net.onnx --crossbar-size 64 --cores auto -o net
  pimdsl compile net.onnx --emit graph -o net.mlir
"""

import argparse
from itertools import count
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.analysis.stages import Stage
from pimdsl.errors import PimError
from pimdsl.reports.stages import ALL, REPORTS, Reporter
from pimdsl.target.save import check_destination, save_program
from pimdsl.tools.compile_options import add_compile_options, compile_options
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import ir_files, lies_in, require_calibration_kept, require_writable
from pimdsl.tools.summary import Summary
from pimdsl.transforms.pipeline import Observer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="DIR",
        help="the program directory: new, empty, or an earlier program",
    )
    add(
        "--emit",
        choices=[stage.value for stage in Stage],
        metavar="STAGE",
        help=f"stop after a stage ({', '.join(Stage)}); -o is then an .mlir file",
    )
    add("--emit-json", action="store_true", help="also write each core's instructions as JSON")
    add(
        "--reports",
        type=_report_names,
        action="extend",
        default=[],
        metavar="A,B",
        help=f"write these into DIR/reports: {', '.join(REPORTS)}, or all",
    )
    add("--dump-ir", type=Path, metavar="DIR", help="write the IR after each pass")
    add_compile_options(parser)


def run(args: argparse.Namespace) -> None:
    _check_usage(args)
    _check_destinations(args)
    options = compile_options(args)
    with Progress(f"reading {args.model}") as progress:
        observers: list[Observer] = [progress.after_pass]
        if args.dump_ir:
            observers.append(_dumper(args.dump_ir))
        if args.emit:
            module = compiler.lower(args.model, args.emit, observers=observers, **options)
            _write_ir(module, args.output)
            return
        reporter, summary = Reporter(args.reports), Summary(args)
        observers += [reporter.observe, summary.observe]
        program = compiler.compile(args.model, observers=observers, **options)
        text = summary.text(program, progress)
        progress.show(f"writing {args.output}")
        reports = reporter.files(program)
        save_program(program.image, args.output, emit_json=args.emit_json, extra_files=reports)
    print(text)


def _report_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in (*REPORTS, ALL)]:
        raise argparse.ArgumentTypeError(
            f"there is no report {unknown[0]!r}; use {', '.join(REPORTS)}, or all"
        )
    return names


def _check_usage(args: argparse.Namespace) -> None:
    is_stream = args.output.is_char_device() or args.output.is_fifo()
    for flag, given in (("--emit-json", args.emit_json), ("--reports", args.reports)):
        if args.emit and given:
            args.usage_error(f"{flag} is for a program, and --emit stops before there is one")
    if args.emit and not (compiler.is_ir(args.output) or is_stream):
        args.usage_error("with --emit, -o must be an .mlir file")
    if not args.emit and compiler.is_ir(args.output):
        args.usage_error("-o is a directory; to get an .mlir file, add --emit STAGE")


def _check_destinations(args: argparse.Namespace) -> None:
    replaced = ir_files(args.output) if args.emit else [args.output]
    require_calibration_kept(args.calibration, *replaced)
    if not args.emit:
        check_destination(args.output)
    require_writable(args.output, is_directory=not args.emit)
    if args.dump_ir:
        require_writable(args.dump_ir, is_directory=True)
        if lies_in(args.dump_ir, args.output):
            raise PimError("--dump-ir must lie outside -o, which is replaced as a whole")
        if (
            compiler.is_ir(args.model)
            and Path(args.model).parent.resolve() == args.dump_ir.resolve()
        ):
            raise PimError("--dump-ir could overwrite the input; choose another directory")
        require_calibration_kept(args.calibration, *args.dump_ir.glob("[0-9][0-9]-*.mlir"))


def _write_ir(module: ModuleOp, path: Path, share_weights: bool = False) -> None:
    from pimdsl.ir_files.writing import write_ir  # with linalg's syntax, it is slow to import

    write_ir(module, path, share_weights=share_weights)


def _dumper(directory: Path) -> Observer:
    numbers = count()
    return lambda name, module: _write_ir(
        module, directory / f"{next(numbers):02}-{name}.mlir", share_weights=True
    )
