"""Rows of a table by run-time indices, at every stage."""

import numpy as np
from xdsl.ir import Operation

from pimdsl.interpreters.integers import UNDEFINED
from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError


def picked_rows(op: Operation, table: Array, indices: Array, least: int = 0) -> Array:
    """An undefined index gives an undefined row. Any other must be from `least` to the last row."""
    is_real = indices.dtype.kind == "f"
    is_undefined = np.isnan(indices) if is_real else indices == UNDEFINED
    known = np.where(is_undefined, 0, indices)
    for bad in known[(known < least) | (known >= len(table)) | (known != np.floor(known))][:1]:
        raise IRError(op, f"the index {bad:.10g} is outside its table of {len(table)} rows")
    rows = table[known.astype(np.intp)]
    if is_real:
        rows[is_undefined] = np.nan
        return rows
    return np.where(is_undefined[:, None], UNDEFINED, rows.astype(np.int64))
