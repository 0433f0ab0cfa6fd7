"""Resize and Upsample, with their scales and sizes spelt out for every axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, f32
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axes_in
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.onnx.resize import RESIZE_CHOICES
from pimdsl.dialects.pim.constants import Floats
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.plain import settings
from pimdsl.frontend.source import Array, is_float
from pimdsl.ir.limits import MOST_ELEMENTS
from pimdsl.ir.shapes import Shape, require

_POLICIES = {"stretch": None, "not_larger": np.min, "not_smaller": np.max}
_ROUNDED = (
    "interpolated integers are rounded, as by ONNX's reference; onnxruntime can be a step off"
)


def _operand(node: Node, position: int) -> Array:
    return node.constant(position).ravel() if node.has(position) else np.empty(0)


def _spread(name: str, values: Array, axes: Sequence[int], defaults: Array) -> Array:
    require(len(values) == len(axes), f"{name} must hold {len(axes)} numbers, not {len(values)}")
    spread = defaults.copy()
    spread[list(axes)] = values
    return spread


def _scaled(shape: Shape, scales: Floats, rounding: float = 0) -> list[int]:
    require(((scales > 0) & (scales < MOST_ELEMENTS)).all(), "scales are not within the limits")
    return (np.array(shape, np.float32) * scales + rounding).astype(np.int64).tolist()


def _emit(node: Node, sizes: Sequence[int], scales: Floats, **more: Any) -> SSAValue:
    listed = DenseArrayBase.from_list(f32, scales.tolist())
    given = settings(node, onnx.ResizeOp) | more | {"sizes": sizes, "scales": listed}
    result, dtype = node.emit(onnx.ResizeOp, node.value(0), **given), node.dtype(0)
    copies = given.get("mode", "nearest") == "nearest" and "roi" not in given
    if is_float(dtype) or copies:
        return result
    require(dtype in INTEGER_RANGES, f"cannot interpolate {dtype}")
    node.caveats.append(_ROUNDED)
    return node.emit(onnx.QuantizeLinearOp, result, 1, 0, output_dtype=dtype)


def _upsample(node: Node) -> SSAValue:
    """Also Resize in opset 10."""
    shape = node.shape(0)
    scales = np.array(node.attributes.get("scales", _operand(node, 1)), np.float32)
    require(len(scales) == len(shape), f"scales must hold {len(shape)} numbers")
    sizes = _scaled(shape, scales)
    shrinks = node.attributes.get("mode", "nearest") == "nearest" and (scales < 1).any()
    require(not (shrinks and (scales > 1).any()), "cannot both shrink and grow before opset 11")
    rules = {
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "ceil" if shrinks else "floor",
    }
    return _emit(node, sizes, scales, **rules)


def _sizes_and_scales(node: Node, axes: Shape) -> tuple[list[int], Floats]:
    shape, scales, sizes = node.shape(0), _operand(node, 2), _operand(node, 3)
    require(bool(scales.size) != bool(sizes.size), "needs either scales or sizes")
    ones = np.ones(len(shape), np.float32)
    if scales.size:
        scales = _spread("scales", scales, axes, ones)
        return _scaled(shape, scales), scales
    sizes = _spread("sizes", sizes, axes, np.array(shape, np.int64))
    scales = (sizes / shape).astype(np.float32)
    if choose := _POLICIES[node.attributes.get("keep_aspect_ratio_policy", "stretch")]:
        ones[list(axes)] = choose(scales[list(axes)])
        return _scaled(shape, ones, 0.5), ones
    return sizes.tolist(), scales


def _resize(node: Node) -> SSAValue:
    if node.opset < 11:
        return _upsample(node)
    shape = node.shape(0)
    rank = len(shape)
    axes = axes_in(node.attributes.get("axes", range(rank)), rank)
    sizes, scales = _sizes_and_scales(node, axes)
    transformation = node.attributes.get("coordinate_transformation_mode")
    if transformation in ("align_corners", "tf_crop_and_resize"):
        # ONNX's tests divide by the fractional size here, and onnxruntime by the rounded one.
        whole = np.allclose(scales * shape, sizes, rtol=1e-6, atol=0)
        require(whole, f"{transformation} is ambiguous where a scale gives no whole size")
    if transformation != "tf_crop_and_resize":
        return _emit(node, sizes, scales)
    ends = [*axes, *(axis + rank for axis in axes)]
    roi = _spread("roi", _operand(node, 1), ends, np.repeat([0.0, 1.0], rank).astype(np.float32))
    return _emit(node, sizes, scales, roi=DenseArrayBase.from_list(f32, roi.tolist()))


READERS = {
    "Resize": Reader(
        _resize,
        constants=[1, 2, 3],
        choices=RESIZE_CHOICES | {"keep_aspect_ratio_policy": tuple(_POLICIES)},
        integers=True,
        note="with `align_corners` or `tf_crop_and_resize`, scales must give whole sizes",
    ),
    "Upsample": Reader(
        _upsample, constants=[1], choices={"mode": ("nearest", "linear")}, integers=True
    ),
}
