"""Sorting the kinds of step of a class of cores into cases, and those into switches.

A core that gathers the results of 200 layers has 200 kinds of move, and runs each once. A case for
each would only add ops, so those that follow each other share one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.kinds import Action, Kind, Kinds

_KINDS_PER_SWITCH = 16
"""Each case yields every pool that its switch may change, so one switch for all kinds would grow
with their square. Several in a row do not."""

_MOVES = (Action.FETCH, Action.RECEIVE, Action.COPY, Action.SEND)


def opens_case(sorter: Kinds, kinds: Sequence[Kind], which: Ints, lanes: Ints) -> NDArray[np.bool_]:
    """Whether each step starts a case. The others go on in that of the step before them.

    `which` has the kind of each step. Where one switch suffices, each kind keeps its own case.
    """
    opens = np.ones(len(which), bool)
    if len(kinds) > _KINDS_PER_SWITCH:
        is_move = np.array([kind.action in _MOVES for kind in kinds])
        is_lone_move = (is_move & (np.bincount(which) == 1))[which]
        for step in np.flatnonzero(is_lone_move[:-1] & is_lone_move[1:] & (np.diff(lanes) == 0)):
            layer, following = (sorter.layer(kinds[each]) for each in which[step : step + 2])
            opens[step + 1] = layer != following
    return opens


def switches(which: Ints, opens: NDArray[np.bool_]) -> Iterator[list[list[int]]]:
    """The cases of each switch, and the kinds of each case."""
    cases = {kind: [kind] for kind in np.unique(which[opens]).tolist()}
    openers = which[opens][np.cumsum(opens) - 1]
    for opener, kind in zip(openers[~opens].tolist(), which[~opens].tolist(), strict=True):
        cases[opener].append(kind)
    switch: list[list[int]] = []
    for case in cases.values():
        if switch and sum(map(len, switch)) + len(case) > _KINDS_PER_SWITCH:
            yield switch
            switch = []
        switch.append(case)
    yield switch
