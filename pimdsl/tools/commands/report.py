"""Show where a program's time and energy go, as one HTML file that needs no network.

examples:
  pimdsl report net -o net.html
  pimdsl report net --target mesh64 -o net-on-mesh.html
  pimdsl report net --evaluation accuracy.json -o net.html
"""

import argparse
import warnings
from pathlib import Path

from pimdsl.errors import PimError, PimNote
from pimdsl.files import write_file
from pimdsl.reports.evaluation import EvaluationText, evaluation_text
from pimdsl.reports.page import render_page
from pimdsl.simulator.timing import Timing
from pimdsl.target.json_file import read_json
from pimdsl.target.manifest import MANIFEST_FILE, read_manifest
from pimdsl.tools.commands.time import add_program_arguments, timing_of
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import require_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE.html", help="the page to write"
    )
    parser.add_argument(
        "--evaluation",
        type=Path,
        metavar="FILE.json",
        help="also show what `pimdsl evaluate --json` printed for this program",
    )


def run(args: argparse.Namespace) -> None:
    require_writable(args.output)
    if args.output.is_file() and args.output.suffix.lower() not in (".html", ".htm"):
        raise PimError(f"{args.output} exists and is no .html file; choose another name")
    with Progress(f"loading {args.program}") as progress:
        timing = timing_of(args, progress)
        is_ours = (args.program / MANIFEST_FILE).exists()
        manifest = read_manifest(args.program) if is_ours else {}
        evaluation = args.evaluation and _read_evaluation(args.evaluation, timing)
        page = render_page(args.program.resolve().name, timing, manifest, evaluation)
        write_file(args.output, page)


def _read_evaluation(path: Path, timing: Timing) -> EvaluationText:
    result = read_json(path, "evaluation")
    try:
        text, instructions = evaluation_text(result), result["instructions"]
        costs = result["latency_ns"], result["energy_pj"]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise PimError(f"{path} is not what `pimdsl evaluate --json` prints") from None
    if instructions != timing.instructions:
        raise PimError(f"{path} is the evaluation of another program; evaluate this one")
    if costs != (timing.latency_ns, timing.energy_pj):
        note = f"{path} has another latency or energy than the page; give both the same chip"
        warnings.warn(note, PimNote, stacklevel=1)
    return text
