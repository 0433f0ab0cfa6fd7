import contextlib
import json
from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.target.image import Port
from pimdsl.target.load import load_listing, load_program
from pimdsl.target.save import save_program
from pimdsl.target.scaling import Scaling
from pimdsl.tools.cli import main
from tests.assembler import image_of, integer_image, mutations
from tests.target.test_program_files import contents, delete_checksums, edit

TEXT = (
    "sldi r0 0; sldi r1 0; sldi r2 1100; sldi r3 1200; sldi r4 0; sldi r5 2048; "
    "ld r0 r0 0 0 1026; sldi r1 1024; mvmul r2 r1 8 0 0; setbw 8 24; vlut r3 r2 r0 0 0 2; "
    "st r4 r3 0 0 6"
)
IMAGE = replace(
    integer_image(TEXT, matrices=[[[1, 0], [0, -1]]], constants=np.arange(1024) % 251, x=2),
    outputs=(Port("y", (2, 1), 2048, (1, 0), "float32", 24, Scaling(((0.1,), (3.0,)), -7)),),
)


@pytest.fixture
def saved(tmp_path):
    save_program(IMAGE, tmp_path / "out", emit_json=True)
    return tmp_path / "out"


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_an_integer_program_is_saved_whole(saved, tmp_path):
    manifest, image = manifest_of(saved), load_program(saved)
    assert [manifest[key] for key in ("format", "values", "extensions")] == [2, "integer", ["vlut"]]
    place = {"name": "y", "shape": [2, 1], "address": 2048, "order": [1, 0]}
    meaning = {"dtype": "float32", "bits": 24, "scale": [[0.1], [3.0]], "zero_point": -7}
    assert manifest["outputs"] == [place | meaning]
    assert (image.values, image.inputs, image.outputs) == ("integer", IMAGE.inputs, IMAGE.outputs)
    assert (image.constants.dtype, image.matrices[0].dtype) == (np.uint8, np.int8)
    ours, loaded = (Program(each).run({"x": [3, -4]})["y"] for each in (IMAGE, image))
    assert ours.tolist() == loaded.tolist()
    save_program(image, tmp_path / "again", emit_json=True)
    assert contents(tmp_path / "again") == contents(saved)


@pytest.mark.parametrize(("dtype", "version"), [("float32", 1), ("uint8", 2), ("int32", 2)])
def test_an_ideal_program_has_the_oldest_format_that_holds_it(tmp_path, dtype, version):
    image = image_of("", x=2)
    image = replace(image, inputs=(replace(image.inputs[0], dtype=dtype),))
    save_program(image, tmp_path)
    manifest = manifest_of(tmp_path)
    assert (manifest["format"], manifest["values"]) == (version, "ideal")
    assert (
        list(manifest["inputs"][0]) == ["name", "shape", "address", "order", "dtype"][: 3 + version]
    )
    assert load_program(tmp_path).inputs == image.inputs


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format": 2', b'"format": 1', "in format 1, 'values' must be \"ideal\""),
        (b'"integer"', b'"analog"', 'must be "ideal" or "integer"'),
        (b'"integer"', b'"ideal"', "is uint8, not float32"),
        (b'"bits": 24, ', b"", r"outputs\[0\].bits is missing"),
        (b'"bits": 24', b'"bits": 65', "'y' must have 2 to 64 bits"),
        (b'"bits": 24', b'"bits": 24, "range": [0, 1.5]', "range of 'y' must be two integers"),
        (b'"bits": 24', b'"bits": 24, "range": [1, 0]', "must have its least value first"),
        (b'"address": 2048', b'"address": 4091', "global memory"),
        (b'"float32"', b'"object"', "dtype of 'y' cannot be 'object'"),
        (b'"float32"', b"[]", "dtype of 'y' cannot be"),
        (b"[[0.1], [3.0]]", b"[[0.1], [0]]", "scale cannot be 0"),
        (b"[[0.1], [3.0]]", b"[2, 2, 2]", r"scale does not broadcast to \[2, 1\]"),
        (b"[[0.1], [3.0]]", b"[[0.1], 3]", "scale cannot be"),
        (b"[[0.1], [3.0]]", b"[]", "scale cannot be"),
        (b'"zero_point": -7', b'"zero_point": "7"', "zero_point cannot be '7'"),
    ],
)
def test_damaged_manifest(saved, old, new, message):
    edit(saved / "manifest.json", old, new)
    delete_checksums(saved, "manifest.json")
    with pytest.raises(PimError, match=message):
        load_program(saved)


def test_a_changed_scale_is_refused_by_the_checksum(saved):
    edit(saved / "manifest.json", b"0.1", b"0.2")
    with pytest.raises(PimError, match="manifest.json has changed"):
        load_program(saved)


def test_any_damage_to_the_manifest_gives_a_clean_error(saved):
    manifest = manifest_of(saved)
    del manifest["crc32"]
    ran = 0
    for mutant in mutations(json.dumps(manifest).encode(), seed=0, count=100):
        (saved / "manifest.json").write_bytes(mutant)
        with contextlib.suppress(PimError):
            ran += len(Program.load(saved).run({"x": [1, 2]}))
    assert 0 < ran < 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"constants": np.zeros(4, np.int8)}, "constants are uint8, not int8"),
        ({"matrices": (np.ones((2, 2), np.float32),)}, "matrix 0 cannot be float32"),
        ({"matrices": (np.full((2, 2), 128),)}, "matrix 0 needs 9 bits"),
        ({"inputs": (Port("x", (2,), 0, (0,)),)}, "'x' needs bits, a scale and a zero point"),
        ({"values": "ideal"}, "'x' has bits or a scale, which need integer values"),
    ],
)
def test_data_that_does_not_suit_the_values_is_not_saved(tmp_path, change, message):
    with pytest.raises(PimError, match=message):
        save_program(replace(IMAGE, **change), tmp_path)


def test_the_json_form_and_the_disassembly_hold_a_look_up(saved, capsys):
    assert not main(["disassemble", str(saved)])
    assert "vlut r3, r2, r0, offset_select=0, offset_value=0, len=2" in capsys.readouterr().out
    for name in ("core_0.pim", "manifest.json"):
        (saved / name).unlink()
    assert np.array_equal(load_listing(saved).cores[0].code, IMAGE.cores[0].code)


def test_an_integer_program_is_timed_only_on_a_chip_that_it_fits(saved, capsys):
    assert not main(["time", str(saved), "--target", "mesh64"])
    assert main(["time", str(saved), "--set", "weight_bits=4"])
    assert "it needs weight_bits 8" in capsys.readouterr().err


def test_a_whole_scale_does_not_wrap_a_wide_output():
    stored = np.array([2**62 + 1])
    assert Scaling(4, -1).dequantize(stored) == 2.0**64
    assert Scaling().dequantize(stored).tolist() == [2**62 + 1]
