"""The FileCheck tests, as a corpus of small IR for each pass."""

import re
import shlex
from pathlib import Path

from xdsl.transforms import get_all_passes

from pimdsl.universe import UNIVERSE

PASSES = get_all_passes() | UNIVERSE.all_passes


def cases():
    """The IR of each case, with the passes of its file's first command."""
    for path in sorted((Path(__file__).parents[2] / "filecheck_tests").rglob("*.mlir")):
        text = path.read_text()
        command = re.search(r"RUN: pimdsl-opt %s.* -p ('[^']*'|\S+)", text)
        if command and "refused" not in path.name:
            yield from ((part, shlex.split(command[1])[0]) for part in text.split("// -----"))
