"""Finds the plans for all ops of a function, before it changes any of them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ArrayAttr, ShapedType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.dialects.upstream.catalog import LOOP_NESTS, SOFTMAX
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.shapes import require, shape_of
from pimdsl.transforms.convert_linalg_to_spatial.constants import captures, evaluate
from pimdsl.transforms.convert_linalg_to_spatial.loop_nests import (
    convert_loop_nest,
    convert_softmax,
)
from pimdsl.transforms.convert_linalg_to_spatial.operands import (
    Draft,
    Value,
    is_float_tensor,
    settled,
)
from pimdsl.transforms.convert_linalg_to_spatial.views import VIEWS

Converter = Callable[[Draft, Any], list[Value | None]]
"""Gives a value for each result that is used. A `VerifyException` says why it cannot."""

_CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(LOOP_NESTS, convert_loop_nest),
    SOFTMAX: convert_softmax,
    **VIEWS,
}


def _compute_now(build: Draft, op: Operation) -> list[Value | None]:
    """What has no plan, such as work on integers, can still be done if all it reads is constant."""
    known = {value: array for value in captures([op]) if (array := build.known(value)) is not None}
    require(len(known) == len(captures([op])), "its operands are not constant")
    return [*evaluate(op, known)]


def _converters(op: Operation) -> list[Converter]:
    if op.name in _CONVERTERS:
        return [_CONVERTERS[op.name], _compute_now]
    is_scalar = len(op.results) == 1 and not isinstance(op.result_types[0], ShapedType)
    may_fold = is_scalar and op.dialect_name() in ("arith", "math", "tensor")
    if isinstance(op, tensor.FromElementsOp) or (may_fold and not is_constant(op.results[0])):
        return [_compute_now]
    return []


class Conversion:
    """It ends with either `commit` or `discard`."""

    @np.errstate(all="ignore")  # Constants may hold NaN or overflow, as values at run time may.
    def __init__(self, function: FuncOp):
        self.values: dict[SSAValue, Value] = {}
        self.drafts: dict[Operation, Draft] = {}
        self.refusals: dict[Operation, str] = {}
        for op in ops_between_computes(function):
            reasons = []
            for converter in _converters(op):
                if (reason := self._try(op, converter)) is None:
                    break
                reasons.append(reason)
            if reasons and op not in self.drafts:
                self.refusals[op] = reasons[0]

    def _try(self, op: Operation, converter: Converter) -> str | None:
        draft = Draft(op, self.values)
        try:
            require(op.results, "it works on memrefs, not on tensors")
            values = converter(draft, op)
        except VerifyException as reason:
            _drop(draft)
            return str(reason)
        self.drafts[op] = draft
        for result, value in zip(op.results, values, strict=True):
            if value is not None:
                self.values[result] = settled(value)
        return None

    def is_folded(self, op: Operation) -> bool:
        """Whether all that it gives is constant."""
        values = [self.values[result] for result in op.results if result in self.values]
        return op in self.drafts and all(isinstance(value, np.ndarray) for value in values)

    def discard(self) -> None:
        for draft in reversed(self.drafts.values()):
            _drop(draft)

    def commit(self) -> None:
        # Users go first, so only the results that other ops need get their repeats and constants.
        for number, (op, draft) in reversed(list(enumerate(self.drafts.items()))):
            # A constant that no plan could give stays as it is written.
            stays = any(result.uses and not is_float_tensor(result) for result in op.results)
            needed = [result for result in op.results if result.uses and not stays]
            replacements = {result: _exactly(draft, result) for result in needed}
            name = op.results[0].name_hint or f"{op.name.partition('.')[2]}_{number}"
            for new in list(draft.block.ops):
                new.location = op.location
                if isinstance(new, PlanOp):
                    new.attributes[LAYER] = op.attributes.get(LAYER, StringAttr(name))
                new.detach()
                Rewriter.insert_op(new, InsertPoint.before(op))
            if not stays:
                Rewriter.replace_op(op, [], [replacements.get(result) for result in op.results])


def ops_between_computes(parent: Operation) -> Iterator[Operation]:
    """The ops of a function, and of its loops and branches, in program order."""
    for op in (op for region in parent.regions for block in region.blocks for op in block.ops):
        yield op
        if isinstance(op, scf.ForOp | scf.IfOp):
            yield from ops_between_computes(op)


def _exactly(draft: Draft, result: SSAValue) -> SSAValue:
    """What `result` was converted to, with the type that it has."""
    value = draft.whole(result)
    if shape_of(result):
        return value
    no_groups = {"reassociation": ArrayAttr([])}
    return draft.add_op(
        tensor.CollapseShapeOp(operands=[value], result_types=[result.type], properties=no_groups)
    )


def _drop(draft: Draft) -> None:
    for op in reversed(list(draft.block.ops)):
        draft.block.erase_op(op)
