"""Ops that pick or replace elements at constant places. Each comes down to one Gather.

numpy's own indexing, on an array of the elements' numbers, tells where each comes from.
"""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects.onnx.base import axis_in
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.reductions import least, product
from pimdsl.frontend.readers.terms import Term
from pimdsl.frontend.source import Array, is_float
from pimdsl.ir.shapes import require


def _numbered(shape: Sequence[int]) -> Array:
    return np.arange(prod(shape)).reshape(shape)


def _as_rows(x: Term, rank: int) -> Term:
    """The first `rank` axes become one."""
    return x.reshape(prod(x.shape[:rank]), *x.shape[rank:])


def _taken(rows: Term, places: Array) -> Term:
    return rows.take(0, places.ravel().tolist()).reshape(*places.shape, *rows.shape[1:])


def _indices(node: Node, position: int = 1) -> Array:
    indices = node.constant(position)
    require(indices.dtype.kind in "iu", f"indices must be integers, not {indices.dtype}")
    return indices.astype(np.int64)


def _within(indices: Array, size: int) -> Array:
    """Counted from the front."""
    for index in indices[(indices < -size) | (indices >= size)][:1]:
        require(False, f"an axis of {size} has no index {index}")
    return indices % max(size, 1)


def _places_by_element(node: Node) -> tuple[int, Array]:
    """How many leading axes the indices address, and each one's place among those."""
    shape, indices = node.shape(0), _indices(node)
    axis = axis_in(node.attributes.get("axis", 0), len(shape))
    pairs = enumerate(zip(indices.shape, shape, strict=False))
    fits = indices.ndim == len(shape) and all(a <= b or at == axis for at, (a, b) in pairs)
    require(fits, f"indices of shape {list(indices.shape)} do not suit {list(shape)}")
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = _within(indices, shape[axis])
    return len(shape), _numbered(shape)[*coordinates]


def _places_by_tuple(node: Node) -> tuple[int, Array]:
    """The same, where the last axis of the indices holds coordinates."""
    shape, indices, batch = node.shape(0), _indices(node), node.attributes.get("batch_dims", 0)
    fits = 0 <= batch < indices.ndim and 0 < indices.shape[-1] <= len(shape) - batch
    fits = fits and indices.shape[:batch] == shape[:batch]
    require(fits, f"indices of shape {list(indices.shape)} do not suit {list(shape)}")
    rank = batch + indices.shape[-1]
    samples = np.indices(indices.shape[:-1], sparse=True)[:batch]
    coordinates = map(_within, np.moveaxis(indices, -1, 0)[..., None], shape[batch:rank])
    return rank, np.asarray(_numbered(shape[:rank])[*samples, *(c[..., 0] for c in coordinates)])


def _gather(by_tuple: bool, node: Node) -> SSAValue:
    rank, places = (_places_by_tuple if by_tuple else _places_by_element)(node)
    return _taken(_as_rows(Term.input(node), rank), places).value


def _replaced(rows: Term, places: Array, updates: Term) -> Term:
    """Of several updates for one place, the last counts."""
    sources = np.arange(rows.shape[0])
    sources[places] = rows.shape[0] + np.arange(len(places))
    return _taken(rows.concat(updates, 0), sources)


def _combined(rows: Term, places: Array, updates: Term, reduction: str) -> Term:
    """A table has a column for each place that is updated: its own row, and then its updates."""
    targets, columns, counts = np.unique(places, return_inverse=True, return_counts=True)
    order = np.argsort(columns, kind="stable")
    turns = np.arange(len(places)) - np.repeat(np.cumsum(counts) - counts, counts)
    parts = _taken(rows, targets).concat(updates, 0)
    table = np.tile(np.arange(len(targets)), (1 + counts.max(), 1))
    if reduction not in ("max", "min"):  # For those, a row may as well fill its own column.
        table[1:] = parts.shape[0]
        parts = parts.pad(0, 0, 1, fill=reduction == "mul")
    table[1 + turns, columns[order]] = len(targets) + order
    reductions = {"mul": product, "max": Term.greatest, "min": least}
    results = _as_rows(reductions.get(reduction, Term.sum)(_taken(parts, table), [0]), 2)
    if reduction == "mean":
        results /= (1 + counts).reshape(-1, *[1] * len(rows.shape[1:]))
    return _replaced(rows, targets, results)


