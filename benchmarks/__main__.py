"""Measure pimdsl. Results are kept, and measured again only when the source has changed."""

import argparse
import shutil
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.networks import NETWORKS
from benchmarks.suites import SUITES, Case, Suite
from benchmarks.workspace import DEFAULT_FOLDER, SHARED, Result, Workspace
from pimdsl.errors import PimError
from pimdsl.reports.text import table

_SECOND_CHIP = Path("chips", "pimsim-example.json")


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<16} {suite.summary}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", help="or all; the default is networks, and pimsim with --chiptest")
    add("--networks", type=_networks, default=[], metavar="A,B", help="in place of a suite's own")
    add("--chiptest", type=_program, metavar="PATH", help="pimsim-nn's ChipTest")
    add("--crosssim", type=_program, metavar="PYTHON", help="an interpreter that has CrossSim")
    add(
        "--data",
        type=_folder,
        default=SHARED if SHARED.is_dir() else None,
        metavar="FOLDER",
        help="other people's files, in models/, timing/ and chips/; docs/performance.md lists them",
    )
    add("--imagenet", type=_folder, metavar="FOLDER", help="pictures of each of ImageNet's classes")
    add(
        "--second-chip",
        type=Path,
        metavar="FILE",
        help=f"pimsim-nn's example chip, if it is not {_SECOND_CHIP} in the data folder",
    )
    add("--jobs", type=int, default=1, metavar="N", help="how many cases to measure at once")
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="for the results (build/bench)")
    return parser


def _networks(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(NETWORKS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(NETWORKS)}")
    return list(dict.fromkeys(text.split(",")))


def _folder(text: str) -> Path:
    if not (path := Path(text).expanduser()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path.absolute()


def _program(text: str) -> Path:
    if not (path := shutil.which(Path(text).expanduser())):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(path).absolute()


def _chosen(names: Sequence[str], workspace: Workspace) -> list[Suite]:
    """A suite that cannot run is an error only if it is asked for by name."""
    names = names or ["networks", *["pimsim"] * bool(workspace.chiptest)]
    if workspace.chiptest and "integer" in names and "integer-pimsim" not in names:
        names = [*names, "integer-pimsim"]
    if unknown := set(names) - {*SUITES, "all"}:
        raise PimError(f"there is no suite {min(unknown)!r}; use {', '.join(SUITES)}, or all")
    suites = []
    for suite in SUITES.values() if "all" in names else map(SUITES.__getitem__, names):
        if not (lacking := suite.lacks(workspace)):
            suites.append(suite)
        elif suite.name in names:
            raise PimError(f"the suite {suite.name} needs {lacking}")
        else:
            print(f"skipping {suite.name}, which needs {lacking}", file=sys.stderr)
    return suites


def _measure(workspace: Workspace, case: Case) -> Result | None:
    try:
        result = workspace.result(case.key, partial(case.measure, workspace))
    except Exception as error:  # one case must not end a long run
        cause = error if isinstance(error, PimError) else traceback.format_exc()
        print(f"{case.key}: FAILED: {cause}", file=sys.stderr)
        return None
    faults = "; ".join(result.get("faults", ()))
    print(f"{case.key}: {f'WRONG: {faults}' if faults else 'done'}", file=sys.stderr)
    return result


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(arguments)
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not args.second_chip and args.data and (args.data / _SECOND_CHIP).exists():
        args.second_chip = args.data / _SECOND_CHIP
    names = "chiptest", "crosssim", "second_chip", "data", "imagenet"
    given = {name: getattr(args, name) for name in names}
    workspace = Workspace(args.folder, jobs=args.jobs, **given)
    try:
        suites = _chosen(args.suites, workspace)
    except PimError as error:
        parser.error(str(error))
    all_right = True
    for suite in suites:
        with ThreadPoolExecutor(args.jobs) as pool:
            outcomes = list(pool.map(partial(_measure, workspace), suite.cases(args.networks)))
        all_right &= all(result and not result.get("faults") for result in outcomes)
        if results := [result for result in outcomes if result]:
            print(f"\n{suite.name}: {suite.summary}")
            print(*map(table, suite.tables(results)), sep="\n\n", flush=True)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
