"""`pimdsl-opt`: loads its driver, which is most of a short run, and runs that."""

from collections.abc import Sequence

from pimdsl.collector import collector_paused
from pimdsl.tools.console import FAILURE, run_tool


def main(arguments: Sequence[str] | None = None) -> int:
    def work() -> int:
        with collector_paused(for_good=arguments is None):
            from xdsl.utils.exceptions import ShrinkException

            from pimdsl.tools.opt_driver import PimdslOpt

            tool = PimdslOpt(arguments)
            try:
                tool.run()
            except ShrinkException:
                print("Success, can shrink")
                return 0
        return FAILURE if tool.args.shrink else 0

    return run_tool(work)
