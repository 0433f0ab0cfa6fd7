import numpy as np
import onnx
import pytest

import pimdsl
from tests.evaluation.classifier import DATA, classifier


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The classifier as net.onnx, its data as test.npz, and its programs `ideal` and `net`."""
    folder = tmp_path_factory.mktemp("classifier")
    onnx.save(classifier(), folder / "net.onnx")
    np.savez(folder / "test.npz", **DATA)
    pimdsl.compile(classifier(), cores=2).save(folder / "ideal")
    pimdsl.compile(classifier(), cores=2, values="integer", calibration=DATA).save(folder / "net")
    return folder


@pytest.fixture
def command(files, pimdsl_cli, tmp_path, monkeypatch):
    """Runs a line of `pimdsl` in a folder that has those files."""
    for path in files.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    return lambda line: pimdsl_cli(*line.split())
