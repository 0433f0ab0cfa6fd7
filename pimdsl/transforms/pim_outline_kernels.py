"""Parts a function into host code and kernels for the chip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects import func, scf, tensor
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable

from pimdsl.analysis.layout_rules import has_layout
from pimdsl.analysis.stages import holds_linalg
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import ENTRY, KERNEL, entry_function
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.transforms.convert_linalg_to_spatial.constants import captures
from pimdsl.transforms.convert_linalg_to_spatial.conversion import Conversion, ops_between_computes
from pimdsl.transforms.convert_linalg_to_spatial.inlining import inline_calls


@dataclass(frozen=True)
class PimOutlineKernelsPass(ModulePass):
    """Moves the largest parts of the entry function that the chip can run into functions.

    The chip runs what `convert-linalg-to-spatial` converts, and plans, graph computes and their
    work. Such ops share a kernel unless a host op must run between them. Each kernel has the
    attribute `pim.kernel`, holds its own constants, and is called in their place. Host ops keep
    their order, and so do loops and branches, whose bodies get kernels of their own. Functions
    that hold linalg ops are inlined first.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %e = tensor.empty() : tensor<8xf32>
      %a = linalg.add ins(%x, %x : tensor<8xf32>, tensor<8xf32>)
          outs(%e : tensor<8xf32>) -> tensor<8xf32>
      %s = math.sin %a : tensor<8xf32>
      %b = linalg.mul ins(%s, %a : tensor<8xf32>, tensor<8xf32>)
          outs(%e : tensor<8xf32>) -> tensor<8xf32>
      func.return %b : tensor<8xf32>
    }
    ```
    """

    name = "pim-outline-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        inline_calls(function, holds_linalg)
        outliner = _Outliner(op, function)
        nested = [op for op in ops_between_computes(function) if isinstance(op, _CONTROL_FLOW)]
        for parent in (function, *nested):
            for block in (block for region in parent.regions for block in region.blocks):
                outliner.outline_block(block)
        outliner.erase_unused_constants()


_CONTROL_FLOW = scf.ForOp | scf.IfOp


class _Outliner:
    def __init__(self, module: ModuleOp, function: func.FuncOp):
        self._module, self._function = module, function
        conversion = Conversion(function)
        conversion.discard()
        self._constants: list[Operation] = []
        self._runnable: set[Operation] = set()
        known: set[SSAValue] = set()
        for op in ops_between_computes(function):
            folds = conversion.is_folded(op)
            has_plans = op in conversion.drafts and all(
                has_layout(result) for result in op.results if result.uses
            )
            is_source = isinstance(op, tensor.EmptyOp) or any(map(is_constant, op.results))
            if (folds or is_source) and known.issuperset(captures([op])):
                self._constants.append(op)
                known.update(op.results)
            elif (has_plans or isinstance(op, PlanOp | GraphOp | WorkOp)) and all(
                value in known or has_layout(value) for value in captures([op])
            ):
                self._runnable.add(op)
        self._known = known
        self._copied: set[Operation] = set()

    def outline_block(self, block: Block) -> None:
        """Kernel n runs just before the first host op that needs it, or a later kernel."""
        kernels: dict[int, list[Operation]] = defaultdict(list)
        first_hosts: dict[int, Operation] = {}
        earliest: dict[SSAValue, int] = defaultdict(int)
        """The first kernel that can use a value."""
        kernel_of: dict[SSAValue, int] = {}
        done = 0
        for op in block.ops:
            if op in self._runnable:
                number = max((earliest[value] for value in captures([op])), default=0)
                kernels[number].append(op)
                kernel_of.update(dict.fromkeys(op.results, number))
            else:
                needed = (kernel_of[value] + 1 for value in captures([op]) if value in kernel_of)
                number = max([done, *needed])
                first_hosts.update(dict.fromkeys(range(done, number), op))
                done = number
            if not self._known.issuperset(op.results):
                earliest.update(dict.fromkeys(op.results, number))
        for number, ops in sorted(kernels.items()):
            place = first_hosts.get(number, block.last_op)
            assert place is not None
            self._outline(ops, place)

    def _outline(self, ops: list[Operation], place: Operation) -> None:
        members = {inner for op in ops for inner in op.walk()}
        results = [
            result
            for op in ops
            for result in op.results
            if any(use.operation not in members for use in result.uses)
        ]
        if not results or all(op.dialect_name() == "tensor" for op in ops):
            for op in ops:
                op.detach()
            Rewriter.insert_op(ops, InsertPoint.before(place))
            return
        inputs = [value for value in captures(ops) if value not in self._known]
        name = self._add_kernel(inputs, [*self._constants_of(ops), *ops], results)
        call = func.CallOp(name, inputs, [result.type for result in results])
        Rewriter.insert_op(call, InsertPoint.before(place))
        for old, new in zip(results, call.results, strict=True):
            new.name_hint = old.name_hint
            old.replace_all_uses_with(new)
        for op in reversed(ops):
            Rewriter.erase_op(op)

    def _constants_of(self, ops: list[Operation]) -> list[Operation]:
        needed, found = set(captures(ops)), []
        for op in reversed(self._constants):
            if not needed.isdisjoint(op.results):
                needed.update(captures([op]))
                found.append(op)
        self._copied.update(found)
        return found[::-1]

    def _add_kernel(
        self, inputs: list[SSAValue], ops: list[Operation], results: Sequence[SSAValue]
    ) -> str:
        block = Block(arg_types=[value.type for value in inputs])
        values: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
        for value, argument in values.items():
            argument.name_hint = value.name_hint
        block.add_ops(op.clone(values) for op in ops)
        block.add_op(func.ReturnOp(*(values[result] for result in results)))
        name = next(self._free_names())
        signature = (block.arg_types, [result.type for result in results])
        kernel = func.FuncOp(name, signature, Region(block), "private")
        kernel.attributes[KERNEL] = UnitAttr()
        self._module.body.block.add_op(kernel)
        self._function.attributes[ENTRY] = UnitAttr()
        return name

    def _free_names(self) -> Iterator[str]:
        names = (f"{self._function.sym_name.data}_kernel{number}" for number in count())
        return (name for name in names if SymbolTable.lookup_symbol(self._module, name) is None)

    def erase_unused_constants(self) -> None:
        for op in reversed(self._constants):
            if op in self._copied and not any(result.uses for result in op.results):
                Rewriter.erase_op(op)
