"""Reductions, running sums and norms, out of the sum, the mean and the maximum."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from operator import add, mul

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axes_in, axis_in
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers import windows
from pimdsl.frontend.readers.terms import Term, formula
from pimdsl.ir.shapes import require

_FLOAT32 = np.finfo(np.float32)

Reduction = Callable[[Term, Sequence[int]], Term]
"""Leaves the axes with a size of 1."""


def product(x: Term, axes: Sequence[int]) -> Term:
    """Multiplies the two halves of an axis until one element is left."""
    for axis in axes:
        while (size := x.shape[axis]) > 1:
            half, even = (size + 1) // 2, x.pad(axis, 0, 1, fill=1) if size % 2 else x
            x = even.part(axis, 0, half) * even.part(axis, half, 2 * half)
    return x


def least(x: Term, axes: Sequence[int]) -> Term:
    return -(-x).greatest(axes)


def _log_sum_exp(x: Term, axes: Sequence[int]) -> Term:
    """The peak is taken off so that no power overflows. An infinite one would leave NaN."""
    peak = x.greatest(axes).clip(float(_FLOAT32.min), float(_FLOAT32.max))
    return (x - peak).exp().sum(axes).log() + peak


def _reduce(reduction: Reduction, node: Node) -> SSAValue:
    shape, axes = node.shape(0), node.ints("axes", 1)
    if not axes and not node.attributes.get("noop_with_empty_axes"):
        axes = range(len(shape))
    axes = axes_in(axes or (), len(shape))
    require(prod(shape), "empty tensors are not supported")
    result = reduction(Term.input(node), axes)
    if node.attributes.get("keepdims", 1):
        return result.value
    return result.reshape(*(size for axis, size in enumerate(shape) if axis not in axes)).value


def _running(combine: Callable[[Term, Term], Term], neutral: float, node: Node) -> SSAValue:
    """Hillis and Steele's scan: each element takes in the one 1 before it, then 2, 4 and so on."""
    x, axes = Term.input(node), node.ints("axis", 1) or []
    require(len(axes) == 1, "axis must be one number")
    axis = axis_in(axes[0], len(x.shape))
    size = x.shape[axis]

    def moved(x: Term, distance: int) -> Term:
        if node.attributes.get("reverse"):
            return x.pad(axis, 0, distance, neutral).part(axis, distance, distance + size)
        return x.pad(axis, distance, 0, neutral).part(axis, 0, size)

    if node.attributes.get("exclusive"):
        x = moved(x, 1)
    for step in range((size - 1).bit_length()):
        x = combine(x, moved(x, 1 << step))
    return x.value


def _lp_normalization(x: Term, axis: int, p: int) -> Term:
    """A vector of zeros stays so."""
    total = (abs(x) if p == 1 else x * x).sum([axis])
    return x * total.max(float(_FLOAT32.tiny)) ** (-1 / p)


def _powers(node: Node) -> tuple[Term, float]:
    """What an Lp pool sums, and the exponent for the sums."""
    x, p = Term.input(node), node.attributes.get("p", 2)
    require(0 < p <= 1024, "p must be from 1 to 1024")
    return (abs(x) if p % 2 else x) ** p, 1 / p


def _global_lp_pool(node: Node) -> SSAValue:
    powers, root = _powers(node)
    require(len(powers.shape) >= 2, "the input needs a batch and a channel axis")
    return (powers.sum(range(2, len(powers.shape))) ** root).value


def _lp_pool(node: Node) -> SSAValue:
    powers, root = _powers(node)
    averaging = node.on_floats(powers.value)
    averaging.attributes = node.attributes | {"count_include_pad": 1}
    means = windows.window(onnx.AveragePoolOp, averaging)
    assert isinstance(means.owner, onnx.AveragePoolOp)
    return ((Term(node, means) * means.owner.divisors()) ** root).value


def _group_normalization(node: Node) -> SSAValue:
    """ONNX's own definition takes the variance as a difference of squares, which can cancel."""
    x, groups = Term.input(node), node.attributes["num_groups"]
    require(len(x.shape) >= 2, "the input needs a batch and a channel axis")
    batch, channels, *image = x.shape
    require(groups > 0 and channels % groups == 0, f"{channels} channels make no {groups} groups")
    grouped = x.reshape(batch, groups, channels // groups, *image)
    epsilon = node.attributes.get("epsilon")
    standard = grouped.apply(onnx.LayerNormalizationOp, 1, axis=2, epsilon=epsilon)
    # Before opset 21, a group has one scale and one bias.
    each = 1 if node.opset < 21 else channels // groups
    for position in (1, 2):
        fits = node.shape(position) == (groups * each,)
        require(fits, f"its scale and bias must hold {groups * each} numbers")
    scale, bias = (Term.input(node, n).reshape(groups, each, *[1] * len(image)) for n in (1, 2))
    return (standard * scale + bias).reshape(*x.shape).value


def _reducing(reduction: Reduction, integers: bool = False) -> Reader:
    return Reader(partial(_reduce, reduction), constants=[1], integers=integers)


READERS = {
    "Mean": Reader(formula(lambda *terms: reduce(add, terms) / len(terms))),
    "ReduceMin": _reducing(least, integers=True),
    "ReduceProd": _reducing(product, integers=True),
    "ReduceL1": _reducing(lambda x, axes: abs(x).sum(axes), integers=True),
    "ReduceL2": _reducing(lambda x, axes: (x * x).sum(axes) ** 0.5),
    "ReduceSumSquare": _reducing(lambda x, axes: (x * x).sum(axes), integers=True),
    "ReduceLogSum": _reducing(lambda x, axes: x.sum(axes).log()),
    "ReduceLogSumExp": _reducing(_log_sum_exp),
    "CumSum": Reader(partial(_running, add, 0), constants=[1], integers=True),
    "CumProd": Reader(partial(_running, mul, 1), constants=[1], integers=True),
    "LpNormalization": Reader(formula(_lp_normalization, axis=-1, p=2), choices={"p": (1, 2)}),
    "LpPool": Reader(_lp_pool, choices=windows.AUTO_PAD),
    "GlobalLpPool": Reader(_global_lp_pool),
    "GroupNormalization": Reader(_group_normalization),
}
