"""The sizes of a function's product plans, from which a lower bound on its time follows.

Whatever is in doubt is left out, since a bound on part of the work still holds for all of it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp, WindowPlanOp
from pimdsl.ir.elements import bits_per_element
from pimdsl.ir.shapes import ceil_div, shape_of, size_of
from pimdsl.ir.windows import Slide
from pimdsl.target.chip import Chip
from pimdsl.target.product_sizes import ProductSize

_Product = spatial.Conv2DPlanOp | spatial.GemmPlanOp | spatial.MatMulPlanOp
_Renaming = spatial.MaterializeLayoutOp | spatial.TransposePlanOp | spatial.ReshapePlanOp
_ReadsAll = (
    PointwisePlanOp
    | _Product
    | _Renaming
    | spatial.ConcatPlanOp
    | spatial.PadPlanOp
    | spatial.ReducePlanOp
    | spatial.SoftmaxPlanOp
)


def product_sizes(block: Block, chip: Chip) -> list[ProductSize]:
    """In program order. Layers that read one tensor can share a call, so their reuse adds up."""
    sizes = {op: _size(op, chip) for op in block.ops if isinstance(op, _Product)}
    reuse = Counter[SSAValue]()
    for op, size in sizes.items():
        reuse[_origin(op.operands[0])] += size.reuse
    needed = set(_wholly_needed(block))
    return [
        replace(size, reuse=reuse[_origin(op.operands[0])])
        for op, size in sizes.items()
        if op in needed and size.macs and not is_constant(op.operands[0])
    ]


def _size(op: _Product, chip: Chip) -> ProductSize:
    source, other = op.operands[:2]
    outputs, weights = size_of(op.result), constant_array(other)
    if isinstance(op, spatial.Conv2DPlanOp):
        down, across = slides = _slides(op)
        per_tap = np.zeros(0) if weights is None else np.count_nonzero(weights, axis=0).sum(axis=0)
        per_image = _tap_uses(down) @ per_tap @ _tap_uses(across) if per_tap.size else 0
        macs, terms = shape_of(source)[0] * int(per_image), prod(shape_of(other)[1:])
        channels = shape_of(other)[0] // op.group.value.data
        reuse = channels * prod(map(_most_taps_on_a_pixel, slides))
    elif isinstance(op, spatial.GemmPlanOp):
        terms, reuse = shape_of(other)
        macs = outputs // reuse * (int(np.count_nonzero(weights)) if weights is not None else 0)
    else:
        # Either operand could be the one that is written into crossbars.
        terms = shape_of(source)[-1]
        macs = outputs * terms * (weights is None)
        reuse = outputs * terms // min(size_of(source), size_of(other))
    bits = bits_per_element(source, chip), bits_per_element(op.result, chip)
    return ProductSize(macs, outputs, terms, reuse, *bits)


def _slides(op: WindowPlanOp) -> list[Slide]:
    return op.window.slides(shape_of(op.operands[0])[2:])


def _pixels(slide: Slide) -> np.ndarray:
    """For each tap and position, the pixel that it meets; outside the image, that is padding."""
    taps, positions = np.arange(slide.kernel)[:, None], np.arange(slide.positions)
    return taps * slide.dilation + positions * slide.stride - slide.low


def _tap_uses(slide: Slide) -> np.ndarray:
    """At how many positions each tap meets the image."""
    pixels = _pixels(slide)
    return ((pixels >= 0) & (pixels < slide.size)).sum(axis=1)


def _most_taps_on_a_pixel(slide: Slide) -> int:
    return min(slide.kernel, ceil_div(slide.span, slide.stride))


def _origin(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, _Renaming):
        value = value.owner.operands[0]
    return value


def _wholly_needed(block: Block) -> Iterator[Operation]:
    """The plans of which the function's results depend on every element, so none can be skipped."""
    needed = set(block.last_op.operands if block.last_op else ())
    for op in reversed(block.ops):
        if isinstance(op, PlanOp) and op.result in needed:
            yield op
            needed.update(op.operands if _reads_all(op) else ())


def _reads_all(op: PlanOp) -> bool:
    if isinstance(op, WindowPlanOp):
        return all(np.isin(np.arange(each.size), _pixels(each)).all() for each in _slides(op))
    if isinstance(op, spatial.GatherPlanOp):
        return len(set(op.indices.get_values())) == shape_of(op.input)[op.axis.value.data]
    return isinstance(op, _ReadsAll)
