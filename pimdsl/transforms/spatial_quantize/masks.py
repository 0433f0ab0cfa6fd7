"""A mask that is added to the input of a softmax, and is known only at run time.

`scores + (1 - mask) * -3.4e38` has no integer form, as one step of the mask is worth more than 64
bits of the scores. But the softmax cannot tell that step from any other that is steep enough.
"""

import warnings
from math import log

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.errors import PimNote
from pimdsl.ir.shapes import size_of
from pimdsl.transforms.spatial_quantize.forms import Quantized
from pimdsl.transforms.spatial_quantize.logic import SIGNS
from pimdsl.transforms.spatial_quantize.mask_constants import (
    ABSORBING,
    DEPTH,
    LEAST_MASK,
    is_one_depth,
)
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer


def _depth(quantizer: Quantizer, op: PointwisePlanOp) -> float:
    """However many terms lie this far below the greatest, they add nothing to the softmax's sum."""
    return quantizer.wide_bits * log(2) + log(size_of(op.result))


def addends(quantizer: Quantizer, op: PointwisePlanOp) -> list[Quantized]:
    """The forms of both inputs of a sum, where a mask has the least step that does its job."""
    forms = list(map(quantizer.unclamped, op.inputs))
    if not quantizer.flow.only_feeds_softmax(op.result):
        return forms
    depth = _depth(quantizer, op)
    for place, mask in enumerate(forms):
        low, high = quantizer.build.real_range(forms[1 - place])
        if np.abs(mask.scale).min() > (step := high - low + depth):
            in_steps = mask.affine(1 / np.abs(mask.scale))
            if _signs_suffice(quantizer, op.inputs[place], in_steps):
                signs = quantizer.build.requantized(in_steps, SIGNS, STATED.steps)
                forms[place] = signs.affine(step)
    return forms


def _signs_suffice(quantizer: Quantizer, value: SSAValue, in_steps: Quantized) -> bool:
    """Whether a steep addend is a mask. Of `100 * counts` the softmax picks the greatest count."""
    if np.abs(quantizer.build.real_range(in_steps)).max() < 1.5:
        return True
    if quantizer.samples is None:
        return np.abs(quantizer.build.real_range(quantizer.form(value))).max() > ABSORBING
    return is_one_depth(quantizer.samples[value])


def note_large_scores(quantizer: Quantizer, op: PointwisePlanOp) -> None:
    """Without samples, only their bounds can tell that the scores stay clear of the mask."""
    if quantizer.samples is not None or op.result not in quantizer.masked:
        return
    for scores in (x for x in op.inputs if x not in quantizer.masked and not is_constant(x)):
        if np.abs(quantizer.build.real_range(quantizer.form(scores))).max() > DEPTH / 2:
            note = (
                f"a mask is taken as {-DEPTH:,.0f}, which hides only scores within "
                f"±{DEPTH / 2:,.0f}; --calibration checks that"
            )
            warnings.warn(note, PimNote, stacklevel=1)


def absorbed(quantizer: Quantizer, op: PointwisePlanOp, total: Quantized) -> Quantized:
    """In float32 a score plus -3.4e38 is just that, so a row that is masked whole is uniform."""
    flow, build = quantizer.flow, quantizer.build
    if op.result not in quantizer.masked or not flow.only_feeds_softmax(op.result):
        return total
    mask, scores = sorted(build.real_range(quantizer.unclamped(x))[0] for x in op.inputs)
    is_last = not isinstance(flow.users[op.result][0], PointwisePlanOp)
    if not is_last or mask > -(DEPTH + LEAST_MASK) / 2:
        return total
    if quantizer.samples is not None:  # Later biases are corrected against these.
        quantizer.samples[op.result] = np.maximum(quantizer.samples[op.result], -DEPTH / 2)
    has_least_step = build.real_range(total)[0] > -DEPTH / 2
    floor = scores - _depth(quantizer, op) if has_least_step else -DEPTH / 2
    if not total.is_uniform:
        return total.clamped(floor)
    steps = np.ceil((floor - total.offset) / total.scale) + 1  # for the rounding of the mask's step
    return total.with_stored(build.binary(Function.MAX, total.stored, steps))
