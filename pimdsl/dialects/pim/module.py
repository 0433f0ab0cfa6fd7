"""What a module says about its own compilation: chip, options, entry function and ports."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import prod
from numbers import Integral
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    i1,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from pimdsl.dialects.pim.target import TargetAttr
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import Shape, require, require_permutation, shape_of
from pimdsl.ir.syntax import float_text, parse_ints, parse_text
from pimdsl.target.chip import Chip
from pimdsl.target.resolve import resolve_target
from pimdsl.target.scaling import Numbers, Scaling

TARGET = "pim.target"
OPTIONS = "pim.options"
ENTRY = "pim.entry"
KERNEL = "pim.kernel"
INPUTS = "pim.inputs"
OUTPUTS = "pim.outputs"

OBJECTIVES = ("latency", "throughput", "energy")
MOST_EFFORT = 1000
"""Rounds of trials. So many take hours on a real network."""
VALUES = ("ideal", "integer")
PORT_DTYPES = (
    *("float32", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)


def _inherited(op: Operation | None, name: str) -> Attribute | None:
    while op is not None and name not in op.attributes:
        op = op.parent_op()
    return None if op is None else op.attributes[name]


def chip_of(op: Operation) -> Chip:
    """The chip of the module around `op`: the default one where it names none."""
    target = _inherited(op, TARGET)
    if target is None:
        return resolve_target()
    if not isinstance(target, TargetAttr):
        raise PimError(f'{TARGET} must be a target, such as #pim.target<"rram144">')
    return target.chip


def set_chip(module: ModuleOp, chip: Chip) -> None:
    module.attributes[TARGET] = TargetAttr.from_chip(chip)


@dataclass(frozen=True)
class Options:
    """The choices that steer the mapping. They travel in the module, as `pim.options`."""

    objective: str = "latency"
    placer: str = "min-contention"
    conv_lowering: str = "auto"
    conv_stream_chunk_positions: int = 1024
    conv_im2col_max_elements: int = 1 << 20
    auto_cores: bool = False
    values: str = "ideal"
    rewrite_crossbars: bool = False
    effort: int = 0

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise PimError(
                f"unknown objective {self.objective!r}; use one of {', '.join(OBJECTIVES)}"
            )
        if self.values not in VALUES:
            raise PimError(f"unknown values {self.values!r}; use {' or '.join(VALUES)}")
        if not isinstance(self.effort, Integral) or not 0 <= int(self.effort) <= MOST_EFFORT:
            raise PimError(f"effort must be a whole number from 0 to {MOST_EFFORT}")
        for name in ("conv_stream_chunk_positions", "conv_im2col_max_elements"):
            flag, count = name.replace("_", "-"), getattr(self, name)
            if not isinstance(count, Integral) or not 1 <= int(count) < 2**63:
                raise PimError(f"{flag} must be at least 1, and a whole number below 2^63")

    def overridden(self, **changes: Any) -> Self:
        """These options, with each change that is not None."""
        return replace(self, **{key: new for key, new in changes.items() if new is not None})


def options_of(op: Operation) -> Options:
    stored = _inherited(op, OPTIONS) or DictionaryAttr({})
    if not isinstance(stored, DictionaryAttr):
        raise PimError(f"{OPTIONS} must be a dictionary")
    kinds = {field.name: type(field.default) for field in fields(Options)}
    values: dict[str, Any] = {}
    for key, value in stored.data.items():
        if key not in kinds:
            raise PimError(f"{OPTIONS} has no option {key!r}; it has {', '.join(kinds)}")
        if isinstance(value, StringAttr) and kinds[key] is str:
            values[key] = value.data
        elif isinstance(value, IntegerAttr) and kinds[key] is not str:
            values[key] = kinds[key](value.value.data)
        else:
            raise PimError(f"{OPTIONS}: {key} must be of type {kinds[key].__name__}, not {value}")
    return Options(**values)


def set_options(module: ModuleOp, options: Options) -> None:
    stored: dict[str, Attribute] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if value != field.default and isinstance(value, str):
            stored[field.name] = StringAttr(value)
        elif value != field.default:
            stored[field.name] = IntegerAttr(value, i1 if isinstance(value, bool) else i64)
    module.attributes.pop(OPTIONS, None)
    if stored:
        module.attributes[OPTIONS] = DictionaryAttr(stored)


def entry_function(module: ModuleOp) -> FuncOp:
    """The function to compile: the one marked `pim.entry`, else `@main`, else the public one."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]
    marked = [function for function in functions if ENTRY in function.attributes]
    named = [function for function in functions if function.sym_name.data == "main"]
    public = [each for each in functions if each.sym_visibility != StringAttr("private")]
    found = marked or named or public or functions
    if len(found) != 1:
        raise PimError(
            f"the module has {len(found)} functions that could be the entry; "
            f"name one @main, or give exactly one the attribute {ENTRY}"
        )
    if len(found[0].body.blocks) != 1:
        raise IRError(found[0], "the entry function must be a single block")
    return found[0]


@dataclass(frozen=True)
class PortInfo:
    """An input or output as its user sees it, and the order of its axes in host memory."""

    name: str
    shape: Shape
    order: Shape
    dtype: str = "float32"
    """The model's own type."""
    scaling: Scaling | None = None
    """What its integers stand for. Without it, they stand for themselves."""
    range: tuple[int, int] | None = None
    """The least and the greatest value that the host lets in, as for an index."""
    limit: int | None = None
    """The greatest magnitude for which integer arithmetic is exact. The host refuses more."""

    @classmethod
    def dense(cls, name: str, shape: Sequence[int]) -> Self:
        return cls(name, tuple(shape), tuple(range(len(shape))))


