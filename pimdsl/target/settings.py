"""Chip fields as text: `--set KEY=VALUE` in the commands, and the option `set` of the passes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pimdsl.errors import PimError
from pimdsl.sizes import parse_crossbar_size
from pimdsl.target.chip import FIELD_TYPES, full_key, short_key
from pimdsl.target.fields import NumberOrWord, coerce

_SWITCHES = {"true": True, "false": False}


def parse_setting(text: str) -> tuple[str, Any]:
    """The field's short key, and its value. A pair is `4x8`, and a switch `true` or `false`."""
    name, _, word = text.partition("=")
    if not name or not word:
        raise PimError(f"expected KEY=VALUE, such as adc_count=8, not {text!r}")
    kind = FIELD_TYPES[key := full_key(name)]
    return short_key(key), coerce(name, _value(word, kind), kind)


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in map(parse_setting, texts):
        if key in settings:
            raise PimError(f"chip field {key!r} is given twice")
        settings[key] = value
    return settings


def _value(word: str, kind: Any) -> Any:
    """A word that is no `kind` stays text, for `coerce` to refuse."""
    if kind is bool:
        return _SWITCHES.get(word.lower(), word)
    with suppress(ValueError, PimError):
        if kind is not str:
            return float(word) if kind in (int, float, NumberOrWord) else parse_crossbar_size(word)
    return word
