"""The FileCheck tests, as a corpus of small IR for each pass."""

import re
import shlex
from pathlib import Path

from xdsl.transforms import get_all_passes

from pimdsl.universe import UNIVERSE

PASSES = get_all_passes() | UNIVERSE.all_passes


def cases():
    """The IR of each case, with the passes of each command of its file."""
    for path in sorted((Path(__file__).parents[2] / "filecheck_tests").rglob("*.mlir")):
        text = path.read_text()
        commands = re.findall(r"RUN: pimdsl-opt %s.* -p ('[^']*'|\S+)", text)
        for passes in dict.fromkeys(commands if "refused" not in path.name else ()):
            yield from ((part, shlex.split(passes)[0]) for part in text.split("// -----"))
