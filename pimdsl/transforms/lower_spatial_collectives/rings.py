"""Collectives in which every member sends one way along its group, and receives from the other."""

from collections.abc import Callable
from math import gcd

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.linear import Linear
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.transforms.lower_spatial_collectives.member import Member
from pimdsl.transforms.lower_spatial_collectives.trees import Combine


def shift(
    emit: Member,
    data: SSAValue,
    distance: int,
    at_edge: Callable[[Member], SSAValue] | None = None,
) -> SSAValue:
    """The data of the member `distance` ranks before. Without `at_edge`, the group is a ring.

    A send blocks, so a ring whose members all sent first would deadlock. Along each ring or chain,
    they take turns at sending first and at receiving first. Where an odd ring closes, two that send
    first meet, and one just waits for the other's first transfer.
    """
    count, ranks, step = emit.count, np.arange(emit.count), distance % emit.count
    if at_edge is not None and abs(distance) >= count:
        return at_edge(emit)
    if step == 0:
        return data
    if at_edge is None:
        rings = gcd(step, count)
        position = ranks // rings * pow(step // rings, -1, count // rings) % (count // rings)
        sends = receives = np.ones(count, bool)
    else:
        position = ranks // abs(distance)
        sends, receives = np.isin(ranks + distance, ranks), np.isin(ranks - distance, ranks)
    early, late, has_source = emit.lookup(
        emit.rank, sends & (position % 2 == 0), sends & (position % 2 == 1), receives
    )

    def send(emit: Member) -> None:
        emit.send(data, emit.rank + step)

    def receive(emit: Member) -> SSAValue:
        return emit.receive(shape_of(data), emit.rank + (count - step))

    emit.when(early, send)
    received = emit.choose(has_source, receive, at_edge or receive)
    emit.when(late, send)
    return received


def all_gather(emit: Member, part: SSAValue, axis: int, shape: Shape) -> SSAValue:
    """Each part travels once around the ring."""
    size = shape_of(part)[axis]

    def pass_on(emit: Member, step: Linear, part: SSAValue, whole: SSAValue) -> list[SSAValue]:
        part, origin = shift(emit, part, 1), emit.wrapped(emit.rank - step + emit.count)
        return [part, emit.put_band(whole, axis, origin * size, part)]

    own = emit.put_band(emit.empty(*shape, element=emit.element), axis, emit.rank * size, part)
    return emit.loop_carrying((1, emit.count), [part, own], pass_on)[1]


def reduce_scatter(emit: Member, whole: SSAValue, axis: int, combine: Combine) -> SSAValue:
    """Each part starts just after its owner, and every member on its way adds to it."""
    size = shape_of(whole)[axis] // emit.count

    def part_behind(emit: Member, distance: Linear) -> SSAValue:
        owner = emit.wrapped(emit.rank - distance + emit.count)
        return emit.band(whole, axis, owner * size, size)

    def pass_on(emit: Member, step: Linear, total: SSAValue) -> SSAValue:
        return emit(combine(shift(emit, total, 1), part_behind(emit, step + 1)))

    return emit.loop((1, emit.count), part_behind(emit, Linear(1)), pass_on)


def update_halo(
    emit: Member, data: SSAValue, axis: int, low: int, high: int, rotate: bool
) -> SSAValue:
    end = shape_of(data)[axis] - high

    def fill(data: SSAValue, halo: int, size: int, origin: int, distance: int) -> SSAValue:
        if size == 0:
            return data
        at_edge = None if rotate else lambda e: e.band(data, axis, halo, size)
        arrived = shift(emit, emit.band(data, axis, origin, size), distance, at_edge)
        return emit.put_band(data, axis, halo, arrived)

    return fill(fill(data, 0, low, end - low, 1), end, high, low, -1)
