"""Small networks with awkward names in them, their programs with all reports, and their pages."""

import numpy as np
import pytest

from pimdsl.tools import cli
from tests.reports.network import write_attending_network, write_network, write_page


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("network") / "small.onnx")


@pytest.fixture(scope="session")
def compiled(network, tmp_path_factory):
    directory = tmp_path_factory.mktemp("compiled") / "small"
    flags = ["--cores", "6", "--crossbar-size", "16", "--reports", "all", "-o", str(directory)]
    assert cli.main(["compile", str(network), *flags]) == 0
    return directory


@pytest.fixture(scope="session")
def page(compiled, tmp_path_factory):
    return write_page(compiled, tmp_path_factory.mktemp("page") / "small.html")


@pytest.fixture(scope="session")
def attending(tmp_path_factory):
    return write_attending_network(tmp_path_factory.mktemp("network") / "attending.onnx")


@pytest.fixture(scope="session")
def large_page(attending, tmp_path_factory):
    """Of a program with long names, on a chip of 144 cores."""
    directory = tmp_path_factory.mktemp("large") / "attending"
    assert cli.main(["compile", str(attending), "--crossbar-size", "16", "-o", str(directory)]) == 0
    return write_page(directory, directory.with_suffix(".html"))


@pytest.fixture(scope="session")
def samples(network):
    path = network.with_name("samples.npz")
    np.savez(path, image=np.random.default_rng(0).uniform(-1, 1, (16, 4, 6, 6)))
    return path


@pytest.fixture(scope="session")
def integer_compiled(network, samples, tmp_path_factory):
    directory = tmp_path_factory.mktemp("integer") / "small"
    flags = ["--cores=6", "--crossbar-size=16", "--values=integer", f"--calibration={samples}"]
    assert cli.main(["compile", str(network), *flags, "--reports=all", "-o", str(directory)]) == 0
    return directory
