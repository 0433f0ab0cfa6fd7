"""Fixtures and settings for all tests."""

import gc
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from pimdsl.tools import cli, opt

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Thousands of collected tests stay for good, so the garbage collector need not visit them."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def shared(pytestconfig) -> Path:
    """Other people's models, chips and programs, which are no part of this repository."""
    folder = pytestconfig.rootpath.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder ../shared beside the checkout")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def _in_process(main, capsys):
    def call(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        outcome = Outcome(status, *capsys.readouterr())
        assert "internal error" not in outcome.err
        return outcome

    return call


@pytest.fixture
def pimdsl_cli(capsys):
    """Runs `pimdsl` with the given arguments."""
    return _in_process(cli.main, capsys)


@pytest.fixture
def pimdsl_opt(capsys):
    """Runs `pimdsl-opt` with the given arguments."""
    return _in_process(opt.main, capsys)
