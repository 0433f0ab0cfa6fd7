"""Brings the huge constants of masks within reach of integers, before anything is quantised.

Models mask with -1e9, -3.4e38 or -infinity, and pass those through choices, sums and comparisons.
Where all that ends in a softmax or a maximum, -16,384 does the same job, and fits one tensor with
the values beside it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.loops import layer_ops
from pimdsl.building.logic import function_of
from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.transforms.spatial_quantize.samples import Stack
from pimdsl.transforms.spatial_quantize.wholeness import (
    LINEAR_IN_PIECES,
    PICKING,
    whole_values,
)

LEAST_MASK = 1e4
"""BERT's own. A softmax's inputs that lie half as far apart have long stopped mattering."""

DEPTH = 2.0**14
"""What a mask becomes that absorbs, in float32, whatever is added to it."""
_DEPTHS = (DEPTH, 2.0**18, 2.0**22)
"""Before a maximum, it becomes the first of these that changes no result on the samples."""
ABSORBING = 2.0**24
"""In float32, a larger number plus 1 is that number."""
_BEYOND_ALL_WIDTHS = 1e30
_SOFTMAX_TOLERANCE = 1e-3
"""The most by which a shallower mask may change a share, on the samples."""
_LEAST_FACTOR = 1 / 64
"""A mask that is scaled by less, in all, may no longer be deep enough."""

Evaluate = Callable[[Sequence[SSAValue]], list[Stack]]


@dataclass(eq=False)
class _Mask:
    """A huge constant operand, and where it goes."""

    op: Operation
    place: int
    constant: SSAValue
    holders: set[SSAValue] = field(default_factory=set[SSAValue])
    """The tensors that it gets into."""
    ends: set[Operation] = field(default_factory=set[Operation])
    """The other ops that read those."""

    @property
    def size(self) -> float:
        return float(np.abs(np.asarray(constant_array(self.constant))).max())

    @property
    def maxima(self) -> list[SSAValue]:
        return [op.results[0] for op in self.ends if _is_maximum(op)]

    @property
    def softmaxes(self) -> list[spat.SoftmaxPlanOp]:
        return [op for op in self.ends if isinstance(op, spat.SoftmaxPlanOp)]

    @property
    def has_one_depth(self) -> bool:
        """The offsets 20,000 and 30,000 are no mask: at one depth, they would tie."""
        known = np.asarray(constant_array(self.constant))
        return is_one_depth(known[np.abs(known) >= LEAST_MASK])

    @property
    def is_only_compared(self) -> bool:
        return all(function_of(op) == Function.SIGN for op in self.ends)

    def set_depth(self, depth: float | None) -> None:
        """An infinity becomes twice the largest float, which is how a choice makes one."""
        self.op.operands[self.place] = self.constant
        if depth is not None:
            depth = depth if self.size > ABSORBING else LEAST_MASK
            known = np.asarray(constant_array(self.constant))
            near = pim.ConstantOp(known.clip(-depth, depth) * np.where(np.isinf(known), 2, 1))
            assert self.op.parent is not None
            self.op.parent.insert_op_before(near, self.op)
            self.op.operands[self.place] = near.result


def is_one_depth(values: Stack) -> bool:
    """Whether all but 0 have one size, or are all so large that they absorb any score."""
    sizes = np.abs(values[values != 0])
    return bool(not sizes.size or sizes.min() == sizes.max() or sizes.min() > ABSORBING)


def shrink_masks(function: FuncOp, evaluate: Evaluate | None) -> set[SSAValue]:
    """Returns the tensors that hold a mask. `evaluate` runs the plans on the samples, if any."""
    whole = whole_values(function)
    found = [mask for op in layer_ops(function.body.block) for mask in _masks_of(op, whole)]
    if evaluate is not None:
        found = [mask for mask in found if not _is_graded(mask, evaluate)]
    harmless = [
        mask for mask in found if mask.has_one_depth and all(map(_ignores_depth, mask.ends))
    ]
    masks = [mask for mask in harmless if not mask.is_only_compared and not mask.maxima]
    if not any(_meets(mask, whole) for mask in masks):
        masks = []  # A constant mask is just an offset, which the softmax sees to.
    if evaluate is None:
        _set_depth(masks, harmless, DEPTH)
    else:
        masks = masks if _try_before_softmaxes(masks, harmless, evaluate) else []
        before_maxima = [mask for mask in harmless if mask.maxima and mask.size > ABSORBING]
        masks += before_maxima if _find_depth(before_maxima, harmless, evaluate) else []
    for mask in found:
        if mask not in masks and _swamps_values(mask, evaluate is not None):
            raise IRError(
                mask.op,
                f"no integer holds both {mask.size:.1e} and the values beside it; such a mask "
                f"must end in a softmax of scores within ±{DEPTH / 2:,.0f}, or with "
                "--calibration in a maximum",
            )
    return {value for mask in masks for value in mask.holders}


def _masks_of(op: Operation, whole: Collection[SSAValue]) -> list[_Mask]:
    is_scaling = function_of(op) == Function.MUL and not any(x in whole for x in op.operands)
    if is_scaling or not (function_of(op) in LINEAR_IN_PIECES or isinstance(op, PICKING)):
        return []
    operands = enumerate(filter(is_data, op.operands))
    constants = [_Mask(op, place, x) for place, x in operands if is_constant(x)]
    masks = [mask for mask in constants if mask.size >= LEAST_MASK]
    for mask in masks:
        _follow(mask)
    return masks


def _is_graded(mask: _Mask, evaluate: Evaluate) -> bool:
    """Whether it only scales integers, as in `30000 * counts`."""
    is_factor = function_of(mask.op) == Function.MUL and mask.size <= ABSORBING
    return is_factor and not is_one_depth(*evaluate(mask.op.results))


def _follow(mask: _Mask) -> None:
    """Finds its holders and its ends. A product that leaves it too shallow is an end."""
    factors = {mask.op.results[0]: 1.0}
    waiting = list(factors)
    while waiting:
        value = waiting.pop()
        for user in (use.operation for use in value.uses):
            passes_on = function_of(user) in LINEAR_IN_PIECES or isinstance(user, PICKING)
            factor = factors[value] * _least_factor(user)
            if not passes_on or factor < _LEAST_FACTOR:
                mask.ends.add(user)
            elif factor < factors.get(user.results[0], np.inf):
                factors[user.results[0]] = factor
                waiting.append(user.results[0])
    mask.holders = set(factors)


def _least_factor(op: Operation) -> float:
    """Of a product with a constant, but at most 1. A factor of 0 takes the mask away."""
    operands = op.operands if function_of(op) == Function.MUL else ()
    sizes = [np.abs(k) for x in operands if (k := constant_array(x)) is not None]
    return min((float(k[k > 0].min(initial=1)) for k in sizes), default=1.0)


def _is_maximum(op: Operation) -> bool:
    return isinstance(op, spat.ReducePlanOp | spat.PoolPlanOp) and op.kind.data == Reduction.MAX


def _ignores_depth(op: Operation) -> bool:
    return isinstance(op, spat.SoftmaxPlanOp) or _is_maximum(op) or function_of(op) == Function.SIGN


def _meets(mask: _Mask, whole: Collection[SSAValue]) -> bool:
    ops = [value.owner for value in mask.holders]
    return any(x in whole for op in ops if isinstance(op, Operation) for x in op.operands)


def _set_depth(masks: list[_Mask], others: list[_Mask], depth: float | None) -> None:
    """A constant that a masked tensor is compared with must follow."""
    holders = {value for mask in masks for value in mask.holders}
    followers = [each for each in others if each.is_only_compared and each.holders <= holders]
    for mask in (*masks, *followers):
        mask.set_depth(depth)


def _try_before_softmaxes(masks: list[_Mask], others: list[_Mask], evaluate: Evaluate) -> bool:
    """Shrinks the masks, unless the samples' scores are so large that this changes a softmax."""
    softmaxes = list(dict.fromkeys(op for mask in masks for op in mask.softmaxes))
    if not softmaxes:
        _set_depth(masks, others, DEPTH)
        return True
    results = [op.result for op in softmaxes]
    before = evaluate([*(op.input for op in softmaxes), *results])
    scores, expected = before[: len(results)], before[len(results) :]
    _set_depth(masks, others, DEPTH)
    deepest_score = -min(_BEYOND_ALL_WIDTHS, *(mask.size for mask in masks)) * _LEAST_FACTOR
    for op, x, wanted, found in zip(softmaxes, scores, expected, evaluate(results), strict=True):
        # A row that is masked whole does change here, and `masks.absorbed` sees to it.
        has_score = x.max(axis=1 + op.axis.value.data, keepdims=True) > deepest_score
        if (has_score & (np.abs(found - wanted) > _SOFTMAX_TOLERANCE)).any():
            _set_depth(masks, others, None)
            return False
    return True


def _find_depth(masks: list[_Mask], others: list[_Mask], evaluate: Evaluate) -> bool:
    if not masks:
        return False
    maxima = [value for mask in masks for value in mask.maxima]
    expected = evaluate(maxima)
    for depth in _DEPTHS:
        _set_depth(masks, others, depth)
        pairs = zip(evaluate(maxima), expected, strict=True)
        # New inputs may go further than the samples, so those must stay well clear.
        if all(np.array_equal(a, b) and np.abs(a).max() < depth / 16 for a, b in pairs):
            return True
    _set_depth(masks, others, None)
    return False


def _swamps_values(mask: _Mask, has_samples: bool) -> bool:
    """Whether it is too large, is chosen at run time, and then joins another tensor."""
    largest = ABSORBING if mask.maxima and not has_samples else _BEYOND_ALL_WIDTHS
    is_chosen = function_of(mask.op) == Function.MUL and mask.size > largest
    sums = [value.owner for value in mask.holders if function_of(value.owner) == Function.ADD]
    operands = [op.operands for op in sums if isinstance(op, Operation)]
    return is_chosen and any(not any(map(is_constant, each)) for each in operands)
