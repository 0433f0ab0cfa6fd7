"""How the range of an activation and the integers of a weight are chosen."""

import numpy as np
import pytest

from pimdsl.transforms.spatial_quantize.ranges import least_error_range
from pimdsl.transforms.spatial_quantize.weights import quantize_weights

ANYWHERE = (-np.inf, np.inf)


def squared_error(values, low, high, bits):
    step = (high - low) / (2**bits - 1)
    return np.square(np.clip(np.rint(values / step) * step, low, high) - values).sum()


@pytest.mark.parametrize("bits", [3, 4, 6])
def test_a_range_is_about_the_best_of_all(bits):
    values = np.random.default_rng(bits).exponential(size=50_000).astype(np.float32)
    low, high = least_error_range(values, bits, ANYWHERE)
    least = min(squared_error(values, 0, end, bits) for end in np.linspace(1, 15, 100))
    assert low == 0 and high < values.max()
    assert squared_error(values, low, high, bits) < 1.05 * least


def test_a_range_leaves_room_beyond_a_few_samples():
    values = np.random.default_rng(0).standard_normal(40, np.float32)
    low, high = least_error_range(values, 8, ANYWHERE)
    assert low < values.min() and values.max() < high


def test_a_range_ends_where_the_values_saturate():
    pixels = np.random.default_rng(0).integers(0, 256, 50_000).astype(np.float32)
    assert least_error_range(pixels, 8, ANYWHERE) == (0, 255)


def test_a_range_keeps_to_what_is_possible():
    values = np.random.default_rng(0).exponential(size=40).astype(np.float32)
    assert least_error_range(values, 8, (0, 3)) == (0, 3)


def test_each_channel_has_its_own_scale():
    weights = np.random.default_rng(0).standard_normal((2, 50), np.float32) * np.float32(
        [[1], [40]]
    )
    (whole,), scale, is_exact, _ = quantize_weights(weights, 8)
    assert not is_exact
    assert np.abs(whole).max(axis=1).tolist() == [127, 127]
    assert (np.abs(whole * scale[:, None] - weights) <= 0.501 * scale[:, None]).all()


def test_narrow_weights_clip_their_outliers():
    weights = np.random.default_rng(0).standard_normal((1, 2000), np.float32)
    (whole,), scale, *_ = quantize_weights(weights, 3)
    peak = np.abs(weights).max()
    unclipped = np.rint(weights / peak * 3) * peak / 3
    assert np.square(whole * scale - weights).sum() < np.square(unclipped - weights).sum() / 2


def test_weights_on_a_grid_keep_it():
    whole = np.array([[-128, 3, 127, 0], [5, -7, 1, 2]])
    weights = (whole * [[0.013], [7.7]]).astype(np.float32)
    (found,), scale, is_exact, _ = quantize_weights(weights, 8)
    assert is_exact and found.tolist() == whole.tolist()
    np.testing.assert_allclose(scale, [0.013, 7.7], rtol=1e-6)


def test_weights_with_a_zero_point_stay_exact_as_two_matrices():
    whole = np.array([[0, 1, 255, 77]]) - 40
    weights = quantize_weights((whole * 0.01).astype(np.float32), 8)
    assert weights.total.tolist() == whole.tolist()
    assert [term.dtype for term in weights.terms] == [np.int8, np.int8]


def test_a_channel_of_zeros_has_a_scale():
    weights = np.float32([[0, 0], [0.31, -np.pi]])
    assert quantize_weights(weights, 8).scale.all()
