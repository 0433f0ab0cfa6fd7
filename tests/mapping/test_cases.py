"""How the steps of a core are sorted into the cases of its switches."""

import numpy as np
from xdsl.dialects import scf

import pimdsl
from pimdsl.transforms.pim_merge_compute_nodes.cases import switches
from tests.frontend.models import model_of, node
from tests.inspecting import ops_of
from tests.mapping.layers import compile_right


def test_steps_that_open_no_case_join_the_one_before():
    which, opens = np.array([1, 3, 0, 1, 2]), np.array([True, True, False, True, True])
    assert list(switches(which, opens)) == [[[1], [2], [3, 0]]]


def test_a_core_that_gathers_many_inputs_needs_few_cases():
    inputs = {f"x{i}": [1, 8] for i in range(24)}
    model = model_of([node("Sum", list(inputs), ["y"])], inputs, {})
    module = pimdsl.lower(model, "scheduled", cores=1)
    assert sum(len(op.case_regions) for op in ops_of(module, scf.IndexSwitchOp)) < 8
    compile_right(model, cores=1)
