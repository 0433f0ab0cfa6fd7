"""The commands in docs/reports.md and docs/sweep.md."""

import shlex
import shutil

import pytest

from tests.tools.test_examples import blocks


@pytest.mark.parametrize("page", ["reports.md", pytest.param("sweep.md", marks=pytest.mark.slow)])
def test_the_commands_run(page, network, pimdsl_cli, tmp_path, monkeypatch):
    shutil.copy(network, tmp_path / "net.onnx")
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        outcome = pimdsl_cli(*shlex.split(line)[1:])
        assert outcome.status == 0, f"{line}\n{outcome.err}"
    assert {"net.html", "sweep.svg"} & {path.name for path in tmp_path.iterdir()}
