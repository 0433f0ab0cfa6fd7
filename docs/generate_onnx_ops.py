"""Writes the table of supported ops at the end of docs/onnx-ops.md, from the importer's readers."""

from pathlib import Path

from onnx import defs

from pimdsl.frontend import Reader
from pimdsl.frontend.readers import READERS, qonnx

PAGE = Path(__file__).parent / "onnx-ops.md"

_NOTICE = "<!-- The table below is made by `make reference`. -->"


def _row(name: str, reader: Reader) -> str:
    schema = reader.schema or defs.get_schema(name)
    if schema.deprecated:
        schema = defs.get_schema(name, schema.since_version - 1)
    constants = [f"`{schema.inputs[place].name}`" for place in reader.constants]
    limits = [reader.note] if reader.note else []
    if reader.outputs is not None:
        limits += [f"no output `{each.name}`" for each in schema.outputs[reader.outputs :]]
    for attribute, values in reader.choices.items():
        limits.append(f"`{attribute}`: {', '.join(str(each) for each in values if each != '')}")
    return f"| {name} | {', '.join(constants)} | {'; '.join(limits)} |"


def page() -> str:
    prose = PAGE.read_text(encoding="utf-8").partition(_NOTICE)[0]
    names = [name for name in sorted(READERS) if not name.startswith(qonnx.DOMAINS[1:])]
    rows = [_row(name, READERS[name]) for name in names]
    header = ["| Op | Inputs that must be constant | Limits |", "|---|---|---|"]
    return "\n".join([prose + _NOTICE, "", *header, *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