@irdl_attr_definition
class PortAttr(Data[PortInfo]):
    """An input or output: its name, its shape, and the order of its axes in host memory.

    The order is left out when dense. The entry function lists its ports in the attributes
    `pim.inputs` and `pim.outputs`. A `dtype` is the model's type where that is not float32. The
    integers of a quantised port stand for `scale * (stored - zero_point)`; each of those is a
    number, or nested lists that broadcast to the shape. The host refuses an input outside its
    `range`, and a value whose magnitude is beyond the `limit` of exact integer arithmetic.

    ```mlir
    #pim.port<"x", [1, 3, 8, 8], order [0, 2, 3, 1]>
    #pim.port<"pixels", [1, 64], dtype uint8, scale 1 zero_point -128>
    #pim.port<"y", [1, 2], scale [[0.5, 0.25]] zero_point 0>
    #pim.port<"tokens", [1, 8], dtype int32, range [-100, 99]>
    #pim.port<"counts", [4], dtype int64, limit 4096>
    ```
    """

    name = "pim.port"

    def verify(self) -> None:
        require(min(self.data.shape, default=0) >= 0, "a port's sizes cannot be negative")
        require_permutation(self.data.order, len(self.data.shape))
        require(
            self.data.dtype in PORT_DTYPES, f"a port's dtype is one of {', '.join(PORT_DTYPES)}"
        )
        if limits := self.data.range:
            require(limits[0] <= limits[1], "a port's range has its least value first")
        require(self.data.limit is None or self.data.limit > 0, "a port's limit must be positive")
        if self.data.scaling and (fault := self.data.scaling.fault(self.data.shape)):
            require(False, f"port {self.data.name!r}: {fault}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> PortInfo:
        with parser.in_angle_brackets():
            name = parse_text(parser)
            parser.parse_punctuation(",")
            port = PortInfo.dense(name, parse_ints(parser))
            while parser.parse_optional_punctuation(","):
                match parser.parse_keyword_in(("order", "dtype", "range", "limit", "scale")):
                    case "order":
                        port = replace(port, order=tuple(parse_ints(parser)))
                    case "dtype":
                        port = replace(port, dtype=parser.parse_identifier())
                    case "range":
                        if len(limits := parse_ints(parser)) != 2:
                            parser.raise_error("a port's range is [least, greatest]")
                        port = replace(port, range=(limits[0], limits[1]))
                    case "limit":
                        port = replace(port, limit=parser.parse_integer(allow_boolean=False))
                    case _:
                        scale = _parse_numbers(parser)
                        parser.parse_keyword("zero_point")
                        port = replace(port, scaling=Scaling(scale, _parse_numbers(parser)))
            return port

    def print_parameter(self, printer: Printer) -> None:
        port = self.data
        with printer.in_angle_brackets():
            printer.print_attribute(StringAttr(port.name))
            printer.print_string(f", {list(port.shape)}")
            if list(port.order) != sorted(port.order):
                printer.print_string(f", order {list(port.order)}")
            if port.dtype != PortInfo.dtype:
                printer.print_string(f", dtype {port.dtype}")
            if port.range is not None:
                printer.print_string(f", range {list(port.range)}")
            if port.limit is not None:
                printer.print_string(f", limit {port.limit}")
            if port.scaling is not None:
                printer.print_string(f", scale {_numbers_text(port.scaling.scale)}")
                printer.print_string(f" zero_point {_numbers_text(port.scaling.zero_point)}")


def _parse_numbers(parser: AttrParser) -> Numbers:
    listed = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_numbers(parser)
    )
    return parser.parse_number() if listed is None else tuple(listed)


def _numbers_text(numbers: Numbers) -> str:
    if isinstance(numbers, tuple):
        return f"[{', '.join(map(_numbers_text, numbers))}]"
    return str(numbers) if isinstance(numbers, int) else float_text(np.float64(numbers))


def ports_of(function: FuncOp) -> tuple[list[PortInfo], list[PortInfo]]:
    """The inputs and the outputs. Where the function names none, they are numbered."""

    def read(key: str, stem: str, types: Sequence[Attribute]) -> list[PortInfo]:
        stored = function.attributes.get(key)
        if stored is None:
            return [PortInfo.dense(f"{stem}{i}", shape_of(each)) for i, each in enumerate(types)]
        if not isinstance(stored, ArrayAttr) or not all(isinstance(p, PortAttr) for p in stored):
            raise IRError(function, f"{key} must be a list of #pim.port")
        return [port.data for port in stored]

    signature = function.function_type
    outputs = read(OUTPUTS, "output", signature.outputs.data)
    # From the `pim` stage on, the results are written to trailing arguments.
    count = len(signature.inputs) + len(signature.outputs) - len(outputs)
    inputs = read(INPUTS, "input", signature.inputs.data[: max(count, 0)])
    types = [*signature.inputs, *signature.outputs]
    sizes = [prod(port.shape) for port in inputs + outputs]
    if sizes != [prod(shape_of(each)) for each in types]:
        raise IRError(function, f"{INPUTS} and {OUTPUTS} do not match its arguments and results")
    return inputs, outputs


def set_ports(function: FuncOp, inputs: Sequence[PortInfo], outputs: Sequence[PortInfo]) -> None:
    function.attributes[INPUTS] = ArrayAttr(PortAttr(port) for port in inputs)
    function.attributes[OUTPUTS] = ArrayAttr(PortAttr(port) for port in outputs)
