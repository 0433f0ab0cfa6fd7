"""What a preparation leaves in its buffers, and how long a core would take for it."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.access_rules import is_local
from pimdsl.analysis.accesses import Accesses, Range, is_copy, stride_of
from pimdsl.analysis.program_order import program_order
from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import Values, constant_array
from pimdsl.ir.elements import bits_per_element, is_integer
from pimdsl.ir.shapes import size_of
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_fold_host_constants.preparations import Preparation


def _instructions(preparation: Preparation) -> dict[Operation, Accesses]:
    return {op: own for step in preparation.steps for op, own in step.instructions.items()}


def costs_for(costs: Costs, *buffers: SSAValue) -> Costs:
    """For the elements of what an instruction reads and, if those differ, of what it writes."""
    return costs.at(*(bits_per_element(buffer, costs.chip) for buffer in buffers))


def time_of(preparation: Preparation, chip_costs: Costs) -> float:
    total = 0.0
    for op, (reads, written) in _instructions(preparation).items():
        assert written is not None
        lengths = written.length
        costs = costs_for(chip_costs, (reads or [written])[0].buffer, written.buffer)
        if is_copy(op):
            times = costs.copy(lengths) if is_local(reads[0]) else costs.load(lengths)
        elif isinstance(op, pim.ZeroOp | pim.FillOp):
            times = costs.fill(lengths)
        else:
            worked_on = lengths if isinstance(op, pim.VMvOp) else reads[0].length
            times = costs.vector(worked_on, len(reads))
        total += times[lengths > 0].sum()
    return total


def contents_after(preparation: Preparation) -> dict[SSAValue, Values] | None:
    """Each buffer as a vector, with zeros where nothing has been written; None on an overflow."""
    # Most programs have nothing to fold, and need not wait for this import.
    from pimdsl.interpreters import PimFunctions
    from pimdsl.interpreters.engine import NumpyInterpreter
    from pimdsl.interpreters.integers import UNDEFINED
    from pimdsl.interpreters.kernels import dtype_of

    interpreter = NumpyInterpreter(ModuleOp([]))
    interpreter.register_implementations(PimFunctions())
    instructions, contents = _instructions(preparation), dict[SSAValue, Values]()

    def elements(each: Range, row: int) -> Values:
        if each.buffer not in contents:
            values = constant_array(each.buffer)
            values = np.zeros(size_of(each.buffer)) if values is None else values.reshape(-1)
            contents[each.buffer] = values.astype(dtype_of(each.buffer.type), copy=False)
        return contents[each.buffer][each.start[row] :][: each.length[row]]

    for op, row in _executions(preparation):
        reads, written = instructions[op]
        assert written is not None
        inputs, dest = [elements(each, row) for each in reads], elements(written, row)
        if is_copy(op) or isinstance(op, pim.VMvOp):
            dest[:] = inputs[0][:: stride_of(op) or 1]
        elif dest.size:
            with np.errstate(all="ignore"):
                interpreter.run_op(op, (*inputs, dest))
    integers = (values for buffer, values in contents.items() if is_integer(buffer))
    return None if any((values == UNDEFINED).any() for values in integers) else contents


def _executions(preparation: Preparation) -> list[tuple[Operation, int]]:
    """Each instruction with the number of its execution, in the order in which they run."""
    steps = [step.op for step in preparation.steps]
    _, placed = program_order(preparation.frame, _instructions(preparation).__contains__, steps)
    rows = {at: (op, row) for op, _, places in placed for row, at in enumerate(places.tolist())}
    return [rows[at] for at in range(len(rows))]
