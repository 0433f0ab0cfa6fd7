"""The timing model agrees with pimsim-nn, on the programs in the folder `pimsim`."""

import json
import tarfile
from pathlib import Path

import pytest

from pimdsl.simulator.timing import time_program

FOLDER = Path(__file__).parent / "pimsim"
FIGURES = json.loads((FOLDER / "figures.json").read_text())


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pimsim")
    with tarfile.open(FOLDER / "programs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", FIGURES)
def test_agrees_with_pimsim(name, programs):
    timing, expected = time_program(programs / name), FIGURES[name]
    assert timing.latency_ns == pytest.approx(expected["latency_ns"], rel=0.01)
    assert timing.energy_pj == pytest.approx(expected["energy_pj"], rel=0.01)
    if "rounds" in expected:
        rounds = 1 + (expected["rounds_by_ns"] - timing.latency_ns) // timing.period_ns
        assert rounds == pytest.approx(expected["rounds"], abs=1)
