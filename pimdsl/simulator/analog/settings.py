"""Which settings an analog run reads, which it refuses, and which would have no effect."""

import warnings
from collections.abc import Iterator, Mapping

from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.analog.devices import Device, device_named
from pimdsl.target.analog import AnalogConfig
from pimdsl.target.chip import Chip, full_key
from pimdsl.target.image import ProgramImage

CONVERTER_FIELDS = ("cell_precision", "dac_resolution", "dac_count", "adc_resolution")

_MOST_BITS = 32  # of a cell or an ADC: a float64 must hold their levels, and sums of those


def changes_values(name: str) -> bool:
    """Whether the analog model reads this chip field. None of those needs recompiling."""
    key = full_key(name)
    return key.startswith("analog.") or key in map(full_key, CONVERTER_FIELDS)


def analog_chip(chip: Chip, changes: Mapping[str, object], has_calibration: bool) -> Chip:
    """The chip for a run that gives only values, and so has no use for other changes."""
    for name in changes:
        if not changes_values(name):
            raise PimError(
                f"{name} does not change a run's values; those that do are analog.KEY, "
                f"{', '.join(CONVERTER_FIELDS)}"
            )
    chip = chip.with_fields(changes)
    if has_calibration and chip.analog.adc_range != "calibrated":
        note = "the calibration samples have no effect without analog.adc_range=calibrated"
        warnings.warn(note, PimNote, stacklevel=2)
    return chip


def require_analog(image: ProgramImage, chip: Chip) -> Device:
    """The chip's device model, once it is known that the program can run on it."""
    if image.values != "integer":
        raise PimError(
            "an analog run needs integers on its crossbars, and this program has ideal values; "
            "compile it with --values integer"
        )
    analog, matrix = chip.analog, chip.matrix_config
    device, is_differential = device_named(analog.device), analog.encoding == "differential"
    if device.continuous and not is_differential:
        raise PimError(
            f"analog.device={analog.device} holds a weight in a pair of cells, so analog.encoding "
            "must be differential, not offset"
        )
    for name in ("cell_precision", "adc_resolution"):
        if (bits := getattr(matrix, name)) > _MOST_BITS:
            raise PimError(f"in an analog run, {name} must be at most {_MOST_BITS}, not {bits}")
    if matrix.adc_resolution == 1 and is_differential and analog.adc_range != "ideal":
        raise PimError(
            "with adc_resolution 1, a differential ADC has no code but 0; set adc_resolution to 2 "
            "or more, or analog.adc_range=ideal for no ADC"
        )
    return device


def idle_settings(chip: Chip, compiled_for: Chip, device: Device) -> Iterator[str]:
    """A note for each setting that was changed, but that the others leave without effect."""
    analog, usual = chip.analog, AnalogConfig()
    on_device = f"on analog.device={analog.device}"
    has_sigma = analog.read_noise or ("error_model" in device.reads and analog.programming_error)
    for name, has_effect, reason in (
        ("programming_error", "programming_error" in device.reads, on_device),
        ("on_off_ratio", not device.continuous, on_device),
        ("age", "age" in device.reads, f"{on_device}, which does not drift; pcm does"),
        ("drift_compensation", "age" in device.reads, f"{on_device}, which does not drift"),
        ("drift_compensation", analog.age or "age" not in device.reads, "while analog.age is 0"),
        ("error_model", has_sigma, "without analog.programming_error or analog.read_noise"),
        ("on_resistance", analog.wire_resistance, "while analog.wire_resistance is 0"),
    ):
        if not has_effect and getattr(analog, name) != getattr(usual, name):
            yield f"analog.{name} has no effect {reason}"
    bits, own_bits = (each.matrix_config.adc_resolution for each in (chip, compiled_for))
    if analog.adc_range == "ideal" and bits != own_bits:
        yield "adc_resolution has no effect on values while analog.adc_range is ideal"
