"""The Pareto front of some designs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Goal(NamedTuple):
    """A figure by which designs are judged."""

    title: str
    text: Callable[[float], str]
    more_is_better: bool = False
    is_share: bool = False


class Design(NamedTuple):
    number: int
    label: str
    figures: tuple[float, ...]
    """One for each goal."""
    spreads: tuple[float, ...] = ()
    """The standard deviation of each, if any has one."""
    curve: str | None = None
    """The name of the curve through it in the plot."""


def pareto_front(designs: Sequence[Design], goals: Sequence[Goal]) -> list[Design]:
    """Those that no other beats in one figure while matching in the rest, by the first goal."""

    def costs(design: Design) -> list[float]:
        return [-x if g.more_is_better else x for x, g in zip(design.figures, goals, strict=True)]

    front: list[Design] = []
    for design in sorted(designs, key=costs):
        own = costs(design)
        if not any(other != own and np.less_equal(other, own).all() for other in map(costs, front)):
            front.append(design)
    return front


def front_table(front: Sequence[Design], goals: Sequence[Goal]) -> list[list[str]]:
    """With its heading."""
    rows = ([str(each.number), each.label, *figure_texts(each, goals)] for each in front)
    return [["point", "settings", *(goal.title for goal in goals)], *rows]


def figure_texts(design: Design, goals: Sequence[Goal]) -> list[str]:
    return [goal.text(figure) for goal, figure in zip(goals, design.figures, strict=True)]
