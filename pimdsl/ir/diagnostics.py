"""Errors that point at one op, by its place in a file or by the network layer behind it."""

from collections.abc import Sequence
from io import StringIO

from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException

from pimdsl.errors import PimError
from pimdsl.ir.syntax import text_of

LAYER = "layer"
"""The attribute that names the network layer that an op, and all inside it, comes from."""

CASE_LAYERS = "layers"
"""On an `scf.index_switch`: the layer of each case."""

_LONGEST_LINE = 200


def layer_of(op: Operation | None) -> str | None:
    while op is not None:
        if op.attributes and (name := text_of(op.attributes.get(LAYER))) is not None:
            return name
        region = op.parent_region()
        op = None if region is None else region.parent
        if type(op) is scf.IndexSwitchOp:
            names = _items(op.attributes.get(CASE_LAYERS))
            for case, name in zip(op.regions[1:], names, strict=False):
                if case is region:
                    return text_of(name)
    return None


def _items(attribute: object) -> Sequence[Attribute]:
    return attribute.data if isinstance(attribute, ArrayAttr) else ()


def _place_in_file(location: Attribute) -> FileLineColLoc | None:
    """The first one inside a location that is named, fused or a call site."""
    if isinstance(location, FileLineColLoc):
        return location
    parts = location if isinstance(location, ArrayAttr) else getattr(location, "parameters", ())
    return next(filter(None, map(_place_in_file, parts)), None)


def place_of(op: Operation) -> str:
    """Such as `net.mlir:12:3: layer 'conv1': spat.vmm`, with the parts that are known."""
    parts = [op.name]
    if (layer := layer_of(op)) is not None:
        parts.insert(0, f"layer {layer!r}")
    located: Operation | None = op
    while located is not None and _place_in_file(located.location) is None:
        located = located.parent_op()
    if located is not None and (at := _place_in_file(located.location)) is not None:
        parts.insert(0, f"{at.filename.data}:{at.line.data}:{at.column.data}")
    return ": ".join(parts)


class _HeadPrinter(Printer):
    def print_region(self, *args: object, **kwargs: object) -> None:
        self.print_string("{...}")


def one_line(op: Operation) -> str:
    """The op without its regions. One that is too broken for its own syntax prints generically."""
    text = StringIO()
    try:
        _HeadPrinter(text).print_op(op)
    except Exception:
        text = StringIO()
        _HeadPrinter(text, print_generic_format=True).print_op(op)
    line = " ".join(text.getvalue().split())
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3] + "..."


class IRError(PimError, DiagnosticException):
    """A fault in the IR, or something in it that cannot be compiled for this chip."""

    def __init__(self, op: Operation, cause: str):
        super().__init__(f"{place_of(op)}: {cause}\n  {one_line(op)}")
        self.op, self.cause = op, cause
