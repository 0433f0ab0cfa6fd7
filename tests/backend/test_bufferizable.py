"""An op from elsewhere takes part in bufferization by saying what it does with its operands."""

import pytest
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def

import pimdsl
from pimdsl.dialects import pim
from pimdsl.dialects.pim import Bufferizable, Usage
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.bufferize_pim import BufferizePimPass

T = "tensor<8xf32>"


@irdl_op_definition
class SortPairsOp(IRDLOperation, Bufferizable):
    """Leaves the lesser of each pair in its first operand, and the greater in its second."""

    name = "acme.sort_pairs"

    inputs = var_operand_def()
    outputs = var_result_def()

    def usage(self, operand):
        return Usage(writes=True, alias=operand, contiguous=True)


def bufferized(operands, results, sent):
    context, types = new_context(), ", ".join([T] * results)
    context.load_dialect(Dialect("acme", [SortPairsOp]))
    sends = "\n".join(f"pim.send {value} to %c1 : {T}" for value in sent)
    text = f"""func.func @main() {{
      pim.core 0 {{
        %c1 = arith.constant 1 : index
        %e = tensor.empty() : {T}
        %a = pim.receive into %e [%c1] : {T}
        %b = pim.receive into %e [%c1] : {T}
        %r:{results} = "acme.sort_pairs"({operands}) : ({T}, {T}) -> ({types})
        {sends}
        pim.halt
      }}
      func.return
    }}"""
    module = parse_ir(text, context=context)
    BufferizePimPass().apply(context, module)
    return lambda kind: [op for op in module.walk() if isinstance(op, kind)]


@pytest.mark.parametrize(
    ("operands", "also_sent", "copies"),
    [("%a, %b", [], 0), ("%a, %b", ["%b"], 1), ("%a, %a", [], 1), ("%a, %b", ["%a", "%b"], 2)],
)
def test_it_works_in_place_unless_an_operand_is_still_needed(operands, also_sent, copies):
    ops = bufferized(operands, 2, ["%r#0", "%r#1", *also_sent])
    (sort,), sent = ops(SortPairsOp), [op.data for op in ops(pim.SendOp)]
    assert not sort.results and list(sort.operands) == sent[:2]
    assert len(set(sent)) == len(sent)
    assert len(ops(pim.MemcpOp)) == copies


def test_a_result_without_a_place_is_refused():
    with pytest.raises(pimdsl.PimError, match="must be the alias of an operand that it writes"):
        bufferized("%a, %b", 3, ["%r#2"])
