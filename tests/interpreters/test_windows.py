"""The window kernels against plain loops."""

import numpy as np
import pytest

from pimdsl.interpreters.integers import narrowed
from pimdsl.interpreters.windows import convolve, pool


def window_at(images, position, kernel, pads, strides, dilations, fill):
    window = np.full((*images.shape[:2], *kernel), fill, "f4")
    for tap in np.ndindex(*kernel):
        at = np.multiply(position, strides) + np.multiply(tap, dilations) - pads[: len(kernel)]
        if (at >= 0).all() and (at < images.shape[2:]).all():
            window[:, :, *tap] = images[:, :, *at]
    return window.reshape(*images.shape[:2], -1)


@pytest.mark.parametrize("seed", range(18))
def test_against_loops(seed):
    rng, rank, group = np.random.default_rng(seed), 1 + seed % 3, 1 + seed % 2
    kernel, strides, dilations = rng.integers(1, 3, (3, rank))
    pads = rng.integers(0, 2, 2 * rank)
    images = rng.standard_normal((2, 2 * group, *rng.integers(3, 5, rank)), "f4")
    weight, bias = rng.standard_normal((3 * group, 2, *kernel), "f4"), rng.random(3 * group, "f4")
    geometry = pads, strides, dilations
    convolved = convolve(images, weight, bias, *geometry, group)
    means, maxima = (pool(kind, images, kernel, *geometry) for kind in ("mean", "max"))
    reach = images.shape[2:] + pads[:rank] + pads[rank:] - (kernel - 1) * dilations - 1
    assert convolved.shape[2:] == means.shape[2:] == tuple(reach // strides + 1)
    for position in np.ndindex(*convolved.shape[2:]):
        zeros, lowest = (window_at(images, position, kernel, *geometry, f) for f in (0, -np.inf))
        sums = np.einsum("ngk,gok->ngo", zeros.reshape(2, group, -1), weight.reshape(group, 3, -1))
        np.testing.assert_allclose(convolved[..., *position], sums.reshape(2, -1) + bias, atol=1e-5)
        np.testing.assert_allclose(means[..., *position], zeros.mean(-1), atol=1e-6)
        np.testing.assert_array_equal(maxima[..., *position], lowest.max(-1))


@pytest.mark.parametrize(
    ("pixel", "padding", "dtype"), [(-4095, 0, "f4"), (-4097, 0, "f8"), (1, 4097, "f8")]
)
def test_whole_numbers_are_narrowed_only_where_all_sums_stay_exact(pixel, padding, dtype):
    images, weight = np.full((1, 1, 2), float(pixel)), np.array([[[2048.0, 2049.0]]])
    operands = narrowed(images, weight, padding)
    assert [each.dtype for each in operands] == [np.dtype(dtype)] * 2
    sums = convolve(*operands, None, [2, 0], [2], [1], fill=padding)
    assert sums.ravel().tolist() == [padding * 4097, pixel * 4097]
