"""Whether an upstream op's custom syntax holds all of it, found by printing it and reading it back.

Many of xDSL's printers leave out attributes, or properties that they do not expect.
"""

from collections.abc import Hashable, Iterator
from functools import cache
from io import StringIO

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseArrayBase
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from pimdsl.dialects.upstream.ops import StandInOp
from pimdsl.ir_files.reading import new_context, parse_region

_Settings = frozenset[tuple[str, Attribute]]

_shared_context = cache(new_context)
"""Finding the installed dialects takes longer than printing a small module."""


class CustomForms:
    """Remembers its verdicts, since most ops are like an earlier one."""

    def __init__(self, printer_type: type[Printer]):
        self._printer_type = printer_type
        self._verdicts: dict[Hashable, bool] = {}

    def loses_part_of(self, op: Operation) -> bool:
        is_upstream = type(op).__module__.startswith("xdsl.") or isinstance(op, StandInOp)
        if not is_upstream or type(op).print is Operation.print:
            return False
        if isinstance(op, arith.ConstantOp) and not op.attributes:
            return False  # It prints its one property, which may be very large.
        if isinstance(op, NamedOperation) and op.attributes and not op.PRINT_ATTRS_IN_FRONT:
            return True  # xDSL would put them after `attrs =`, which MLIR cannot read.
        key = _kind_of(op)
        if key not in self._verdicts:
            try:
                self._verdicts[key] = _settings_of(self._read_back(op)) != _settings_of(op)
            except Exception:  # The generic form holds even what the op's own syntax chokes on.
                self._verdicts[key] = True
        return self._verdicts[key]

    def _read_back(self, op: Operation) -> Operation:
        text = StringIO()
        self._printer_type(text).print_region(_alone(op))
        first = parse_region(text.getvalue(), _shared_context()).blocks[0].first_op
        assert first is not None
        return first


def _kind_of(op: Operation) -> Hashable:
    """All that a printer may go by to leave something out. No sizes or offsets are among that."""
    properties = [
        (name, None if isinstance(value, DenseArrayBase) else value)
        for name, value in op.properties.items()
    ]
    names = [tuple(each.attributes) for each in (op, *_endings(op))]
    return type(op), len(op.operands), *properties, *names


def _endings(op: Operation) -> Iterator[Operation]:
    """The terminators inside, which the op's syntax may leave out."""
    for region in op.regions:
        last = region.first_block and region.first_block.last_op
        if last is not None and last.has_trait(IsTerminator) and not last.successors:
            yield last


def _settings_of(op: Operation) -> tuple[_Settings, ...]:
    """Its properties but for defaults, its attributes, and those of its terminators."""
    declared = op.get_irdl_definition().properties if isinstance(op, IRDLOperation) else {}
    properties = {
        name: value
        for name, value in op.properties.items()
        if name not in declared or value != declared[name].default_value
    }
    hidden = [ending.attributes for ending in _endings(op) if ending.attributes]
    return tuple(frozenset(each.items()) for each in (properties, op.attributes, *hidden))


def _alone(op: Operation) -> Region:
    """A region with a copy of the op, whose own regions hold nothing but their terminators."""
    outer, endings = Block(), list(_endings(op))
    values: dict[SSAValue, SSAValue] = {}
    for value in (value for each in (op, *endings) for value in each.operands):
        values[value] = outer.insert_arg(value.type, len(outer.args))
    targets = {block: Block(arg_types=block.arg_types) for block in op.successors}
    copy = op.clone_without_regions(values, dict(targets))
    for region, hollow in zip(op.regions, copy.regions, strict=True):
        if (block := region.first_block) is not None:
            kept = [ending.clone(values) for ending in endings if ending.parent is block]
            hollow.add_block(Block(kept, arg_types=block.arg_types))
    outer.add_op(copy)
    return Region([outer, *targets.values()])
