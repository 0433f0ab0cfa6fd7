"""The tables of `pim.lookup`, which are narrow where they are long."""

import numpy as np
import pytest
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.parser import Parser

from pimdsl.dialects.pim.constants import LookupOp, table_of
from pimdsl.ir_files.context import new_context
from pimdsl.transforms.convert_spatial_to_linalg.upstream import table_row
from tests.inspecting import ops_of

CASES = [(50, 2**15 - 1, 32), (51, 2**15 - 1, 16), (51, 1 - 2**15, 16), (51, 2**15, 32)]


@pytest.mark.parametrize(("rows", "extreme", "bits"), CASES)
def test_a_table_keeps_its_values_as_text_and_in_upstream_ops(rows, extreme, bits):
    table, module = np.arange(2 * rows).reshape(rows, 2), ModuleOp([])
    table[-1, -1] = extreme
    with ImplicitBuilder(module.body):
        row = arith.ConstantOp.from_int_and_width(1, IndexType()).result
        LookupOp(row, table)
        table_row(table, row)
    read = Parser(new_context(), str(module)).parse_module()
    read.verify()
    (lookup,) = ops_of(read, LookupOp)
    assert np.array_equal(table_of(lookup.table), table)
    assert {op.result.type.bitwidth for op in ops_of(read, tensor.ExtractOp)} == {bits}
