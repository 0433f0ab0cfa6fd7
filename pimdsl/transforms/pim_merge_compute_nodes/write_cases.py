"""The IR of the steps in `writes.py`, and of the products that use what they wrote."""

from xdsl.dialects import tensor
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Expression, Linear
from pimdsl.dialects import spatial
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_merge_compute_nodes.banks import Bank, stack_and_index
from pimdsl.transforms.pim_merge_compute_nodes.writes import Writes, write_and_is_free


def _groups_and_matrices(writes: Writes, steps: Ints) -> tuple[Ints, Ints]:
    own, _ = write_and_is_free(steps)
    return writes.array_groups(writes.first_task[own], writes.matrix[own]), writes.matrix[own]


def emit_write(
    emit: Emitter, writes: Writes, steps: Ints, row: Linear, bank: Bank, host: SSAValue, chip: Chip
) -> None:
    """Defines an array group, and fills it from the bank in `host`, a few rows at a time."""
    groups, matrices = _groups_and_matrices(writes, steps)
    group, index = emit.lookup(row, groups, matrices - bank.first)
    emit.insert(spatial.DefineGroupOp(*map(emit.index, (group, bank.rows, bank.columns))))
    weights = emit.flatten(host)

    def write_rows(emit: Emitter, first: Expression, count: int) -> None:
        data = emit.slice(weights, (index * bank.rows + first) * bank.columns, count * bank.columns)
        emit.insert(spatial.WriteRowsOp(data, *map(emit.index, (group, first, count))))

    loads, rest = divmod(bank.rows, rows := bank.rows_in_load(chip))
    emit.loop_carrying(loads, [], lambda emit, load: write_rows(emit, load * rows, rows))
    if rest:
        write_rows(emit, loads * rows, rest)


def emit_free(emit: Emitter, writes: Writes, steps: Ints, row: Linear) -> None:
    (group,) = emit.lookup(row, _groups_and_matrices(writes, steps)[0])
    emit.insert(spatial.DefineGroupOp(*map(emit.index, (group, 0, 0))))


def use_written_groups(case: Emitter, writes: Writes, tasks: Ints, row: Linear) -> None:
    """Makes each `vmm` in the case for these tasks one on the array group that holds its matrix."""
    block, banks = case.point.block, writes.phases.banks
    (first_group,) = Emitter(InsertPoint.at_start(block)).lookup(row, writes.array_groups(tasks, 0))
    for op in [each for each in block.walk() if isinstance(each, spatial.VmmOp)]:
        emit, view = Emitter(InsertPoint.before(op)), op.matrix.owner
        stack, index = stack_and_index(op.matrix)
        group = emit.index(first_group + banks.of_constant[stack].first + Linear.of(index))
        product = spatial.GroupVmmOp(op.vector, group, op.result.type, relu=op.relu is not None)
        product.attributes.update(op.attributes)
        Rewriter.replace_op(op, product)
        if isinstance(view, tensor.ExtractSliceOp) and not view.result.uses:
            Rewriter.erase_op(view)
