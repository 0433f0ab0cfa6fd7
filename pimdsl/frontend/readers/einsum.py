"""Einsum, as matrix products of two operands at a time. A constant one goes on crossbars."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.terms import Term
from pimdsl.ir.shapes import Shape, require

Labels = list[str]
"""A name for each axis. The axes of an ellipsis are numbered from its end, as they broadcast."""

_SUBSCRIPT = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"

_MOST_OPERANDS = 64
"""Each product is chosen among all pairs."""


@dataclass(frozen=True, eq=False)
class _Factor:
    """No label is there twice, and no axis has the size 1."""

    term: Term
    labels: Labels
    is_constant: bool

    def size(self, label: str) -> int:
        return self.term.shape[self.labels.index(label)]

    def arranged(self, groups: Sequence[Labels]) -> Term:
        """With an axis for each group of labels. Those that it lacks count as 1."""
        own = [[label for label in group if label in self.labels] for group in groups]
        moved = self.term.transpose(*(self.labels.index(label) for each in own for label in each))
        return moved.reshape(*(prod(map(self.size, group)) for group in own))

    def summed_to(self, kept: Collection[str]) -> "_Factor":
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        labels = [label for label in self.labels if label in kept]
        total = self.term.sum(axes).reshape(*map(self.size, labels)) if axes else self.term
        return _Factor(total, labels, self.is_constant)


def _ungrouped(labels: Labels) -> list[Labels]:
    return [[label] for label in labels]


def _labels(subscript: str, ellipsis_rank: int) -> Labels:
    before, ellipsis, after = subscript.partition("...")
    return [*before, *map(str, range(ellipsis_rank * bool(ellipsis), 0, -1)), *after]


def _parse(equation: str, shapes: Sequence[Shape]) -> tuple[list[Labels], Labels]:
    """The labels of each operand, and of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    subscripts = left.split(",")
    is_valid = all(re.fullmatch(_SUBSCRIPT, each) for each in (*subscripts, right))
    require(is_valid, f"cannot read the equation {equation!r}")
    require(len(subscripts) == len(shapes), f"{equation!r} is not for {len(shapes)} operands")
    ellipsis_ranks = [
        len(s) - len(each.replace(".", "")) for each, s in zip(subscripts, shapes, strict=True)
    ]
    operands = list(map(_labels, subscripts, ellipsis_ranks))
    for subscript, labels, shape in zip(subscripts, operands, shapes, strict=True):
        require(len(labels) == len(shape), f"{subscript!r} does not suit the shape {list(shape)}")
    counts = Counter(label for labels in operands for label in labels)
    if not arrow:
        right = "..." + "".join(sorted(n for n in counts if n.isalpha() and counts[n] == 1))
    result = _labels(right, max(ellipsis_ranks))
    is_valid = len(set(result)) == len(result) and counts.keys() >= set(result)
    require(is_valid, f"the result of {equation!r} must name its operands' axes, each once")
    return operands, result


def _factor(node: Node, position: int, labels: Labels) -> _Factor:
    """Axes of size 1 go, which is all that broadcasting asks. A repeated label is a diagonal."""
    x = Term.input(node, position)
    labels = [label for label, size in zip(labels, x.shape, strict=True) if size != 1]
    x = x.reshape(*(size for size in x.shape if size != 1))
    for label, count in Counter(labels).items():
        if count > 1:
            same = [axis for axis, each in enumerate(labels) if each == label]
            others = [axis for axis in range(len(labels)) if axis not in same]
            size = x.shape[same[0]]
            x = x.transpose(*same, *others).reshape(size**count, *(x.shape[n] for n in others))
            x = x.take(0, np.ravel_multi_index([np.arange(size)] * count, [size] * count).tolist())
            labels = [label, *(labels[axis] for axis in others)]
    return _Factor(x, labels, node.is_constant(position))


def _product(first: _Factor, second: _Factor, kept: Collection[str]) -> _Factor:
    """Sums over the labels that both have, unless they are to be kept."""
    left, right = (second, first) if first.is_constant else (first, second)
    shared = [label for label in left.labels if label in right.labels]
    batch, depth = [n for n in shared if n in kept], [n for n in shared if n not in kept]
    rows, columns = ([n for n in each.labels if n not in shared] for each in (left, right))
    is_constant = left.is_constant and right.is_constant
    if not depth:
        labels = left.labels + columns
        term = left.arranged(_ungrouped(labels)) * right.arranged(_ungrouped(labels))
        return _Factor(term, labels, is_constant)
    # With no batch, the rows keep their axes, as a dense layer's input does.
    leading = [*_ungrouped(batch), rows] if batch or not rows else _ungrouped(rows)
    term = left.arranged([*leading, depth]) @ right.arranged([*_ungrouped(batch), depth, columns])
    shape = *map(left.size, batch + rows), *map(right.size, columns)
    return _Factor(term.reshape(*shape), batch + rows + columns, is_constant)


def _einsum(node: Node) -> SSAValue:
    require(node.input_count <= _MOST_OPERANDS, f"takes at most {_MOST_OPERANDS} operands")
    shapes = [node.shape(position) for position in range(node.input_count)]
    operands, result = _parse(node.attributes["equation"], shapes)
    sizes: dict[str, int] = {}
    for labels, shape in zip(operands, shapes, strict=True):
        own: dict[str, int] = {}
        for label, size in zip(labels, shape, strict=True):
            agrees = own.setdefault(label, size) == size
            agrees &= size == 1 or sizes.setdefault(label, size) == size
            name = repr(label) if label.isalpha() else "the ellipsis"
            require(agrees, f"the operands' sizes differ for {name}")
    factors = [_factor(node, position, labels) for position, labels in enumerate(operands)]

    def needed_beside(*taken: _Factor) -> set[str]:
        return set(result).union(*(each.labels for each in factors if each not in taken))

    def result_size(pair: tuple[_Factor, _Factor]) -> int:
        return prod(sizes[n] for n in {*pair[0].labels, *pair[1].labels} & needed_beside(*pair))

    factors = [each.summed_to(needed_beside(each)) for each in factors]
    while len(factors) > 1:
        pair = min(combinations(factors, 2), key=result_size)
        product = _product(*pair, needed_beside(*pair))
        factors = [product, *(each for each in factors if each not in pair)]
    return factors[0].arranged(_ungrouped(result)).value


READERS = {"Einsum": Reader(_einsum)}
