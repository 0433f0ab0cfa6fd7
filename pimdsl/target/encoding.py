"""One core's instructions as bytes, as JSON and as text."""

import json
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.errors import PimError
from pimdsl.target.fields import INT_MAX, suggestion
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import INSTRUCTION, MAX_INSTRUCTIONS, OPERANDS, Code, Opcode

_HEADER = struct.Struct("<4sII")
_MAGIC, _VERSION = b"PIMB", 1
_FIELDS = INSTRUCTION.names or ()
_OFFSET_KEYS = ("offset_select", "offset_value")
_REGISTER_KEYS = ("rd", "rs1", "rs2")
_OPCODES = {opcode.name.lower(): opcode for opcode in OPERANDS}


def to_binary(code: Code) -> bytes:
    return _HEADER.pack(_MAGIC, _VERSION, len(code)) + code.tobytes()


def read_binary(path: Path) -> Code:
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(_MAGIC):
                raise PimError(f"{path} is not a .pim file: it lacks the PIMB header")
            _, version, count = _HEADER.unpack(header)
            if version != _VERSION:
                raise PimError(f"{path} has version {version}; only {_VERSION} is known")
            if path.stat().st_size != _HEADER.size + count * INSTRUCTION.itemsize:
                raise PimError(f"{path} is damaged: its size is not that of {count} instructions")
            if count > MAX_INSTRUCTIONS:
                raise PimError(f"{path} is past the limit of {MAX_INSTRUCTIONS} instructions")
            return np.fromfile(file, INSTRUCTION, count)
    except OSError as error:
        raise PimError(f"cannot read {path}: {error.strerror}") from None


def to_json(code: Code) -> str:
    """pimsim-nn's JSON form, an instruction to a line."""
    templates = {opcode: _json_template(opcode) for opcode in OPERANDS}
    return "[" + ",\n".join(_formatted(code, templates)) + "]\n"


def from_json(instructions: Any, place: str) -> Code:
    if not isinstance(instructions, list):
        raise PimError(f"{place} must be a list of instructions")
    records = []
    for index, instruction in enumerate(instructions):
        try:
            records.append(_record(instruction))
        except PimError as error:
            raise PimError(f"{place}, instruction {index}: {error}") from None
    return np.array(records, INSTRUCTION)


def assembly_lines(code: Code) -> Iterator[str]:
    """Each instruction as text, such as `vrelu r1, r2, offset_select=0, offset_value=0, len=8`."""
    return _formatted(code, {opcode: _text_template(opcode) for opcode in OPERANDS})


def disassemble(image: ProgramImage, core: int) -> str:
    """The numbered instructions of one core, with a comment wherever the layer changes."""
    if not 0 <= core < len(image.cores):
        raise PimError(f"the program has cores 0 to {len(image.cores) - 1}, and no core {core}")
    program = image.cores[core]
    lines = [f"# core {core}"]
    for group, matrix in enumerate(program.groups):
        if matrix is None:
            lines.append(f"# group {group}: rewritable")
        else:
            rows, columns = image.matrices[matrix].shape
            lines.append(f"# group {group}: matrix {matrix}, {rows}x{columns}")
    previous = -1
    for index, (text, layer) in enumerate(
        zip(assembly_lines(program.code), program.layers.tolist(), strict=True)
    ):
        if layer != previous:
            lines.append(_layer_comment(image.layer_names, layer))
            previous = layer
        lines.append(f"{index:7}  {text}")
    return "\n".join(lines) + "\n"


def _layer_comment(names: Sequence[str], layer: int) -> str:
    return "# no layer" if layer < 0 else f"# layer {json.dumps(names[layer])}"


def _formatted(code: Code, templates: dict[Opcode, str]) -> Iterator[str]:
    return (templates[record[0]].format(*record) for record in code.tolist())


def _slots(opcode: Opcode) -> dict[str, str]:
    """For each operand, the format field that takes it from a record."""
    return {key: f"{{{_FIELDS.index(field)}}}" for key, field in OPERANDS[opcode].items()}


def _text_template(opcode: Opcode) -> str:
    operands = (
        f"r{slot}" if key in _REGISTER_KEYS else f"{key}={slot}"
        for key, slot in _slots(opcode).items()
    )
    return f"{opcode.name.lower()} {', '.join(operands)}"


def _json_template(opcode: Opcode) -> str:
    slots = _slots(opcode)
    entries = [f'"op":"{opcode.name.lower()}"']
    if "offset_value" in slots and opcode != Opcode.SLD:  # only `sld` keeps it at the top level
        offset = ",".join(f'"{key}":{slots.pop(key, 0)}' for key in _OFFSET_KEYS)
        slots["offset"] = "{{" + offset + "}}"
    entries += [f'"{key}":{slot}' for key, slot in slots.items()]
    return "{{" + ",".join(entries) + "}}"


def _record(instruction: Any) -> tuple[int, ...]:
    name = instruction.get("op") if isinstance(instruction, dict) else None
    if not isinstance(name, str):
        raise PimError("it must be an object with an 'op'")
    if name not in _OPCODES:
        raise PimError(f"unknown op {name!r:.40}{suggestion(name, _OPCODES)}")
    offset = instruction.get("offset", {})
    if not isinstance(offset, dict):
        raise PimError("'offset' must be an object")
    record = dict.fromkeys(_FIELDS, 0)
    record["opcode"] = opcode = _OPCODES[name]
    for key, field in OPERANDS[opcode].items():
        value = offset.get(key) if key in offset else instruction.get(key, 0)
        low, high = (0, 255) if key in _REGISTER_KEYS else (-INT_MAX - 1, INT_MAX)
        if not (isinstance(value, int | float) and low <= value <= high and value == int(value)):
            raise PimError(f"{key!r} cannot be {value!r:.40}")
        record[field] = int(value)
    return tuple(record.values())
