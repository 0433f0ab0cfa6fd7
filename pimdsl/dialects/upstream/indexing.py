"""The indexing maps of any linalg op, and the sizes of its loops."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, DenseIntOrFPElementsAttr, ShapedType
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from pimdsl.dialects.upstream import catalog
from pimdsl.dialects.upstream.catalog import NAMED, Named
from pimdsl.ir.shapes import Shape, inverse, require, require_permutation


def operand_shapes(op: Operation) -> list[Shape]:
    return [each.get_shape() if isinstance(each, ShapedType) else () for each in op.operand_types]


def indexing_maps(op: Operation) -> list[AffineMap]:
    """For each operand, from the loop counters to the index of an element."""
    given: Any = op.get_attr_or_prop("indexing_maps")
    if given is not None and op.name in catalog.TAKE_INDEXING_MAPS:
        return [each.data for each in given]
    require(op.name not in (catalog.GENERIC, "linalg.contract"), "needs indexing_maps")
    if op.name in NAMED and NAMED[op.name].indexing:
        return _maps_from_letters(op, NAMED[op.name])
    shapes = operand_shapes(op)
    rank = max(map(len, shapes))
    whole = AffineMap.identity(rank)
    match op.name:
        case catalog.TRANSPOSE:
            require_permutation(permutation := _numbers(op, "permutation"), rank)
            return [_picking(rank, inverse(permutation)), whole]
        case catalog.BROADCAST | catalog.REDUCE:
            listed = _numbers(op, "dimensions")
            part = _picking(rank, [axis for axis in range(rank) if axis not in listed])
            pairs = len(shapes) // 2
            return [whole] * pairs + [part] * pairs if op.name == catalog.REDUCE else [part, whole]
        case _:
            return [whole if shape else _picking(rank, []) for shape in shapes]


def _picking(rank: int, loops: Sequence[int]) -> AffineMap:
    return AffineMap(rank, 0, tuple(map(AffineDimExpr, loops)))


def _numbers(op: Operation, name: str) -> Shape:
    listed: Any = op.get_attr_or_prop(name)
    require(isinstance(listed, DenseArrayBase | DenseIntOrFPElementsAttr), f"needs a list {name}")
    return tuple(listed.get_values())


def _steps(op: Operation, name: str, count: int) -> Shape:
    if not catalog.takes_strides(op.name) or op.get_attr_or_prop(name) is None:
        return (1,) * count
    steps = _numbers(op, name)
    require(len(steps) == count and min(steps) > 0, f"{name} must be {count} positive numbers")
    return steps


def _maps_from_letters(op: Operation, named: Named) -> list[AffineMap]:
    """The loops are the output's letters and then the others. Capitals count inside a window."""
    assert named.indexing is not None
    first, second, *rest = named.indexing.replace("->", ",").split(",")
    second = "".join(letter.upper() if letter in named.slides else letter for letter in second)
    loops = dict.fromkeys(rest[-1] + first + second)
    counters: dict[str, AffineExpr] = {letter: AffineDimExpr(n) for n, letter in enumerate(loops)}
    steps = (_steps(op, name, len(named.slides)) for name in ("strides", "dilations"))
    sliding = counters | {
        letter: counters[letter] * stride + counters[letter.upper()] * dilation
        for letter, stride, dilation in zip(named.slides, *steps, strict=True)
    }
    operands = [(first, sliding), *((letters, counters) for letters in (second, *rest))]
    return [
        AffineMap(len(loops), 0, tuple(indices[letter] for letter in letters))
        for letters, indices in operands
    ]


def loop_sizes(maps: Sequence[AffineMap], shapes: Sequence[Shape]) -> Shape:
    """How many steps each loop takes, or a negative number where only the run can tell."""
    count = len(shapes)
    require(
        len(maps) == count,
        f"needs an indexing map for each of its {count} operands, not {len(maps)}",
    )
    for number, (each, shape) in enumerate(zip(maps, shapes, strict=True)):
        rank = len(each.results)
        require(len(shape) == rank, f"operand #{number} must have rank {rank}")
        same_loops = each.num_dims == maps[0].num_dims and not each.num_symbols
        require(same_loops, "its indexing maps must take the same loops, and no symbols")
    axes = [
        (number, index, size)
        for number, (each, shape) in enumerate(zip(maps, shapes, strict=True))
        for index, size in zip(each.results, shape, strict=True)
    ]
    found: dict[int, int] = {}
    for number, index, size in axes:
        if isinstance(index, AffineDimExpr):
            known = found.get(index.position, size)
            fits = size == known or min(size, known) < 0
            require(fits, f"operand #{number} has an axis of size {size}, where {known} is needed")
            found[index.position] = max(size, known)
    require(len(found) == maps[0].num_dims, "each of its loops must run along an operand's axis")
    sizes = tuple(found[loop] for loop in sorted(found))
    if min(sizes, default=1) > 0:
        for number, index, size in axes:
            ends = index.eval([0] * len(sizes), []), index.eval([n - 1 for n in sizes], [])
            inside = size < 0 or all(0 <= end < size for end in ends)
            require(inside, f"it indexes operand #{number} outside an axis of size {size}")
    return sizes
