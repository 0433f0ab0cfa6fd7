"""Emitting what one member of a group does in a collective."""

from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.utils import split_dynamic_index_list
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Expression, Linear
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.dialects.spatial.grids import GridGroups, GridUser
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import shape_of, tensor_of

_Op = TypeVar("_Op", bound=Operation)


class Member(Emitter):
    """Emits before a collective, for all lanes at once. Peers go by their rank in the group."""

    def __init__(self, op: GridUser, compute: ComputeOp, rewriter: PatternRewriter):
        super().__init__(InsertPoint.before(op), rewriter)
        self.element = element_of(op.results[0])
        groups, self._location = GridGroups.of(op), op.location
        self.count, self.lane = groups.size, Linear.of(compute.lane or 0)
        self.rank, self._first = self.lookup(self.lane, groups.rank, groups.group * groups.size)
        self._cores = np.take(compute.places or [], groups.members).ravel()

    def insert(self, op: _Op) -> _Op:
        op.location = self._location
        return super().insert(op)

    def wrapped(self, rank: Expression) -> Linear:
        """`rank` modulo the size of the group."""
        return self.coordinates(rank, [2, self.count])[1]

    def _core(self, rank: Expression) -> SSAValue:
        return self.index(*self.lookup(self._first + self.wrapped(rank), self._cores))

    def send(self, data: SSAValue, rank: Expression) -> None:
        self.insert(spatial.ChannelSendOp(data, self._core(rank)))

    def receive(self, shape: Sequence[int], rank: Expression) -> SSAValue:
        data_type = tensor_of(shape, self.element)
        return self(spatial.ChannelReceiveOp(self._core(rank), data_type), "received")

    def constant(self, value: float, shape: Sequence[int]) -> SSAValue:
        return self.filled(value, *shape, element=self.element)

    def _branch(self, condition: Linear, *bodies: Callable[[Self], list[SSAValue]]) -> scf.IfOp:
        nonzero = self(arith.CmpiOp(self.index(condition), self.index(0), "ne"))
        regions, values = [Region(Block()) for _ in bodies], []
        for region, body in zip(regions, bodies, strict=True):
            inner = self.inside(region.block)
            inner.insert(scf.YieldOp(*(values := body(inner))))
        types, otherwise = [value.type for value in values], regions[1] if regions[1:] else None
        return self.insert(scf.IfOp(nonzero, types, regions[0], otherwise))

    def when(self, condition: Linear, then: Callable[[Self], object]) -> None:
        """Does `then` on the cores where `condition` is not 0."""

        def body(emit: Self) -> list[SSAValue]:
            then(emit)
            return []

        if condition.static is None:
            self._branch(condition, body)
        elif condition.static:
            then(self)

    def choose(
        self,
        condition: Linear,
        then: Callable[[Self], SSAValue],
        otherwise: Callable[[Self], SSAValue],
    ) -> SSAValue:
        """The tensor that `then` gives where `condition` is not 0, and else that of `otherwise`."""
        if condition.static is not None:
            return then(self) if condition.static else otherwise(self)
        return self._branch(condition, lambda e: [then(e)], lambda e: [otherwise(e)]).results[0]

    def band(self, whole: SSAValue, axis: int, start: Expression, size: int) -> SSAValue:
        """The part of `whole` that has `size` positions along one axis."""
        sizes = list(shape_of(whole))
        sizes[axis] = size
        return self.box(whole, _corner(whole, axis, start), sizes)

    def put_band(self, whole: SSAValue, axis: int, start: Expression, band: SSAValue) -> SSAValue:
        if band.type == whole.type:
            return band
        corner = self.mixed(_corner(whole, axis, start))
        static, dynamic = split_dynamic_index_list(corner, DYNAMIC_INDEX)
        return self(
            tensor.InsertSliceOp.get(
                band, whole, static_offsets=static, offsets=dynamic, static_sizes=shape_of(band)
            )
        )


def _corner(whole: SSAValue, axis: int, start: Expression) -> list[Expression]:
    return [start if each == axis else 0 for each in range(len(shape_of(whole)))]
