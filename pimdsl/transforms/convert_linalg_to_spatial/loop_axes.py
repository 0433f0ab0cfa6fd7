"""Tensors whose axes run along the loops of a linalg op."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from pimdsl.ir.shapes import Shape, permuted, require
from pimdsl.transforms.convert_linalg_to_spatial.constants import Array
from pimdsl.transforms.convert_linalg_to_spatial.operands import Draft, Value, extent


@dataclass(frozen=True)
class Looped:
    value: Value
    loops: Sequence[int | None]
    """The loop along each axis, or None for an axis of size 1 that has none."""

    @property
    def varying(self) -> set[int]:
        """The loops along which it does not just repeat."""
        sizes = zip(self.loops, extent(self.value), strict=False)
        return {loop for loop, size in sizes if loop is not None and size > 1}

    @property
    def is_constant(self) -> bool:
        return isinstance(self.value, np.ndarray)


class LoopAxes:
    """Moves the axes of tensors about, for a nest of loops with these sizes."""

    def __init__(self, build: Draft, sizes: Shape):
        self.build, self.sizes = build, sizes
        self.loops = range(len(sizes))

    def counters(self) -> list[Array]:
        """The steps of each loop, along that loop's own axis."""
        return list(np.indices(self.sizes, sparse=True))

    def aligned(self, tensor: Looped) -> Value:
        """With an axis for each loop, in order, so that any two broadcast."""
        return self.grouped(tensor, [[loop] for loop in self.loops])

    def grouped(
        self, tensor: Looped, groups: Sequence[Sequence[int]], full: Collection[int] = ()
    ) -> Value:
        """With an axis for each group of loops. Repeats are spelt out along the `full` loops.

        For loops (b, i, j), the groups [[j], [b, i]] give a matrix with a row for each j.
        """
        listed, own = [loop for group in groups for loop in group], list(tensor.loops)
        sizes = dict.fromkeys(listed, 1) | dict(zip(own, extent(tensor.value), strict=False))
        order = [own.index(loop) for loop in listed if loop in own]
        order += [axis for axis in range(len(extent(tensor.value))) if axis not in order]
        value = self._transposed(tensor.value, order)
        if repeated := {n: self.sizes[n] for n in listed if n in full and sizes[n] < self.sizes[n]}:
            value = self._reshaped(value, [sizes[loop] for loop in listed])
            sizes |= repeated
            value = self.build.spread(value, [sizes[loop] for loop in listed])
        return self._reshaped(value, [prod(sizes[loop] for loop in group) for group in groups])

    def split(self, value: Value, loops: Sequence[int]) -> Looped:
        """The elements of `value`, which are in the order of these loops."""
        return Looped(self._reshaped(value, permuted(self.sizes, loops)), loops)

    def indexed(self, value: Value, shape: Shape, indices: Sequence[Array]) -> Looped:
        """`value[indices]` at each step. An index has an axis for each loop."""
        for index, size in zip(indices, shape, strict=True):
            require(index.min() >= 0 and index.max() < size, "it reads outside a tensor")
        origin = np.zeros([1] * max(len(self.sizes), 1), np.int64)
        sizes = extent(value)
        places = [
            index if size > 1 else origin for index, size in zip(indices, sizes, strict=False)
        ]
        if isinstance(value, np.ndarray):
            return Looped(value[*places or [origin]], self.loops)
        loops = [loop for index in places for loop in _along(index)]
        if len(set(loops)) < len(loops):  # Some loop moves along two axes, as on a diagonal.
            places = [np.asarray(np.ravel_multi_index(places, sizes))]
            value, loops = self.build.reshape(value, [prod(sizes)]), _along(places[0])
        for axis, index in enumerate(places):
            value = self.build.gather(value, axis, index)
        return self.split(value, loops)

    def _reshaped(self, value: Value, shape: Sequence[int]) -> Value:
        if isinstance(value, np.ndarray):
            return value.reshape(shape or (1,))
        return self.build.reshape(value, shape or (1,))

    def _transposed(self, value: Value, order: Sequence[int]) -> Value:
        """The elements in a new order, but in any shape."""
        moved = [axis for axis in order if extent(value)[axis] > 1]
        if moved == sorted(moved):
            return value
        if isinstance(value, np.ndarray):
            return value.transpose(order)
        return self.build.transpose(value, order)


def _along(index: Array) -> list[int]:
    return [loop for loop, size in enumerate(index.shape) if size > 1]
