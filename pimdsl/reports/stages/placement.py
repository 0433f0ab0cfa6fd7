"""`placement`: which slice of which weight is in which crossbar."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from pimdsl.analysis.accesses import cores_of, frame_of
from pimdsl.dialects import pim
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import Shape
from pimdsl.reports.stages.weight_slices import AXES, Bank, WeightSlices, digest, values_of
from pimdsl.reports.text import csv_text
from pimdsl.target.image import ProgramImage
from pimdsl.target.manifest import matrix_key

_CONTENTS = ("weights", "biases", *(f"{end}_{axis}" for axis in AXES for end in ("first", "last")))
_COLUMNS = (
    *("core", "group", "crossbar", "matrix", "layer"),
    *("rows", "first_column", "last_column", "cells", *_CONTENTS),
)


class _Tile(NamedTuple):
    layer: str
    constant: SSAValue
    shape: Shape
    offset: int
    strides: Shape

    def cut(self, bank: NDArray[Any]) -> NDArray[Any]:
        flat = bank.reshape(-1)
        steps = [stride * flat.strides[0] for stride in self.strides]
        return np.lib.stride_tricks.as_strided(flat[self.offset :], self.shape, steps)


def placement_table(function: FuncOp, image: ProgramImage, slices: WeightSlices) -> dict[str, str]:
    numbers = {(each.shape, digest(each)): n for n, each in enumerate(image.matrices)}
    banks_of = cache(lambda constant: slices.banks_like(values_of(constant)))

    @cache  # replicas share their tiles
    def describe(tile: _Tile) -> tuple[int, list[list[object]]]:
        banks = banks_of(tile.constant)
        bank = next(
            (each for each in banks if each.layer == tile.layer), banks[0] if banks else None
        )
        number = numbers[tile.shape, digest(tile.cut(values_of(tile.constant)))]
        return number, list(_crossbars(tile, bank, image.chip.crossbar_columns))

    rows: list[list[Any]] = []
    for core, tiles in _tiles_by_core(function).items():
        groups = {matrix: group for group, matrix in enumerate(image.cores[core].groups)}
        firsts = [0, *accumulate(image.group_crossbars(core))]
        for matrix, crossbars in map(describe, tiles):
            group = groups[matrix]
            for crossbar, cells in enumerate(crossbars, firsts[group]):
                rows.append([core, group, crossbar, matrix_key(matrix), *cells])
    return {"placement.csv": csv_text(_COLUMNS, sorted(rows, key=lambda row: row[:3]))}


def _tiles_by_core(function: FuncOp) -> dict[int, dict[_Tile, None]]:
    found: dict[int, dict[_Tile, None]] = {}
    for core in cores_of(function):
        lanes = [found.setdefault(index, {}) for index in core.core_ids]
        for op, frame in frame_of(core).walk():
            if isinstance(op, pim.VmmOp):
                tiles, layer = weight_tiles(frame, op.inputs[1]), layer_of(op) or ""
                uses = np.column_stack([frame.lanes, tiles.offsets, tiles.strides]).tolist()
                for lane, offset, *strides in dict.fromkeys(map(tuple, uses)):
                    tile = _Tile(layer, tiles.constant, tiles.shape, offset, tuple(strides))
                    lanes[lane][tile] = None
    return found


def _crossbars(tile: _Tile, bank: Bank | None, width: int) -> Iterator[list[object]]:
    rows, columns = tile.shape
    for first in range(0, columns, width):
        end = min(first + width, columns)
        cells = [rows, first, end - 1, rows * (end - first)]
        contents = [] if bank is None else bank.contents(tile.cut(bank.numbers)[:, first:end])
        blanks = [""] * (len(_CONTENTS) - len(contents))
        yield [tile.layer if bank is None else bank.layer, *cells, *contents, *blanks]
