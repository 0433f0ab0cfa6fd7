"""The tutorial's commands run, and its excerpts are what they write."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.tools.test_examples import ROOT


def assert_is_excerpt(excerpt, text):
    position = 0
    for piece in filter(None, map(str.strip, re.split(r"\n|\.\.\.", excerpt))):
        position = text.find(piece, position)
        assert position >= 0, f"the tutorial shows {piece!r}, which is not in\n{text}"


def test_the_tutorial_is_true(pimdsl_cli, tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    latest = Path(
        shutil.copy(ROOT / "examples" / "small_conv.mlir", tmp_path / "examples")
    ).read_text()
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text())
    for language, block in blocks:
        if language != "sh":
            assert_is_excerpt(block, latest)
        for line in block.splitlines() * (language == "sh"):
            if line.startswith("sed "):
                subprocess.run(line, shell=True, check=True)
                continue
            words = shlex.split(line)[1:]
            outcome = pimdsl_cli(*words)
            assert outcome.status == 0, f"{line}\n{outcome.err}"
            latest = Path(words[-1]).read_text() if "--emit" in words else outcome.out
    assert latest.splitlines()[-1].startswith("ok")
