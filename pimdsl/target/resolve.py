"""From what the user says about the target to a chip."""

from collections.abc import Mapping
from os import PathLike
from os.path import exists
from pathlib import Path

from pimdsl.arguments import require_chip_fields, require_type
from pimdsl.errors import PimError
from pimdsl.target.chip import Chip, full_key
from pimdsl.target.chip_file import read_chip_file
from pimdsl.target.notes import note_fields
from pimdsl.target.presets import PRESETS, preset


def resolve_target(
    target: str | Path | Chip = "rram144",
    *,
    cores: int | None = None,
    crossbar_size: tuple[int, int] | None = None,
    crossbar_count: int | None = None,
    local_memory: int | None = None,
    fields: Mapping[str, object] | None = None,
) -> Chip:
    """A preset, a chip file or a chip, with the given changes.

    `fields` sets any field of the chip, by its dotted key or any unique end of that key.
    """
    expected = "a preset's name such as 'mesh64', a chip file's path, or a Chip"
    require_type("target", target, str | PathLike | Chip, expected)
    require_chip_fields(fields)
    flags = {
        "cores": cores,
        "crossbar_size": crossbar_size,
        "crossbar_count": crossbar_count,
        "local_memory": local_memory,
    }
    changes: dict[str, object] = {key: value for key, value in flags.items() if value is not None}
    for name, value in (fields or {}).items():
        if twin := next((other for other in changes if full_key(other) == full_key(name)), None):
            raise PimError(f"{twin!r} and {name!r} set the same chip field; give only one")
        changes[name] = value
    chip = _base_chip(target).with_fields(changes)
    note_fields(chip, changes)
    return chip


def _base_chip(target: str | Path | Chip) -> Chip:
    if isinstance(target, Chip):
        return target
    if isinstance(target, str) and (target in PRESETS or not _is_path(target)):
        return preset(target)
    return read_chip_file(Path(target))


def _is_path(text: str) -> bool:
    return "." in text or "/" in text or exists(text)  # noqa: PTH110 (never raises, unlike Path's)
