"""`pimdsl`: finds the command, and loads only that one."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from pimdsl.collector import collector_paused
from pimdsl.tools.console import run_tool

COMMANDS = {
    "compile": "compile an ONNX model, or IR of any stage, into a program",
    "run": "execute a program on the simulator",
    "check": "compile a model, run it, and compare with onnxruntime",
    "evaluate": "give a program's accuracy on a data set, with its latency and energy",
    "time": "give a program's latency, period and energy",
    "report": "show a program's mapping and bottleneck as an HTML page",
    "sweep": "compile and time a model on many chips, and plot the Pareto front",
    "chip": "show a chip's area, peak power and peak TOPS, or write its chip file",
    "disassemble": "print a program's instructions",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pimdsl",
        description="Compile neural networks for crossbar processing-in-memory chips.",
        epilog="`pimdsl COMMAND --help` lists a command's options. "
        "Exit status: 0 success, 1 bad input or a failed check, 2 bad usage.",
    )
    parser.add_argument("--version", action="version", version=f"pimdsl {version('pimdsl')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            module = import_module(f"pimdsl.tools.commands.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run, usage_error=command.error)
            module.add_arguments(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)

    def work() -> int | None:
        command = next((word for word in words if word in COMMANDS), None)
        with collector_paused(for_good=arguments is None):
            args = _parser(command).parse_args(words)
            if command == "compile":  # the others may run for long, and need the collector
                return args.run(args)
        return args.run(args)

    return run_tool(work)
