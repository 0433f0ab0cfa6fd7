"""The back end on what the pipeline itself gives it."""

import numpy as np
import pytest

import pimdsl
from pimdsl.builders import FunctionBuilder
from pimdsl.dialects import pim, spatial
from pimdsl.target.isa import Opcode
from pimdsl.universe import UNIVERSE
from tests.backend.harness import CONTEXT, UPSTREAM, assert_outputs, compiled_with, named, sample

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


def columns_on_cores():
    """Each of four lanes makes a column of the result."""
    function = FunctionBuilder({"input0": (4, 3)})
    lane = function.lanes(4)
    row = lane.read(function.inputs["input0"], [lane.at[0], 0], [1, 3])
    lane.write(lane(spatial.TanhOp(row)), [3, 4], [0, lane.at[0]], [3, 1])
    return pimdsl.lower(function.finish({"y": lane.finish()[0]}), "channels", cores=4)


def test_a_spread_result_is_a_blueprint_that_its_own_pass_lowers():
    module, x = columns_on_cores(), sample((4, 3))
    (blueprint,) = (op for op in module.walk() if isinstance(op, spatial.BlueprintOp))
    assert len(blueprint.fragments.source) == 12
    UNIVERSE.all_passes["lower-spatial-blueprints"]()().apply(CONTEXT, module)
    assert not any(isinstance(op, spatial.BlueprintOp) for op in module.walk())
    (store,) = (op for op in module.walk() if isinstance(op, pim.MemcpCoreToHostOp))
    assert store.parent_op().name == "scf.for"
    assert_outputs(pimdsl.compile(module).run(named([x])), [np.tanh(x).T])


def test_a_pipeline_without_that_pass_gives_the_same_program():
    module = columns_on_cores()
    UNIVERSE.all_passes["convert-spatial-to-pim"]()().apply(CONTEXT, module)
    programs = pimdsl.compile(module), pimdsl.compile(columns_on_cores())
    without, whole = ([core.code.tobytes() for core in each.image.cores] for each in programs)
    assert without == whole
