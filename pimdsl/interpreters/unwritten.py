"""Finding results that depend on elements which nothing has written.

Unwritten elements are common and harmless: an overhanging tile computes on them, and is cropped. To
tell those from the ones that matter, the IR runs twice, with different values in its new tensors
and buffers. A result that differs depends on them.
"""

import warnings
from bisect import bisect_left
from collections.abc import Collection

import numpy as np
from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import MemRefType, ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, register_impls
from xdsl.ir import Operation, SSAValue, Use

from pimdsl.analysis.accesses import BLANK_OPS
from pimdsl.analysis.sharding import program_ports
from pimdsl.analysis.upstream_rules import executed_ops
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.pim.spilling import SpillAreaOp
from pimdsl.dialects.spatial.computes import ComputeOp, ParallelInsertSliceOp
from pimdsl.errors import PimError, PimNote
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.entry import interpret
from pimdsl.interpreters.kernels import dtype_of, uninitialized
from pimdsl.interpreters.slices import filled
from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError, place_of
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import is_static, shape_of, size_of

_STEPS = 20_000
"""Any IR is run if that takes no more steps than this, which is under half a second."""

_STEPS_FOR_A_GAP = 2_000_000
"""IR with a visible gap is worth most of a minute. The compiler's own IR has none."""

_ELEMENTS_PER_STEP = 1_000
"""How many elements numpy works through in the time that the interpreter takes for one op."""


def require_written(module: ModuleOp, *, at_any_cost: bool = False) -> None:
    """Refuses a valid module if a result depends on an element that nothing writes."""
    function = entry_function(module)
    blanks = [op for op in function.walk() if _is_blank(op)]
    if not blanks:
        return
    gap = next(filter(_has_gap, blanks), None)
    if not at_any_cost and _takes_more_than(function, _STEPS_FOR_A_GAP if gap else _STEPS):
        if gap:
            note = "may be partly unwritten, and the IR is too large to see whether that matters"
            warnings.warn(f"{place_of(gap)}: {note}; pimdsl check can tell", PimNote, stacklevel=1)
        return
    try:
        probe = _Probe(module)
    except PimError:
        return  # it cannot run, and the pass that meets the cause has the better message
    if not probe.differs(blanks):
        return
    # The first blank that makes a difference, together with all those before it.
    count = bisect_left(range(len(blanks)), True, key=lambda n: probe.differs(blanks[: n + 1]))
    place = probe.first_difference(blanks[: count + 1])
    raise _error(blanks[count], place)


def _is_blank(op: Operation) -> bool:
    """Whether it makes elements without a value, and some op may look at them."""
    return isinstance(op, BLANK_OPS) and not all(map(_is_only_a_shape, op.results[0].uses))


def _is_only_a_shape(use: Use) -> bool:
    """As the `outs` of a linalg op, where it adds nothing, or as a pool's window."""
    user = use.operation
    if user.dialect_name() != "linalg" or not user.results:
        return False
    if use.index >= len(user.operands) - len(user.results):
        return True
    if user.name == "linalg.generic":
        return not user.regions[0].block.args[use.index].uses
    return user.name.startswith("linalg.pooling") and use.index == 1


def _has_gap(blank: Operation) -> bool:
    """Whether it is outside all computes, and has any user but a batch that writes all of it."""
    if not isinstance(blank.parent_op(), FuncOp):
        return False
    return not all(_is_only_a_shape(use) or _is_filled(use) for use in blank.results[0].uses)


def _is_filled(use: Use) -> bool:
    batch = use.operation
    if not isinstance(batch, ComputeOp) or batch.arguments[use.index] not in batch.shared_args:
        return False
    shared = batch.arguments[use.index]
    # The verifier has seen to it that no two boxes overlap.
    written = sum(
        frame.sizes(op.source).sum()
        for phase in batch.frames()
        for op, frame in phase.walk()
        if isinstance(op, ParallelInsertSliceOp) and op.dest is shared
    )
    return written == size_of(shared)


def _takes_more_than(function: FuncOp, limit: int) -> bool:
    steps = _elements(function.args) / _ELEMENTS_PER_STEP
    for op, frame in executed_ops(function):
        # These hand on the tensor that they are given.
        is_in_place = op.dialect_name() == "scf" or isinstance(op, tensor.InsertSliceOp)
        elements = 0 if is_in_place else _elements(op.results)
        steps += frame.count * (1 + elements / _ELEMENTS_PER_STEP)
        if steps > limit:
            return True
    return False


def _elements(values: Collection[SSAValue]) -> int:
    shaped = (value for value in values if isinstance(value.type, TensorType | MemRefType))
    return sum(map(size_of, filter(is_static, shaped)))


class _Probe:
    """Runs a module on one sample, with some of its blanks poisoned and the rest full of ones."""

    def __init__(self, module: ModuleOp):
        function, random = entry_function(module), np.random.default_rng(0)
        # Positive, so that roots and logarithms give numbers, and small, so that nothing overflows.
        self._sample = {
            port.name: np.ones(port.shape)
            if is_integer(each)
            else random.uniform(0.5, 1, port.shape)
            for port, each in zip(program_ports(function)[0], function.args, strict=False)
        }
        self._module = module
        self._unpoisoned = self._run(())

    def _run(self, poisoned: Collection[Operation]) -> dict[str, Array]:
        return interpret(self._module, self._sample, overrides=_Blanks(set(poisoned)))

    def first_difference(self, poisoned: Collection[Operation]) -> str | None:
        try:
            outputs = self._run(poisoned)
        except PimError:  # integers have no NaN, so the interpreter refuses to give such a result
            return "a result of the function"
        for name, values in outputs.items():
            usual = self._unpoisoned[name]
            for at in np.argwhere((values != usual) & ~np.isnan(usual))[:1]:
                return f"element {at.tolist()} of result {name!r}"
        return None

    def differs(self, poisoned: Collection[Operation]) -> bool:
        return self.first_difference(poisoned) is not None


@register_impls
class _Blanks(InterpreterFunctions):
    """Each buffer is an array of its own, whatever its address, so none holds another's values."""

    def __init__(self, poisoned: set[Operation]):
        self._poisoned = poisoned

    @impl_each(tensor.EmptyOp, memref.AllocOp, SpillAreaOp)
    def run_blank(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        shape, dtype = filled(shape_of(op.results[0]), args), dtype_of(op.results[0].type)
        return (uninitialized(shape, dtype) if op in self._poisoned else np.ones(shape, dtype),)


def _error(blank: Operation, place: str | None) -> IRError:
    """A batch is at fault for a tensor that only it was meant to fill."""
    user = blank.results[0].get_user_of_unique_use()
    if isinstance(user, ComputeOp) and blank.results[0] in user.shared_outs:
        cause = f"its lanes leave part of a result unwritten, and {place} depends on that"
        return IRError(user, f"{cause}; write all of it, or start from a constant")
    cause = f"{place} depends on a part of this that nothing has written"
    return IRError(blank, f"{cause}; write all that is read, or fill it first")
