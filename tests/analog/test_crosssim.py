"""CrossSim's results for one matrix, through the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.analog.programs import matmul_integer

SHARED = Path(__file__).parents[3] / "shared" / "analog"
CASES = json.loads((SHARED / "crosssim.json").read_text()) if SHARED.exists() else []

pytestmark = pytest.mark.skipif(not CASES, reason="needs CrossSim's results in ../shared/analog")


@pytest.fixture(scope="module")
def arrays():
    return dict(np.load(SHARED / "crosssim.npz"))


@pytest.fixture(scope="module")
def folder(arrays, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crosssim")
    matmul_integer(arrays["weights"], len(arrays["inputs"]), cores=2).save(folder / "net")
    np.save(folder / "x.npy", arrays["inputs"])
    return folder


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(list(case["settings"].values())))
def test_a_case(case, arrays, folder, pimdsl_cli):
    settings = {"adc_range": "ideal"} | case["settings"]
    flags = [f"--set={key}={value}" for key, value in settings.items()]

    def outputs(seed):
        files = folder / "net", "--input", folder / "x.npy", "-o", folder / "y.npz"
        outcome = pimdsl_cli("run", *files, "--analog", "--seed", seed, *flags)
        assert (outcome.status, outcome.err) == (0, "")
        return np.load(folder / "y.npz")["y"].astype(float)

    if "outputs" in case:
        expected = arrays[case["outputs"]]
        assert np.abs(outputs(0)[: len(expected)] - expected).max() <= 1
    else:
        exact = arrays["inputs"].astype(int) @ arrays["weights"].astype(int)
        errors = [outputs(seed) - exact for seed in range(8)]
        assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(case["rms_error"], rel=0.05)
