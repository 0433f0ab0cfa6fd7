"""The pass from a function that runs on every point of a grid to a batch of cores."""

from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects import tensor
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.sharding import grid_around, program_ports
from pimdsl.analysis.stages import Stage, require_ports, require_stage
from pimdsl.analysis.verification import verify_module
from pimdsl.building.emitter import INDEX, Emitter
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import chip_of, entry_function, options_of, set_chip, set_ports
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import Shape, shape_of, tensor_of


def _claim_cores(module: ModuleOp, function: FuncOp, count: int) -> None:
    chip = chip_of(module)
    if count <= chip.cores:
        return
    if not options_of(module).auto_cores:
        cause = f"its grid has {count} points, and the chip {chip.cores} cores; raise --cores"
        raise IRError(function, cause)
    set_chip(module, chip.with_cores(count))


class _PointBody(Emitter):
    """The body of the batch, in which each lane works on its own box of stacked tensors."""

    def __init__(self, grid: Shape):
        self.block, self._grid = Block(arg_types=[INDEX]), grid
        super().__init__(InsertPoint.at_end(self.block))
        self.block.args[0].name_hint = "point"
        self._at = self.mixed(self.coordinates(self.block.args[0], grid))

    def _box(self, value: SSAValue) -> tuple[list[SSAValue | int], list[int]]:
        shape = shape_of(value)
        return [*self._at, *[0] * len(shape)], [*[1] * len(self._grid), *shape]

    def _stacked_argument(self, value: SSAValue, name: str) -> SSAValue:
        stacked = tensor_of((*self._grid, *shape_of(value)))
        argument = self.block.insert_arg(stacked, len(self.block.args))
        argument.name_hint = name
        return argument

    def read(self, argument: SSAValue) -> SSAValue:
        stacked, (offsets, sizes) = self._stacked_argument(argument, "in"), self._box(argument)
        own = tensor.ExtractSliceOp(stacked, offsets, sizes, [1] * len(sizes), argument.type)
        return self(own, argument.name_hint)

    def write(self, result: SSAValue) -> spatial.ParallelInsertSliceOp:
        stacked = self._stacked_argument(result, "out")
        return spatial.ParallelInsertSliceOp(result, stacked, *self._box(result))


def _move_into_batch(function: FuncOp, grid: Shape) -> None:
    block, body = function.body.block, _PointBody(grid)
    *work, last = block.ops
    inputs: list[SSAValue] = []
    for own in block.args:
        stacked = block.insert_arg(tensor_of((*grid, *shape_of(own))), own.index)
        stacked.name_hint = own.name_hint
        if own.uses:
            inputs.append(stacked)
            own.replace_all_uses_with(body.read(own))
        block.erase_arg(own)
    for op in work:
        if not (op.results and is_constant(op.results[0])):
            op.detach()
            body.insert(op)
    body.insert(spatial.InParallelOp(Region(Block(map(body.write, last.operands)))))
    emit = Emitter(InsertPoint.before(last))
    batch = spatial.ScheduledComputeBatchOp(
        [],
        inputs,
        Region(body.block),
        shared_outs=[emit.empty(*grid, *shape_of(result)) for result in last.operands],
        lanes=prod(grid),
        placement=range(prod(grid)),
    )
    last.operands = emit.insert(batch).results


@dataclass(frozen=True)
class ConvertShardToSpatialPass(ModulePass):
    """Makes a function that runs on every point of a `shard.grid` one batch, with a core for each.

    Arguments and results gain the grid's axes as leading axes, and constants are shared. Point i,
    in row-major order, runs on core i. The collectives stay, for `lower-spatial-collectives`.

    ```mlir
    shard.grid @grid(shape = 3)
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = shard.all_reduce %x on @grid grid_axes = [0] : tensor<8xf32> -> tensor<8xf32>
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "convert-shard-to-spatial"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        if (grid := grid_around(function)) is None:
            return
        require_ports(function)
        _claim_cores(op, function, prod(grid))
        ports = program_ports(function)
        erase_dead_ops(function)
        _move_into_batch(function, grid)
        function.update_function_type()
        set_ports(function, *ports)
        require_stage(function, Stage.CHANNELS)
        # Bounds and crossbars can be checked for each point only now.
        verify_module(op)
