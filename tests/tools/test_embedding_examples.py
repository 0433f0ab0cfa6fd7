"""The examples of embedding and of collectives. Each compares its values with a reference."""

import runpy

import pytest


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("linalg_cnn", "as the linalg ops do"),
        ("foreign_op", "main_kernel1 takes"),
        ("sharded_stencil", "on 6 cores> matches numpy"),
        ("sharded_matmul", "on 3 cores> matches numpy"),
    ],
)
def test_the_example_runs(name, printed, pytestconfig, capsys):
    runpy.run_path(str(pytestconfig.rootpath / "examples" / f"{name}.py"))
    assert printed in capsys.readouterr().out
