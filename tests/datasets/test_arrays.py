"""Samples that come as arrays: in memory, in .npy files and in .npz files."""

import tracemalloc

import numpy as np
import pytest

from pimdsl import Dataset, PimError, PimNote
from pimdsl.datasets import Samples
from pimdsl.target.image import Port

pytestmark = pytest.mark.filterwarnings("error::pimdsl.PimNote")

IMAGES = np.random.default_rng(0).uniform(0, 255, (10, 3, 4, 6)).astype(np.float32)
LAST = np.moveaxis(IMAGES, 1, 3)


def port(*shape, name="x", dtype="float32"):
    return Port(name, shape, 0, (), dtype)


def read(source, *ports):
    samples = Samples(source, ports)
    return samples.read_some(samples.runs)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, np.save])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda x: x.astype(">f8")])
def test_any_rows_of_any_file(tmp_path, save, form):
    path = tmp_path / ("data.npy" if save is np.save else "data.npz")
    save(path, form(IMAGES))
    samples = Samples(path, [port(1, 3, 4, 6)])
    for runs in ([7, 8], [0, 9, 9], [3]):
        np.testing.assert_array_equal(samples.read(runs)["x"], IMAGES[runs, None])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_file_is_not_held_in_memory(tmp_path, save):
    save(tmp_path / "data.npz", x=np.zeros((4000, 4000), np.float32))
    tracemalloc.start()
    samples = Samples(tmp_path / "data.npz", [port(1, 4000)])
    for start in range(0, 4000, 100):
        samples.read(range(start, start + 100))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


def test_an_only_input_takes_the_only_array_that_is_no_list(tmp_path):
    np.savez(tmp_path / "d.npz", names=np.array([["cat"]]), ids=np.arange(10), pictures=IMAGES)
    np.testing.assert_array_equal(read(tmp_path / "d.npz", port(3, 4, 6))["x"], IMAGES)


def test_several_inputs_from_an_npz_from_files_or_from_their_folder(tmp_path):
    arrays = {"a": IMAGES, "b": np.arange(20.0).reshape(10, 2), "labels": np.arange(10)}
    np.savez(tmp_path / "all.npz", **arrays, names=np.array(["an unused array"] * 10))
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    files = {name: tmp_path / f"{name}.npy" for name in arrays}
    for source in (tmp_path / "all.npz", files, tmp_path):
        samples = Samples(Dataset(source, scale=2), [port(1, 3, 4, 6, name="a"), port(2, name="b")])
        stacks = samples.read([4])
        np.testing.assert_array_equal(stacks["a"], 2 * IMAGES[4:5, None])
        assert stacks["b"].tolist() == [[8, 9]], "only the image is scaled"
        assert samples.labels().read(np.array([4]), (10,)) == [4]


@pytest.mark.parametrize(
    ("stored", "shape", "expected", "said"),
    [
        (LAST, (1, 3, 4, 6), IMAGES, "channels last"),
        (LAST[:, None], (1, 3, 4, 6), IMAGES, "channels last"),
        (LAST, (3, 4, 6), IMAGES, "channels last"),
        (IMAGES, (1, 4, 6, 3), LAST, "channels first"),
        (IMAGES[:, 0], (1, 1, 4, 6), IMAGES[:, 0], "no channel axis"),
        (IMAGES[:, 0], (1, 4, 6, 1), IMAGES[:, 0], "no channel axis"),
        (IMAGES[:, 0], (1, 24), IMAGES[:, 0], "flattened"),
    ],
)
def test_another_layout_is_recognised_and_said(stored, shape, expected, said):
    with pytest.warns(PimNote, match=said):
        stack = read(stored, port(*shape))["x"]
    np.testing.assert_array_equal(stack, expected.reshape(10, *shape))


@pytest.mark.parametrize("is_last", [False, True])
def test_crop_scale_mean_and_deviation(is_last):
    mean, std = np.array([0.1, 0.2, 0.3]), np.array([1, 2, 4])
    expected = (LAST[:, 1:3, 2:4] / 255 - mean) / std
    data = Dataset(LAST if is_last else IMAGES, crop=2, scale=1 / 255, mean=mean, std=std)
    stack = read(data, port(1, 2, 2, 3) if is_last else port(1, 3, 2, 2))["x"][:, 0]
    np.testing.assert_allclose(stack if is_last else np.moveaxis(stack, 1, 3), expected, rtol=1e-6)


def test_a_batch_axis_takes_several_samples_and_the_last_fills_up():
    with pytest.warns(PimNote, match="batch of 4"):
        samples = Samples(IMAGES, [port(4, 3, 4, 6)])
    assert (samples.count, samples.runs, samples.rows_of([2]).tolist()) == (10, 3, [8, 9])
    np.testing.assert_array_equal(samples.read([2])["x"], IMAGES[None, [8, 9, 9, 9]])