def _scatter(by_tuple: bool, node: Node) -> SSAValue:
    x, reduction = Term.input(node), node.attributes.get("reduction", "none")
    rank, places = (_places_by_tuple if by_tuple else _places_by_element)(node)
    expected = (*places.shape, *x.shape[rank:])
    require(node.shape(2) == expected, f"the updates must have the shape {list(expected)}")
    if not places.size:
        return x.value
    rows, updates = _as_rows(x, rank), _as_rows(Term.input(node, 2), places.ndim)
    if reduction == "none":
        return _replaced(rows, places.ravel(), updates).reshape(*x.shape).value
    if node.dtype(0) == "bool" and reduction == "add":
        reduction = "max"
    require(
        reduction != "mean" or is_float(node.dtype(0)),
        f"a mean is supported for floats, not {node.dtype(0)}",
    )
    return _combined(rows, places.ravel(), updates, reduction).reshape(*x.shape).value


def _tensor_scatter(node: Node) -> SSAValue:
    cache, update = Term.input(node), Term.input(node, 1)
    axis = axis_in(node.attributes.get("axis", -2), len(cache.shape))
    require(axis > 0, "the axis cannot be that of the batch")
    room, length = cache.shape[axis], update.shape[axis] if len(update.shape) > axis else 0
    fits = update.shape == (*cache.shape[:axis], length, *cache.shape[axis + 1 :])
    require(fits and length <= room, f"{list(update.shape)} does not fit {list(cache.shape)}")
    starts = _indices(node, 2) if node.has(2) else np.zeros(cache.shape[0], np.int64)
    require(starts.shape == cache.shape[:1], "write_indices must hold a number for each sample")
    steps = starts.reshape(-1, *[1] * axis) + np.arange(length)
    steps = steps % room if node.attributes.get("mode") == "circular" else steps
    require(((steps >= 0) & (steps < room)).all(), "the update lies outside the cache")
    places = _numbered(cache.shape[:axis])[..., None] * room + steps
    replaced = _replaced(_as_rows(cache, axis + 1), places.ravel(), _as_rows(update, axis + 1))
    return replaced.reshape(*cache.shape).value


def _trilu(node: Node) -> SSAValue:
    """The other triangle is taken from a row of zeros, so not even infinity or NaN stays in it."""
    x, diagonals = Term.input(node), node.ints("k", 1) or [0]
    require(len(x.shape) >= 2 and len(diagonals) == 1, "needs matrices, and one number as k")
    *batch, height, width = list(x.shape)
    rows, columns = np.indices((height, width))
    distance = columns - rows
    kept = distance >= diagonals[0] if node.attributes.get("upper", 1) else distance <= diagonals[0]
    places = np.where(kept, rows, height) * width + columns
    flat = x.reshape(*batch, height * width).pad(-1, 0, width, fill=0)
    return flat.take(-1, places.ravel().tolist()).reshape(*x.shape).value


def _reverse_sequence(node: Node) -> SSAValue:
    x, lengths = Term.input(node), _indices(node)
    time, batch = node.attributes.get("time_axis", 0), node.attributes.get("batch_axis", 1)
    require({time, batch} == {0, 1} and len(x.shape) >= 2, "time and batch must be axes 0 and 1")
    fits = (
        lengths.shape == (x.shape[batch],) and ((lengths >= 0) & (lengths <= x.shape[time])).all()
    )
    require(fits, f"sequence_lens must hold {x.shape[batch]} lengths of at most {x.shape[time]}")
    steps, lengths = np.indices(x.shape[:2])[time], np.expand_dims(lengths, time)
    sources = np.where(steps < lengths, lengths - 1 - steps, steps)
    return _taken(_as_rows(x, 2), np.take_along_axis(_numbered(x.shape[:2]), sources, time)).value


def _compress(node: Node) -> SSAValue:
    x, chosen = Term.input(node), np.flatnonzero(node.constant(1)).tolist()
    if "axis" not in node.attributes:
        x = x.reshape(prod(x.shape))
    return x.take(node.attributes.get("axis", 0), chosen).value


_by_constant = partial(Reader, constants=[1], integers=True)
_REDUCTIONS = {"reduction": ("none", "add", "mul", "max", "min", "mean")}

READERS = {
    "GatherElements": _by_constant(partial(_gather, False)),
    "GatherND": _by_constant(partial(_gather, True)),
    "Scatter": _by_constant(partial(_scatter, False)),
    "ScatterElements": _by_constant(partial(_scatter, False), choices=_REDUCTIONS),
    "ScatterND": _by_constant(partial(_scatter, True), choices=_REDUCTIONS),
    "TensorScatter": _by_constant(
        _tensor_scatter, constants=[2], choices={"mode": ("linear", "circular")}
    ),
    "Trilu": _by_constant(_trilu),
    "ReverseSequence": _by_constant(_reverse_sequence),
    "Compress": _by_constant(_compress),
}
