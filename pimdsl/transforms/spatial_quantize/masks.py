"""A mask that is added to the input of a softmax, and is known only at run time.

`scores + (1 - mask) * -3.4e38` has no integer form, as one step of the mask is worth more than 64
bits of the scores. But the softmax cannot tell that step from any other that is steep enough.
"""

from math import log

import numpy as np

from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import size_of
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer

_SIGNS = Grid(1.0, 0, -1, 1)


def addends(quantizer: Quantizer, op: PointwisePlanOp) -> list[Quantized]:
    """The forms of both inputs of a sum, where a mask has the least step that does its job."""
    forms = list(map(quantizer.unclamped, op.inputs))
    if not quantizer.flow.only_feeds_softmax(op.result):
        return forms
    # However many terms lie this far below the greatest, they add nothing to the softmax's sum.
    depth = quantizer.wide_bits * log(2) + log(size_of(op.result))
    for place, mask in enumerate(forms):
        low, high = quantizer.build.real_range(forms[1 - place])
        if np.abs(mask.scale).min() > (step := high - low + depth):
            in_steps = mask.affine(1 / np.abs(mask.scale))
            forms[place] = quantizer.build.requantized(in_steps, _SIGNS, STATED.steps).affine(step)
    return forms