def test_whole_batches_have_a_mean_for_each_channel():
    batches, mean = IMAGES[..., :3].reshape(5, 2, 3, 4, 3), np.array([1, 2, 3])
    stack = read(Dataset(batches, mean=mean), port(2, 3, 4, 3))["x"]
    np.testing.assert_allclose(stack, batches - mean[:, None, None], rtol=1e-6)


def test_a_limit_spreads_over_all_samples():
    data = Dataset(np.arange(10.0)[:, None], limit=4)
    assert read(data, port(1))["x"].ravel().tolist() == [0, 3, 6, 9]


def test_pixels_for_floats_get_a_note_and_for_bytes_none():
    pixels = IMAGES.astype(np.uint8)
    with pytest.warns(PimNote, match="pixels from 0 to 255"):
        assert read(pixels, port(1, 3, 4, 6))["x"].dtype == np.float32
    assert read(pixels, port(1, 3, 4, 6, dtype="uint8"))["x"].dtype == np.uint8


def spoiled(value):
    images = IMAGES.round().astype(np.float64)
    images[7, 1, 2, 3] = value
    return images


@pytest.mark.parametrize(
    ("arrays", "steps", "dtype", "message"),
    [
        ({"x": spoiled(np.nan)}, {}, "float32", r"d\.npz\['x'\]: sample 7 of 'x' holds NaN"),
        ({"x": spoiled(1e300)}, {}, "float32", r"sample 7 .* 1e\+300, and input 'x' takes float32"),
        ({"x": spoiled(0.5)}, {}, "uint8", "sample 7 .* 0.5, and input 'x' takes uint8"),
        ({"x": spoiled(-1)}, {}, "uint8", "sample 7 .* -1, and"),
        ({"x": IMAGES[..., :5]}, {}, "float32", r"d\.npz.*Nx3x4x6, not 10x3x4x5; --resize"),
        ({"x": IMAGES.swapaxes(1, 2)}, {}, "float32", "not 10x4x3x6"),
        ({"x": IMAGES[:0]}, {}, "float32", "no samples"),
        ({"x": np.float32(1)}, {}, "float32", "not one number"),
        ({"x": np.array(["a"])}, {}, "float32", r"d\.npz\['x'\].*not real numbers"),
        ({"images": IMAGES, "y": IMAGES}, {}, "float32", "must be called 'labels'"),
        ({"x": IMAGES}, {"mean": [1, 2]}, "float32", "--mean has 2 numbers.*needs 1 or 3"),
        ({"x": IMAGES}, {"crop": 5}, "float32", "sample 0 .* too small for a crop of 5x5"),
        ({"x": IMAGES}, {"crop": 2}, "float32", "--resize and --crop do not give that"),
    ],
)
def test_bad_arrays(tmp_path, arrays, steps, dtype, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(PimError, match=message):
        read(Dataset(tmp_path / "d.npz", **steps), port(1, 3, 4, 6, dtype=dtype))


@pytest.mark.parametrize("name", ["cut.npy", "cut.npz"])
def test_a_file_that_is_cut_short(tmp_path, name):
    (np.save if name.endswith("y") else np.savez)(path := tmp_path / name, IMAGES)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(PimError, match=f"{name} is damaged"):
        read(path, port(1, 3, 4, 6))


@pytest.mark.parametrize(
    "steps",
    [{"std": 0}, {"scale": "1"}, {"mean": [np.nan]}, {"resize": 0}, {"crop": (1, 2, 3)}],
)
def test_bad_steps(steps):
    with pytest.raises(PimError, match=f"{next(iter(steps))} must be"):
        Dataset(IMAGES, **steps)


def classes_of(labels):
    samples = Samples(Dataset(np.zeros((3, 2)), labels=labels), [port(1, 2)])
    return samples.labels().read(np.arange(3), (4,)).tolist()


def test_labels_in_every_form(tmp_path):
    numbers = np.array([2, 0, 3])
    np.save(tmp_path / "y.npy", numbers)
    (tmp_path / "y.txt").write_text("2\r\n0\n 3\n\n")
    one_hot, files = np.eye(4)[numbers], list(tmp_path.iterdir())
    for labels in (numbers, numbers[:, None] * 1.0, one_hot, 0.9 * one_hot + 0.025, *files):
        assert classes_of(labels) == [2, 0, 3]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 4, 2], "sample 1 has the label 4.*0 to 3; do yours count from 1"),
        ([1, 2, -1], "sample 2 has the label -1"),
        ([1, 0.5, 2], "sample 1 has the label 0.5"),
        ([np.nan, 1, 2], "sample 0 has the label nan"),
        ([1, 2], "has 2 labels, and .* has 3 samples"),
        ([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]], "sample 1 is not one-hot"),
        (["cat", "dog", "cat"], "must be real numbers"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(PimError, match=message):
        classes_of(labels)
