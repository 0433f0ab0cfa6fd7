"""The settings of the analog crossbar model, which only an analog run reads."""

from dataclasses import dataclass

from pimdsl.errors import PimError
from pimdsl.target.fields import NumberOrWord, suggestion

_WORDS = {
    "encoding": ("differential", "offset"),
    "adc_range": ("unit", "full", "calibrated", "ideal"),
    "on_off_ratio": ("inf",),
    "error_model": ("independent", "proportional"),
}
_NUMBERS_ABOVE = {"adc_range": 0, "on_off_ratio": 1, "on_resistance": 0}
_SHARES = ("programming_error", "read_noise", "stuck_off", "stuck_on")


@dataclass(frozen=True)
class AnalogConfig:
    """Conductances are in units of the greatest. docs/analog.md has the model."""

    encoding: str = "differential"
    adc_range: NumberOrWord = "unit"
    """A rule, or the greatest current that an ADC converts, in levels."""
    on_off_ratio: NumberOrWord = "inf"
    programming_error: float = 0.0
    read_noise: float = 0.0
    """Like `programming_error`, a standard deviation."""
    error_model: str = "independent"
    stuck_off: float = 0.0
    stuck_on: float = 0.0
    """Like `stuck_off`, a share of the cells."""
    wire_resistance: float = 0.0
    """Ohms, from one cell to the next."""
    on_resistance: float = 10_000.0
    """Ohms, of a cell at the greatest conductance."""
    device: str = "generic"
    age: float = 0.0
    """Seconds since programming."""
    drift_compensation: bool = False

    def __post_init__(self) -> None:
        for name in _WORDS | _NUMBERS_ABOVE:
            _check_choice(name, getattr(self, name))
        for name in _SHARES:
            if (value := getattr(self, name)) > 1:
                raise PimError(f"analog.{name} must be at most 1, not {value:g}; 2% is 0.02")
        if self.stuck_off + self.stuck_on > 1:
            raise PimError("analog.stuck_off and analog.stuck_on add up to more than all the cells")
        if self.device == "pcm" and self.encoding == "offset":
            raise PimError(
                "analog.device=pcm holds a weight in a pair of cells, so analog.encoding must be "
                "differential, not offset"
            )

    @property
    def off_conductance(self) -> float:
        return 1 / float(self.on_off_ratio)


def _check_choice(name: str, value: NumberOrWord) -> None:
    words, bound = _WORDS.get(name, ()), _NUMBERS_ABOVE.get(name)
    if value in words or (bound is not None and not isinstance(value, str) and value > bound):
        return
    *others, last = words if bound is None else (*words, f"a number above {bound}")
    choices = f"{', '.join(others)} or {last}" if others else last
    hint = suggestion(str(value), words)
    raise PimError(f"analog.{name} must be {choices}, not {value!r:.40}{hint}")
