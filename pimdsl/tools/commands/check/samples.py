"""The inputs on which `check` runs a program."""

import argparse
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from pimdsl.analysis.sharding import program_ports
from pimdsl.datasets import Samples
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import PortInfo
from pimdsl.errors import PimError
from pimdsl.ir.elements import is_integer, width_of
from pimdsl.target.integers import integer_range
from pimdsl.tools.data_flags import calibration_of
from pimdsl.tools.input_files import read_inputs
from pimdsl.tools.reference import Arrays

_SAMPLES = 2  # the second shows whether the first left anything behind in memory

_MOST_DRAWN_BITS = 12
"""Of whole numbers. Float32 holds the product of two such exactly, and an int32 many of those."""

_PICKING_ROWS = ("onnx.Embedding", "spat.embedding_plan", "spat.load_rows", "pim.load_row")
_DIVIDING = ("onnx.FloorDiv", "onnx.Mod")


def choose_samples(args: argparse.Namespace, function: FuncOp, as_read: FuncOp) -> list[Arrays]:
    """Each input takes its `--input`, else its first calibration samples, else random values.

    `function` has the ports, and `as_read` the model's own ops.
    """
    ports = program_ports(function)[0]
    given = read_inputs(args, [port.name for port in ports])
    for port in ports:
        if port.name in given and (shape := given[port.name].shape) != port.shape:
            raise PimError(f"input {port.name!r} has shape {list(port.shape)}, not {list(shape)}")
    calibration = calibration_of(args)
    typical = Samples(calibration, ports).read(range(_SAMPLES)) if calibration else {}
    random = np.random.default_rng(0)
    has_tables = any(op.name in _PICKING_ROWS for op in function.walk())
    has_softmax = any(op.name == "onnx.Softmax" for op in as_read.walk())
    divides = any(op.name in _DIVIDING and not is_constant(op.operands[1]) for op in as_read.walk())

    def values(port: PortInfo, own_type: Attribute, number: int) -> NDArray[Any]:
        chosen = _random(random, port, own_type)
        is_open = port.range in (None, (0, 1)) and _whole_range(port, own_type)
        if is_open and _is_mask(port, has_softmax):
            chosen = np.array(chosen % 2, ndmin=1)
            chosen[..., 0] = 1  # A softmax of nothing is NaN.
            chosen = chosen.reshape(port.shape)
        elif is_open and has_tables:
            chosen = chosen % 2  # It may lead to an index, and most tables have these two rows.
        elif is_open and divides and port.dtype != "bool":
            chosen = np.where(chosen, chosen, 1)
        if (stack := typical.get(port.name)) is not None:
            chosen = stack[number]
        chosen = np.asarray(given.get(port.name, chosen))
        if (limits := _whole_range(port, own_type)) is None:
            return chosen.astype(np.float32)
        return _as_whole_numbers(chosen, port.name, *limits)

    typed = list(zip(ports, function.function_type.inputs, strict=False))
    return [
        {port.name: values(port, own_type, number) for port, own_type in typed}
        for number in range(_SAMPLES)
    ]


def _is_mask(port: PortInfo, has_softmax: bool) -> bool:
    """Bytes before a softmax are more likely pixels."""
    may_be_one = port.dtype in ("bool", "int32", "int64")
    return may_be_one and (has_softmax or "mask" in port.name.lower())


def _whole_range(port: PortInfo, own_type: Attribute) -> tuple[int, int] | None:
    """The least and the greatest value of an input that takes only whole numbers."""
    if port.range is not None:
        return port.range
    if port.dtype == "bool":
        return 0, 1
    if port.dtype != PortInfo.dtype:
        held, limit = np.iinfo(port.dtype), port.limit or math.inf
        return int(max(held.min, -limit)), int(min(held.max, limit))
    return integer_range(width_of(own_type)) if is_integer(own_type) and not port.scaling else None


def _random(random: np.random.Generator, port: PortInfo, own_type: Attribute) -> NDArray[Any]:
    if port.range is not None:
        return random.integers(*port.range, port.shape, endpoint=True)
    if limits := _whole_range(port, own_type):
        low, high = integer_range(_MOST_DRAWN_BITS)
        return random.integers(max(limits[0], low), min(limits[1], high) + 1, port.shape)
    if port.scaling and is_integer(own_type):
        steps = random.integers(*integer_range(width_of(own_type)), port.shape, endpoint=True)
        return port.scaling.dequantize(steps)
    return random.uniform(-1, 1, port.shape)


def _as_whole_numbers(values: NDArray[Any], name: str, low: int, high: int) -> NDArray[np.int64]:
    """The reference would cast any others without a word."""
    values = values.astype(np.int64) if values.dtype == bool else values
    for bad in values[~((values >= low) & (values <= high) & (values == np.floor(values)))][:1]:
        raise PimError(f"input {name!r} takes whole numbers from {low} to {high}, not {bad}")
    return values.astype(np.int64)
