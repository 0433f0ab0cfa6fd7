"""Telling a module's stage from its ops."""

import pytest

from pimdsl.analysis.stages import Stage, require_stage, stage_of
from pimdsl.dialects.pim.module import entry_function
from pimdsl.errors import PimError
from pimdsl.ir_files.reading import parse_ir

T = "tensor<8xf32>"
ONNX = f'%a = "onnx.Relu"(%x) : ({T}) -> {T}'
PLAN = f'%b = "spat.relu_plan"(%x) : ({T}) -> {T}'
LOOSE = f"%c = spat.relu %x : {T}"
VIEW = f"%d = tensor.extract_slice %x[0] [4] [1] : {T} to tensor<4xf32>"
BODY = f"(%v = %x : {T}) -> {T} {{ %y = spat.relu %v : {T}  spat.yield %y : {T} }}"
GRAPH = f"%e = spat.graph_compute {BODY}"
SCHEDULED = f"%f = spat.scheduled_compute cores [0] {BODY}"
CORE = "pim.core 0 { pim.halt }"


def module_of(*ops):
    return parse_ir(f"func.func @main(%x: {T}) {{\n" + "\n".join(ops) + "\nfunc.return }", "x")


@pytest.mark.parametrize(
    ("ops", "stage"),
    [
        ([], "onnx"),
        ([GRAPH, PLAN, ONNX], "onnx"),
        ([GRAPH, PLAN], "plans"),
        ([GRAPH, LOOSE], "plans"),
        ([VIEW], "graph"),
        ([VIEW, GRAPH], "graph"),
        ([VIEW, SCHEDULED], "scheduled"),
        ([VIEW, CORE], "pim"),
        ([CORE], "bufferized"),
    ],
)
def test_the_stage_is_the_earliest_with_work_to_do(ops, stage):
    module = module_of(*ops)
    assert stage_of(module) == stage
    require_stage(entry_function(module), Stage(stage))


@pytest.mark.parametrize(
    ("ops", "stage", "message"),
    [
        ([GRAPH, PLAN], "graph", "x:3:1: spat.relu_plan: may not be in the graph stage"),
        ([LOOSE], "graph", "spat.relu: may not be in the graph stage, only up to plans"),
        ([GRAPH, SCHEDULED], "graph", "scheduled_compute: may not .* only from scheduled on"),
        ([f"%g = math.exp %x : {T}"], "plans", "cannot compile math.exp"),
        ([f"%g = arith.addf %x, %x : {T}"], "plans", "cannot compile arith.addf"),
    ],
)
def test_the_op_that_may_not_be_there_is_named(ops, stage, message):
    with pytest.raises(PimError, match=message):
        require_stage(entry_function(module_of(*ops)), Stage(stage))
