"""Verifying a module: xDSL's checks, and those it leaves out, with errors that show one op each."""

from collections.abc import Callable, Iterator

from xdsl.dialects import shard
from xdsl.dialects.builtin import ModuleOp, UnitAttr, UnregisteredOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl.dominance import DominanceInfo
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import DiagnosticException

from pimdsl.analysis.attributes import verify_attributes
from pimdsl.analysis.upstream_rules import executed_ops, verify_bounds, verify_types
from pimdsl.analysis.workload import require_little_work
from pimdsl.errors import PimError, first_line
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import require

_MOST_SHOWN = 5


class InvalidIRError(PimError, DiagnosticException):
    """All the faults found. The message shows the first of each kind, and counts the others."""

    def __init__(self, faults: list[IRError]):
        kinds: dict[tuple[str, str], list[IRError]] = {}
        for fault in faults:
            wording = "".join(letter for letter in fault.cause if letter.isalpha())
            kinds.setdefault((fault.op.name, wording), []).append(fault)
        lines = []
        for first, *others in list(kinds.values())[:_MOST_SHOWN]:
            lines.append(f"{first}\n  (and {len(others)} more like it)" if others else str(first))
        if hidden := sum(map(len, list(kinds.values())[_MOST_SHOWN:])):
            lines.append(f"and {hidden} more errors")
        super().__init__("\n".join(lines))
        self.faults = faults


def verify_module(module: ModuleOp) -> None:
    # Each kind of check relies on those before it.
    for find_faults in (_dominance_faults, _op_faults, _size_faults, _bounds_faults):
        if faults := list(find_faults(module)):
            raise InvalidIRError(faults)


def _faults(op: Operation, check: Callable[..., None], *details: object) -> Iterator[IRError]:
    try:
        check(op, *details)
    except IRError as error:
        yield error
    except (DiagnosticException, PimError) as error:
        yield IRError(op, " ".join(str(error).split())[:500])
    except Exception as error:  # many verifiers take a well-formed op for granted
        yield IRError(op, f"is malformed: {first_line(error)}")


def _op_faults(op: Operation) -> Iterator[IRError]:
    """Those of the ops inside, or else the op's own."""
    inner = [
        fault
        for region in op.regions
        for block in region.blocks
        for child in block.ops
        for fault in _op_faults(child)
    ]
    yield from inner or _faults(op, _verify_op)


def _verify_op(op: Operation) -> None:
    """Stands in for `Operation.verify`, which prints the whole module into each error."""
    for successor in op.successors:
        require(op.next_op is None, "branches, so it must end its block")
        require(successor.parent is op.parent_region(), "branches into another region")
    for region in op.regions:
        if op.has_trait(NoTerminator) and region.first_block is region.last_block:
            continue
        for block in region.blocks:
            last = block.last_op
            require(
                last is not None and last.has_trait(IsTerminator),
                "has a block that does not end in a terminator",
            )
    if isinstance(op, shard.ShiftOp):
        # xDSL declares `rotate` as required, by mistake: it is optional in the syntax and in MLIR.
        op = op.clone()
        op.properties.setdefault("rotate", UnitAttr())
        op.drop_all_references()
    verify_attributes(op)  # first, since a misspelt one can make the shapes disagree
    op.verify_()
    verify_types(op)


def _size_faults(module: ModuleOp) -> Iterator[IRError]:
    for op in module.walk():
        if isinstance(op, FuncOp) and len(op.body.blocks) == 1:
            yield from _faults(op, require_little_work)


def _bounds_faults(module: ModuleOp) -> Iterator[IRError]:
    for op, frame in executed_ops(module):
        yield from _faults(op, verify_bounds, frame)


def _dominance_faults(op: Operation, visible: set[SSAValue] | None = None) -> Iterator[IRError]:
    visible = set() if visible is None else visible
    for number, operand in enumerate(op.operands):
        if operand not in visible:
            yield IRError(op, f"operand #{number} is not defined before this use")
    if isinstance(op, FuncOp):
        visible = set()  # a function sees nothing of its module's values
    for region in op.regions:
        is_graph = isinstance(op, ModuleOp | UnregisteredOp)
        for block, earlier_blocks in _dominators(region, is_graph):
            defined = [value for earlier in earlier_blocks for value in _definitions(earlier)]
            visible.update(defined, block.args)
            for child in block.ops:
                yield from _dominance_faults(child, visible)
                visible.update(child.results)
            visible.difference_update(defined, _definitions(block))


def _dominators(region: Region, is_graph: bool) -> Iterator[tuple[Block, list[Block]]]:
    """Each block, with those whose values it may use. In a graph region, order does not count."""
    blocks = list(region.blocks)
    if is_graph or len(blocks) == 1:
        return ((block, blocks if is_graph else []) for block in blocks)
    info = DominanceInfo(region)
    return ((block, [b for b in blocks if info.strictly_dominates(b, block)]) for block in blocks)


def _definitions(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]
