"""Emitting moves as loop nests over a table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from pimdsl.analysis.moves import Moves
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Expression, Linear
from pimdsl.ir.syntax import Ints


class Chunk(NamedTuple):
    to: Linear
    origin: Linear
    length: Linear
    extra: list[Linear]


def for_each_chunk(
    emit: Emitter,
    row: Expression,
    moves: Moves,
    carried: Sequence[SSAValue],
    body: Callable[..., Sequence[SSAValue] | None],
    extra: Sequence[Ints] = (),
) -> Sequence[SSAValue]:
    """Calls `body(emitter, chunk, *carried)` within the loops of one row of `moves`."""
    to, origin, length, *rest = emit.lookup(row, moves.to, *moves[3:], *extra)
    inner, outer = rest[:3], rest[3:6]

    def nest(
        emit: Emitter, loops: list[list[Linear]], chunk: Chunk, *carried: SSAValue
    ) -> Sequence[SSAValue] | None:
        if not loops:
            return body(emit, chunk, *carried)
        count, to_step, origin_step = loops[0]

        def step(emit: Emitter, i: Linear, *carried: SSAValue) -> Sequence[SSAValue] | None:
            moved = chunk._replace(
                to=chunk.to + emit.product(i, to_step),
                origin=chunk.origin + emit.product(i, origin_step),
            )
            return nest(emit, loops[1:], moved, *carried)

        return emit.loop_carrying(count, carried, step)

    return nest(emit, [outer, inner], Chunk(to, origin, length, rest[6:]), *carried) or ()
