"""Folders of images."""

import sys

import numpy as np
import pytest

from pimdsl import Dataset, PimError, PimNote
from pimdsl.datasets import Samples
from pimdsl.target.image import Port

Image = pytest.importorskip("PIL.Image")

pytestmark = pytest.mark.filterwarnings("ignore:.*pixels from 0 to 255")

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
GREY = PIXELS[..., 0]


def write(path, pixels=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(path, **options)


def opened(source, shape=(1, 4, 6, 3), **steps):
    return Samples(Dataset(source, **steps), [Port("x", shape, 0, ())])


def first(source, shape=(1, 4, 6, 3), **steps):
    return opened(source, shape, **steps).read([0])["x"][0, 0]


def classes_in(root, count, **steps):
    samples = opened(root, **steps)
    return samples.labels().read(np.arange(samples.count), (count,)).tolist()


def test_labels_for_numbered_images_get_a_note_on_their_order(tmp_path):
    for name in ("2.png", "10.png"):
        write(tmp_path / name)
    with pytest.warns(PimNote, match="10.png is before .*2.png"):
        opened(tmp_path, labels=[0, 1]).labels()


def test_every_kind_of_image_gives_upright_pixels(tmp_path):
    palette, turned = Image.fromarray(PIXELS).quantize(), Image.Exif()
    turned[0x0112] = 6  # to be turned clockwise
    write(tmp_path / "alpha.png", np.dstack([PIXELS, GREY]))
    write(tmp_path / "palette.png", palette, transparency=b"\0\1")
    write(tmp_path / "turned.PNG", np.rot90(PIXELS), exif=turned)
    write(tmp_path / "grey.png", GREY)
    write(tmp_path / "deep.png", GREY.astype(np.uint16) * 257)
    for name in ("alpha.png", "palette.png", "turned.PNG"):
        np.testing.assert_array_equal(first(tmp_path / name), PIXELS)
    np.testing.assert_array_equal(first(tmp_path / "grey.png"), np.dstack([GREY] * 3))
    with pytest.warns(PimNote, match="16-bit"):
        np.testing.assert_array_equal(first(tmp_path / "deep.png"), np.dstack([GREY] * 3))


@pytest.mark.parametrize("shape", [(1, 1, 4, 6), (1, 4, 6, 1), (1, 4, 6), (1, 24)])
def test_an_input_of_one_channel(tmp_path, shape):
    write(tmp_path / "a.png", np.dstack([GREY] * 3))
    with pytest.warns(PimNote, match="turned grey"):
        np.testing.assert_array_equal(first(tmp_path, shape).ravel(), GREY.ravel())


def test_resizing_is_the_same_for_files_and_arrays(tmp_path):
    write(tmp_path / "a.png")
    larger = Image.fromarray(PIXELS).resize((12, 8), Image.Resampling.BILINEAR)
    expected = np.moveaxis(np.asarray(larger)[1:7, 3:9], 2, 0)
    for source in (tmp_path, np.moveaxis(PIXELS, 2, 0)[None]):
        for resize in (8, (8, 12)):
            actual = first(source, (1, 3, 6, 6), resize=resize, crop=6)
            np.testing.assert_array_equal(actual, expected)


def test_class_folders_are_numbered_in_order_and_litter_is_skipped(tmp_path):
    for name in ("dog/b.png", "dog/deeper/a.png", "ant/z.png", ".cache/a.png", "__MACOSX/a.png"):
        write(tmp_path / name)
    (tmp_path / "cat").mkdir()
    for name in ("dog/._b.png", "dog/Thumbs.db", "README.txt", "ant/boxes.txt"):
        (tmp_path / name).write_text("no image")
    (tmp_path / "dog/loop").symlink_to(tmp_path / "dog")
    with pytest.warns(PimNote, match=r"left out: .*boxes\.txt$"):
        assert classes_in(tmp_path, 3) == [0, 2, 2]


def test_a_folder_named_by_a_number_is_that_class(tmp_path):
    for name in ("10", "2", "007"):
        write(tmp_path / name / "a.png")
    with pytest.warns(PimNote, match="2 is before 10"):
        assert classes_in(tmp_path, 20) == [7, 10, 2]
    with pytest.raises(PimError, match="10: the classes are 0 to 9"):
        classes_in(tmp_path, 10)


def test_fewer_folders_than_classes_need_their_names(tmp_path):
    for name in ("n02", "great owl"):
        write(tmp_path / "val" / name / "a.png")
    with pytest.raises(PimError, match="2 class folders .* 3 scores.*--classes"):
        classes_in(tmp_path / "val", 3)
    (names := tmp_path / "names.txt").write_text("n02 goldfish\nn01 tench\ngreat owl\n")
    assert classes_in(tmp_path / "val", 3, classes=names) == [2, 0]
    with pytest.raises(PimError, match="must name .*great owl once"):
        classes_in(tmp_path / "val", 2, classes=["n02", "owl"])


def test_a_flat_folder_has_labels_only_if_they_are_given(tmp_path):
    write(tmp_path / "a.png"), write(tmp_path / "b.png")
    assert opened(tmp_path).labels() is None
    assert classes_in(tmp_path, 5, labels=[4, 1]) == [4, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("<html>"), "cannot be read: it is no image"),
        (lambda path: path.write_bytes(path.read_bytes()[:70]), "cannot be read"),
        (lambda path: write(path, PIXELS[:3]), "is 3x6, .* takes 4x6; give --resize 4x6"),
    ],
)
def test_a_bad_image_is_named(tmp_path, spoil, message):
    write(tmp_path / "a.png"), write(tmp_path / "b.png")
    spoil(tmp_path / "b.png")
    with pytest.raises(PimError, match=rf"b\.png \(sample 1\) {message}"):
        opened(tmp_path).read([0, 1])


def test_bad_folders(tmp_path, monkeypatch):
    with pytest.raises(PimError, match="no .npy files, and no images"):
        opened(tmp_path)
    write(tmp_path / "cat/a.png")
    with pytest.raises(PimError, match="takes none with 1, 3 or 4 channels"):
        opened(tmp_path, (1, 8, 8, 8))
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(PimError, match="needs Pillow.*`images` extra"):
        first(tmp_path)
    (tmp_path / "stray.png").touch()
    with pytest.raises(PimError, match=r"stray\.png lies beside the class folders"):
        opened(tmp_path)
