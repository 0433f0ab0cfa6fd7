import math

import pytest
from xdsl.context import Context
from xdsl.parser import Parser

from pimdsl.dialects.pim import PIM, TargetAttr
from pimdsl.errors import PimError
from pimdsl.target.chip_file import chip_document
from pimdsl.target.presets import RRAM144
from pimdsl.target.settings import parse_settings


def chip_with(text):
    return RRAM144.with_fields(parse_settings(f"analog.{each}" for each in text.split()))


def test_the_defaults_are_written_nowhere():
    assert "analog" not in chip_document(RRAM144)["pimdsl"]
    assert chip_with("on_off_ratio=inf adc_range=unit") == RRAM144
    assert RRAM144.with_fields({"on_off_ratio": math.inf}) == RRAM144


def test_the_settings_survive_printing():
    chip = chip_with("adc_range=41.3 encoding=offset read_noise=1e-7 drift_compensation=true")
    context = Context()
    context.load_dialect(PIM)
    text = str(TargetAttr(chip))
    assert "analog.adc_range = 41.3" in text
    assert Parser(context, text).parse_attribute().chip == chip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("encoding=ofset", "differential or offset, not 'ofset'; did you mean 'offset'"),
        ("adc_range=0", "unit, full, calibrated, ideal or a number above 0"),
        ("adc_range=nan", "out of range"),
        ("on_off_ratio=1", "inf or a number above 1"),
        ("on_resistance=0", "must be a number above 0"),
        ("read_noise=-1", "analog.read_noise must be at least 0"),
        ("programming_error=2", "2% is 0.02"),
        ("stuck_on=0.6 stuck_off=0.6", "more than all the cells"),
        ("device=pcm encoding=offset", "must be differential"),
        ("noise=1", "did you mean 'analog.read_noise'"),
    ],
)
def test_a_bad_setting(text, message):
    with pytest.raises(PimError, match=message):
        chip_with(text)
