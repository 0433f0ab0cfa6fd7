"""Show where a program's time and energy go, as one HTML file that needs no network.

examples:
  pimdsl report net -o net.html
  pimdsl report net --target mesh64 -o net-on-mesh.html
"""

import argparse
from pathlib import Path

from pimdsl.errors import PimError
from pimdsl.files import write_file
from pimdsl.reports.page import render_page
from pimdsl.target.manifest import MANIFEST_FILE, read_manifest
from pimdsl.tools.commands.time import add_program_arguments, timing_of
from pimdsl.tools.console import Progress
from pimdsl.tools.destinations import require_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE.html", help="the page to write"
    )


def run(args: argparse.Namespace) -> None:
    require_writable(args.output)
    if args.output.is_file() and args.output.suffix.lower() not in (".html", ".htm"):
        raise PimError(f"{args.output} exists and is no .html file; choose another name")
    with Progress(f"loading {args.program}") as progress:
        timing = timing_of(args, progress)
        is_ours = (args.program / MANIFEST_FILE).exists()
        manifest = read_manifest(args.program) if is_ours else {}
        write_file(args.output, render_page(args.program.resolve().name, timing, manifest))
