"""Removes transposes. They move no data, but keep a layer apart from its activation."""

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.layout_rules import laid_out_operands
from pimdsl.dialects.pim.constants import ConstantOp, constant_array
from pimdsl.dialects.spatial import BiasAddPlanOp, TransposePlanOp
from pimdsl.dialects.spatial.layouts import order_of, with_order
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import inverse, permuted, shape_of, tensor_of
from pimdsl.ir.syntax import int_list
from pimdsl.transforms.spatial_layout_planning import in_layout


def merge_transposes(function: FuncOp) -> bool:
    """Moves transposes past pointwise ops, and merges those that meet. Every op still suits."""
    changed = False
    for op in list(function.body.walk()):
        if isinstance(op, TransposePlanOp):
            changed |= _merge(op)
        elif isinstance(op, PointwisePlanOp) and not isinstance(op, BiasAddPlanOp):
            changed |= _transpose_afterwards(op)
    return changed


def _merge(op: TransposePlanOp) -> bool:
    source, permutation = op.input, op.permutation.get_values()
    if isinstance(inner := source.owner, TransposePlanOp):
        source, permutation = inner.input, permuted(inner.permutation.get_values(), permutation)
    if list(permutation) == sorted(permutation):
        # The copy only keeps the type, and goes when the layouts are next written.
        Rewriter.replace_op(op, [], [in_layout(source, op.result.type, op)])
    elif source is not op.input:
        op.operands, op.properties["permutation"] = [source], int_list(permutation)
    else:
        return False
    return True


def _transpose_afterwards(op: PointwisePlanOp) -> bool:
    producers = {index: op.operands[index].owner for index in laid_out_operands(op)}
    transposes = {i: each for i, each in producers.items() if isinstance(each, TransposePlanOp)}
    permutations = {each.permutation.get_values() for each in transposes.values()}
    if len(transposes) != len(producers) or len(permutations) != 1:
        return False
    (permutation,) = permutations
    early, back = op.clone(), inverse(permutation)
    for index, value in enumerate(op.operands):
        if (values := constant_array(value)) is not None:
            constant = ConstantOp(
                values.transpose(back), tensor_of(permuted(values.shape, back), element_of(value))
            )
            Rewriter.insert_op(constant, InsertPoint.before(op))
            early.operands[index] = constant.result
        else:
            early.operands[index] = transposes[index].input
    shape, order = permuted(shape_of(op.result), back), permuted(permutation, order_of(op.result))
    result = Rewriter.replace_value_with_new_type(
        early.result, with_order(tensor_of(shape, element_of(early.result)), order)
    )
    late = TransposePlanOp(result, permutation)
    late.attributes, late.location = dict(op.attributes), op.location
    Rewriter.replace_value_with_new_type(late.result, op.result.type)
    Rewriter.replace_op(op, [early, late])
    return True
