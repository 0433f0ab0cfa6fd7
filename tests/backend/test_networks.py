"""The back end on what the pipeline itself gives it."""

import numpy as np
import pytest

import pimdsl
from pimdsl.target.isa import Opcode
from tests.backend.harness import UPSTREAM, assert_outputs, compiled_with, named, sample

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")


def count(program, opcode):
    return sum(np.count_nonzero(core.code["opcode"] == opcode) for core in program.image.cores)


def test_upstream_passes_change_no_value_and_add_no_copy(pytestconfig):
    """`cse` makes all equal empty tensors one, pools included."""
    path, inputs = pytestconfig.rootpath / "examples/linalg_cnn.mlir", named([sample((1, 1, 6, 6))])
    plain = pimdsl.compile(path, cores=4)
    for stage in ("plans", "scheduled"):
        cleaned = compiled_with(pimdsl.lower(path, stage, cores=4), UPSTREAM)
        assert_outputs(cleaned.run(inputs), plain.run(inputs).values())
    assert count(cleaned, Opcode.LMV) <= count(plain, Opcode.LMV)
