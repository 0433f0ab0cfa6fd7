"""A small network with an awkward name in it, and its program with all reports."""

import pytest

from pimdsl.tools import cli
from tests.reports.network import write_network


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("network") / "small.onnx")


@pytest.fixture(scope="session")
def compiled(network, tmp_path_factory):
    directory = tmp_path_factory.mktemp("compiled") / "small"
    flags = ["--cores", "6", "--crossbar-size", "16", "--reports", "all", "-o", str(directory)]
    assert cli.main(["compile", str(network), *flags]) == 0
    return directory
