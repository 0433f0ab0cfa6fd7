"""The programs of the cores, and the memory spaces that they work in."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, StringAttr, f32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator

from pimdsl.dialects.pim.module import chip_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import require
from pimdsl.ir.syntax import INT_LIST, int_list, ints_of, parse_int, parse_ints, print_ints

ADDRESS = "address"
"""On a `memref.alloc`: where it lies in local memory, in words of one activation's size."""


class Space(StrEnum):
    """Memory spaces. They are strings in the IR, as MLIR allows no dialect's attribute there."""

    HOST = "host"
    LOCAL = "local"
    CROSSBAR = "crossbar"

    def memref(self, shape: Sequence[int], element: Attribute = f32) -> MemRefType:
        return _memref_type(tuple(shape), element, self.value)


@lru_cache(1024)
def _memref_type(shape: tuple[int, ...], element: Attribute, space: str) -> MemRefType:
    return MemRefType(element, shape, memory_space=StringAttr(space))


def space_of(value: SSAValue | Attribute) -> str | None:
    buffer = getattr(value, "type", value)
    if isinstance(buffer, MemRefType) and isinstance(buffer.memory_space, StringAttr):
        return buffer.memory_space.data
    return None


def require_cores(op: Operation, core_ids: Sequence[int]) -> None:
    require(core_ids, "needs at least one core")
    require(len(set(core_ids)) == len(core_ids), "names a core twice")
    cores = chip_of(op).cores
    outside = [core for core in core_ids if not 0 <= core < cores]
    require(not outside, f"core {min(outside, default=0)} is not on the chip, which has {cores}")


def peers_ending_with(op: Operation, is_peer: Callable[[Operation], bool]) -> list[Any]:
    """The peers in the block of `op` if it is the last of them, so that they are checked once."""
    later = op.next_op
    while later is not None and not is_peer(later):
        later = later.next_op
    return list(filter(is_peer, op.parent.ops)) if op.parent and later is None else []


def require_distinct_cores(programs: Iterable[tuple[Operation, Sequence[int]]]) -> None:
    taken: set[int] = set()
    for op, core_ids in programs:
        if shared := taken.intersection(core_ids):
            raise IRError(op, f"core {min(shared)} already has a program")
        taken.update(core_ids)


class CoreBase(IRDLOperation):
    """The whole program of one or more cores."""

    body = region_def("single_block")

    traits = traits_def(HasParent(FuncOp))

    @property
    def core_ids(self) -> list[int]:
        raise NotImplementedError

    @property
    def lane(self) -> BlockArgument | None:
        return self.body.block.args[0] if self.body.block.args else None

    def verify_(self) -> None:
        require_cores(self, self.core_ids)
        lanes = (IndexType(),) if isinstance(self, CoreBatchOp) else ()
        require(self.body.block.arg_types == lanes, f"its body takes {len(lanes)} index arguments")
        require(isinstance(self.body.block.last_op, HaltOp), "its body must end in pim.halt")
        peers = peers_ending_with(self, lambda op: isinstance(op, CoreBase))
        require_distinct_cores((peer, peer.core_ids) for peer in peers)


@irdl_op_definition
class CoreOp(CoreBase):
    """The program of one core.

    ```mlir
    pim.core 3 {
      pim.halt
    }
    ```
    """

    name = "pim.core"

    core = prop_def(IntegerAttr.constr(i64))

    def __init__(self, core: int, body: Region):
        super().__init__(properties={"core": IntegerAttr(core, i64)}, regions=[body])

    @property
    def core_ids(self) -> list[int]:
        return [self.core.value.data]

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.core.value.data}")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        core = parse_int(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(core, parser.parse_region())
        op.attributes.update(attributes.data if attributes else {})
        return op


@irdl_op_definition
class CoreBatchOp(CoreBase):
    """One program for several cores, each of which runs it with a lane number of its own.

    ```mlir
    pim.core_batch %lane on [4 to 11] {
      pim.halt
    }
    ```
    """

    name = "pim.core_batch"

    cores = prop_def(INT_LIST)

    def __init__(self, cores: Sequence[int], body: Region):
        super().__init__(properties={"cores": int_list(cores)}, regions=[body])

    @property
    def core_ids(self) -> list[int]:
        return ints_of(self.cores).tolist()

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.body.block.args[0])
        printer.print_string(" on ")
        print_ints(printer, self.core_ids)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        lane = parser.parse_argument(expect_type=False).resolve(IndexType())
        parser.parse_keyword("on")
        cores = parse_ints(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(cores, parser.parse_region([lane]))
        op.attributes.update(attributes.data if attributes else {})
        return op


@irdl_op_definition
class HaltOp(IRDLOperation):
    """Ends a core's program.

    ```mlir
    pim.core 0 {
      pim.halt
    }
    ```
    """

    name = "pim.halt"

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(CoreOp, CoreBatchOp)))

    assembly_format = "attr-dict"
