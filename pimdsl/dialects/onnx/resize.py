"""Resampling. Along each axis, an output element is a weighted sum of a few input elements."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from pimdsl.dialects.onnx.base import (
    FLOAT_LIST,
    OnnxOp,
    float_prop,
    int_prop,
    require_choice,
    string_prop,
)
from pimdsl.dialects.pim.constants import Floats
from pimdsl.ir.shapes import Shape, require
from pimdsl.ir.syntax import INT_LIST, Ints

_ROUNDINGS = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}

RESIZE_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "nearest_mode": tuple(_ROUNDINGS),
    "coordinate_transformation_mode": (
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ),
}


@dataclass(frozen=True)
class Taps:
    """Output i along `axis` is the sum over t of `weights[t, i] * input[indices[t, i]]`."""

    axis: int
    indices: Ints
    weights: Floats
    """Shaped to broadcast along `axis`."""


def _cubic(distance: NDArray[np.float64], a: float) -> NDArray[np.float64]:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.select([distance <= 1, distance < 2], [near, far])


@irdl_op_definition
class ResizeOp(OnnxOp):
    """Resamples to the shape `sizes`. `scales` and `roi`, if given, cover every axis.

    ```mlir
    %r = onnx.Resize %x {sizes = array<i64: 1, 3, 8, 8>, mode = "linear"}
        : (tensor<1x3x4x4xf32>) -> tensor<1x3x8x8xf32>
    ```
    """

    name = "onnx.Resize"

    sizes = prop_def(INT_LIST)
    scales = opt_prop_def(FLOAT_LIST)
    roi = opt_prop_def(FLOAT_LIST)
    mode = string_prop("nearest")
    nearest_mode = string_prop("round_prefer_floor")
    coordinate_transformation_mode = string_prop("half_pixel")
    cubic_coeff_a = float_prop(-0.75)
    exclude_outside = int_prop(0)
    extrapolation_value = float_prop(0.0)
    antialias = int_prop(0)

    def infer_shape(self) -> Shape:
        rank = len(self.shapes[0])
        for name, choices in RESIZE_CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        require(len(self.sizes) == rank, f"sizes must hold {rank} numbers")
        if self.scales is not None:
            valid = [0 < scale < np.inf for scale in self.scales.get_values()]
            require(valid == [True] * rank, f"scales must hold {rank} positive numbers")
        if self._crops:
            valid = [] if self.roi is None else np.isfinite(self.roi.get_values()).tolist()
            require(valid == [True] * 2 * rank, f"roi must hold {2 * rank} finite numbers")
        return self.sizes.get_values()

    @property
    def _crops(self) -> bool:
        return self.coordinate_transformation_mode.data == "tf_crop_and_resize"

    def _scale(self, axis: int) -> np.float32:
        if self.scales is not None:
            return np.float32(self.scales.get_values()[axis])
        return np.float32(self.sizes.get_values()[axis] / self.shapes[0][axis])

    def _places(self, axis: int) -> Floats:
        """Where each output lies on the input's axis; in float32, which decides the ties."""
        size, count, scale = self.shapes[0][axis], self.sizes.get_values()[axis], self._scale(axis)
        outputs = np.arange(count, dtype=np.float32)
        centres = (outputs + 0.5) / scale
        match self.coordinate_transformation_mode.data:
            case "tf_crop_and_resize":
                assert self.roi is not None
                roi = np.array(self.roi.get_values(), np.float32)
                start, end = roi.reshape(2, -1)[:, axis]
                if count == 1:
                    return outputs + (start + end) / 2 * (size - 1)
                return start * (size - 1) + outputs * (end - start) * (size - 1) / (count - 1)
            case _ if scale == 1:
                return outputs
            case "asymmetric":
                return outputs / scale
            case "align_corners":
                return (outputs * (size - 1) / max(count - 1, 1)).astype(np.float32)
            case "tf_half_pixel_for_nn":
                return centres
            case "pytorch_half_pixel" if count == 1:
                return outputs
            case "half_pixel_symmetric":
                return centres + np.float32(size / 2 * (1 - count / (scale * size)) - 0.5)
            case _:
                return centres - 0.5

    def _filter(self, axis: int) -> tuple[Ints, NDArray[np.float64]]:
        places = self._places(axis).astype(np.float64)
        if self.mode.data == "nearest":
            nearest = _ROUNDINGS[self.nearest_mode.data](places)
            return nearest.astype(np.int64)[None], np.ones((1, len(places)))
        size, linear = self.shapes[0][axis], self.mode.data == "linear"
        narrowing = min(float(self._scale(axis)), 1) if self.antialias.value.data else 1
        reach = ceil((1 if linear else 2) / narrowing)
        indices = np.floor(places).astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
        distance = np.abs(indices - places) * narrowing
        a = self.cubic_coeff_a.value.data
        weights = np.maximum(1 - distance, 0) if linear else _cubic(distance, a)
        if self.exclude_outside.value.data:
            weights[(indices < 0) | (indices >= size)] = 0
        total = weights.sum(0)
        used = weights.any(1)
        return indices[used], weights[used] / np.where(total == 0, 1, total)

    def _along(self, axis: int) -> Shape:
        return tuple(n if each == axis else 1 for each, n in enumerate(self.sizes.get_values()))

    def taps(self) -> list[Taps]:
        """The taps of every axis, innermost first."""
        found: list[Taps] = []
        for axis, size in reversed(list(enumerate(self.shapes[0]))):
            indices, weights = self._filter(axis)
            weights = weights.astype(np.float32).reshape(-1, *self._along(axis))
            found.append(Taps(axis, np.clip(indices, 0, size - 1), weights))
        return found

    def inside(self) -> NDArray[np.bool_]:
        """Broadcasts to the result, and is false where that is `extrapolation_value`."""
        mask = np.ones((), np.bool_)
        for axis, size in enumerate(self.shapes[0] if self._crops else ()):
            places = self._places(axis).reshape(self._along(axis))
            if not (within := (places >= 0) & (places <= size - 1)).all():
                mask = mask & within
        return mask
