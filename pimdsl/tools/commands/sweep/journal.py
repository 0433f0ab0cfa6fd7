"""The finished points of a sweep, a line of JSON each, so that it can resume."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pimdsl.files import read_file
from pimdsl.tools.commands.sweep.points import Outcome


class Journal:
    """Lines are only ever added. Those of other sweeps stay, and their keys never match."""

    def __init__(self, path: Path):
        self.path = path
        self.outcomes: dict[str, Outcome] = {}
        contents = read_file(path) if path.exists() else b""
        self._ends_midline = contents[-1:] not in (b"", b"\n")
        for line in contents.splitlines():
            with suppress(ValueError, TypeError):  # a kill can tear the last line
                key, outcome = json.loads(line)
                self.outcomes[key] = Outcome(**outcome)

    def add(self, key: str, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        if outcome.crashed:
            return  # the next run tries again
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write("\n" * self._ends_midline + json.dumps([key, asdict(outcome)]) + "\n")
            file.flush()
            os.fsync(file.fileno())
        self._ends_midline = False
