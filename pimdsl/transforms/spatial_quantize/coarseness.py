"""Notes on tables that lose small values, which the outputs' figures on samples may not show."""

import warnings
from collections.abc import Callable

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.errors import PimNote
from pimdsl.ir.diagnostics import layer_of
from pimdsl.transforms.spatial_quantize.forms import Grid, Reals
from pimdsl.transforms.spatial_quantize.quantizer import Quantizer

SMALL_VALUES = np.arange(-4.0, 5.0)
"""Where the usual curves bend, and what an integer input of any type is likely to hold."""

_MOST_ERROR = 0.1
"""Of a table on those values, relative to its largest result there."""


def _note(result: SSAValue, message: str) -> None:
    assert isinstance(op := result.owner, Operation)
    warnings.warn(f"layer {layer_of(op) or op.name!r}: {message}", PimNote, stacklevel=1)


def note_coarse_table(
    result: SSAValue, function: Callable[[Reals], Reals], points: Reals, index: Grid, entries: Grid
) -> None:
    """For a table that no samples have fitted, and so spans all that its input could be."""
    wanted = function(points)
    found = entries.real(entries.nearest(function(index.real(index.nearest(points)))))
    finite = np.isfinite(wanted)
    error, size = (np.abs(each[finite]).max(initial=0) for each in (found - wanted, wanted))
    if error > _MOST_ERROR * size > 0:
        cause = "its table spans all that its input could hold, and is too coarse for small values"
        _note(result, f"{cause}; give --calibration")


def note_logarithm_of_softmax(quantizer: Quantizer, shares: SSAValue, result: SSAValue) -> None:
    if not isinstance(shares.owner, spat.SoftmaxPlanOp):
        return
    bits = quantizer.wide_bits - 1
    if quantizer.samples is None or quantizer.samples[shares].min() < 2.0**-bits:
        cause = f"the logarithm of a softmax is wrong for shares below 2^-{bits}"
        _note(result, f"{cause}; use LogSoftmax in the model")
