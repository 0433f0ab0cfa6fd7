"""Convolution and pooling on numpy, for any number of image axes.

Images are `N x C x ...`. `pads` holds the low pad of each image axis, and then the high ones.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Sizes = Sequence[int]


def windows(
    images: Array, kernel: Sizes, pads: Sizes, strides: Sizes, dilations: Sizes, fill: float = 0
) -> Array:
    """A view of shape `N x C x positions... x kernel...`."""
    rank = len(kernel)
    borders = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(images, borders, constant_values=fill)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    view = sliding_window_view(padded, (*padded.shape[:2], *spans))[0, 0]
    view = np.moveaxis(view, (rank, rank + 1), (0, 1))
    return view[..., *(slice(None, None, step) for step in (*strides, *dilations))]


def convolve(
    images: Array,
    weight: Array,
    bias: Array | None,
    pads: Sizes,
    strides: Sizes,
    dilations: Sizes,
    group: int = 1,
    fill: float = 0,
) -> Array:
    """`weight` is `outputs x (C / group) x kernel...`."""
    rank = images.ndim - 2
    patches = windows(images, weight.shape[2:], pads, strides, dilations, fill)
    batch, positions = len(images), patches.shape[2 : 2 + rank]
    kernel_first = np.moveaxis(patches, range(2, 2 + rank), range(-rank, 0))
    columns = kernel_first.reshape(batch, group, weight[0].size, -1)
    products = weight.reshape(group, len(weight) // group, -1) @ columns
    result = products.reshape(batch, len(weight), *positions)
    return result if bias is None else result + bias.reshape(-1, *[1] * rank)


def pool(
    kind: str,
    images: Array,
    kernel: Sizes,
    pads: Sizes,
    strides: Sizes,
    dilations: Sizes,
    fill: float | None = None,
) -> Array:
    """The "sum", "mean" or "max" of each window. Padding is `fill`, or else neutral."""
    neutral = -np.inf if kind == "max" else 0
    view = windows(images, kernel, pads, strides, dilations, neutral if fill is None else fill)
    if kind == "max":  # tap by tap is several times as quick, and no order changes a maximum
        return reduce(np.maximum, (view[..., *tap] for tap in np.ndindex(*kernel)))
    return REDUCTIONS[kind](view, axis=tuple(range(-len(kernel), 0)))


REDUCTIONS: dict[str, Any] = {"sum": np.sum, "mean": np.mean, "max": np.max}
