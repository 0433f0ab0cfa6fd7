"""The Python API answers a wrongly typed argument with a `PimError` that names it."""

from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.compiler import CompileOptions
from tests.assembler import image_of

NUMBERS = ("cores", "crossbar_size", "crossbar_count", "local_memory")
SMALL_CONV = Path(__file__).parents[2] / "examples" / "small_conv.mlir"


@pytest.mark.parametrize("option", [*CompileOptions.__annotations__, "observers"])
def test_any_option_of_a_wrong_type(option, model):
    for value in (object(), 2.5, b"x", [[1]], {1: 2}, np.ones(2), {3}):
        with pytest.raises(pimdsl.PimError, match=option.replace("_", ".")):
            pimdsl.lower(model, "onnx", **{option: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 3}, "target must be a preset's name .*, not the int 3"),
        ({"verify_each": "no"}, "True or False"),
        ({"outputs": "scores"}, "a list of names"),
        ({"chip_fields": ["adc_count"]}, "a dict"),
        ({"observers": print}, "a list of functions"),
    ],
)
def test_the_message_says_what_to_give(options, message, model):
    with pytest.raises(pimdsl.PimError, match=message):
        pimdsl.compile(model, **options)


def test_numpy_numbers_are_numbers():
    options = dict.fromkeys(NUMBERS, np.int64(64)) | {"local_memory": 4096.0}
    assert pimdsl.compile(SMALL_CONV, **options).image.chip.cores == 64


def test_the_methods_of_a_program():
    program = pimdsl.Program(image_of(""))
    for name, call in (
        ("directory", lambda: program.save(3)),
        ("directory", lambda: program.load(None)),
        ("target", lambda: program.time(3)),
        ("chip_fields", lambda: program.time(chip_fields="adc_count=1")),
        ("progress", lambda: program.time(progress=True)),
        ("progress", lambda: program.run({}, progress=True)),
    ):
        with pytest.raises(pimdsl.PimError, match=f"{name} must be"):
            call()
