"""The passes that lead from each stage to the next, and all of them as one pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.utils.arg_spec import ArgSpec

from pimdsl.analysis.accesses import BLANK_OPS
from pimdsl.analysis.attributes import verify_attributes
from pimdsl.analysis.sharding import grid_around
from pimdsl.analysis.stages import (
    Stage,
    holds_linalg,
    require_ports,
    require_stage,
    stage_of,
    stage_range,
)
from pimdsl.analysis.workload import require_little_work, require_small_tensors
from pimdsl.datasets import Source
from pimdsl.dialects.pim.cores import ADDRESS
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.spatial.grids import grid_users
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import size_of
from pimdsl.ir.walking import ops_inside
from pimdsl.transforms.pim_set_target import PimSetTargetPass
from pimdsl.universe import UNIVERSE

Observer = Callable[[str, ModuleOp], None]
"""Called after each pass, with its name and the module, which it must leave as it is."""

PREPARATIONS = {Stage.PIM: ("lower-spatial-blueprints",)}
"""The passes that get IR ready to enter a stage."""

CONVERSIONS = {
    Stage.PLANS: "convert-onnx-to-spatial",
    Stage.GRAPH: "lower-spatial-plans",
    Stage.SCHEDULED: "pim-merge-compute-nodes",
    Stage.CHANNELS: "spatial-realize-communication",
    Stage.PIM: "convert-spatial-to-pim",
    Stage.BUFFERIZED: "bufferize-pim",
}
"""The pass that enters each stage."""

QUANTIZE = "spatial-quantize"
"""It runs only for integer values."""

REFINEMENTS = {
    Stage.ONNX: ("onnx-simplify",),
    Stage.PLANS: (
        QUANTIZE,
        "spatial-layout-planning",
        "spatial-combine-layouts",
        "spatial-plan-resources",
    ),
    Stage.GRAPH: ("spatial-fuse-computes",),
    Stage.BUFFERIZED: ("pim-fold-host-constants", "pim-coalesce-memory", "pim-verify"),
}
"""The passes that then complete it. IR that starts there gets them too, so they are idempotent."""


def run_pipeline(
    context: Context,
    module: ModuleOp,
    last: Stage = Stage.BUFFERIZED,
    *,
    first: Stage | None = None,
    coalesce_memory: bool = True,
    calibration: Source | None = None,
    observers: Sequence[Observer] = (),
) -> None:
    """Takes a valid module from its own stage, or from `first`, to the end of `last`."""

    settings: dict[str, dict[str, Any]] = {
        "pim-coalesce-memory": {"reuse": coalesce_memory},
        QUANTIZE: {"calibration": calibration},
    }
    if calibration is not None and options_of(module).values != "integer":
        raise PimError("ideal values need no calibration; add --values integer, or leave it out")

    def run(name: str) -> None:
        UNIVERSE.all_passes[name]()(**settings.get(name, {})).apply(context, module)
        if name == CONVERSIONS[Stage.GRAPH]:
            require_little_work(entry_function(module))  # before an observer can run it all
        for observe in observers:
            observe(name, module)

    require_compilable(module)
    if any(isinstance(op, BLANK_OPS) for op in ops_inside(entry_function(module))):
        from pimdsl.interpreters.unwritten import require_written  # slow to import

        require_written(module)
    if grid_around(entry_function(module)):
        run("convert-shard-to-spatial")
    if holds_linalg(entry_function(module)):
        run("convert-linalg-to-spatial")
    first = first or stage_of(module)
    require_stage(entry_function(module), first)
    if first.rank > last.rank:
        raise PimError(f"the IR is at the {first} stage, which comes after {last}")
    if first.rank < Stage.SCHEDULED.rank <= last.rank:
        _require_something_to_compute(entry_function(module))
    for stage in first.through(last):
        for name in _pass_names(module, stage, is_first=stage is first):
            run(name)
        require_stage(entry_function(module), stage)


def require_compilable(
    module: ModuleOp, input_shapes: Mapping[str, Sequence[int]] | None = None
) -> None:
    """What the pipeline asks of valid IR at any stage. It allocates nothing large.

    Linalg may leave sizes open. They are filled in first, from `input_shapes`.
    """
    function = entry_function(module)
    if holds_linalg(function):
        from pimdsl.transforms.convert_linalg_to_spatial.static_shapes import fix_input_shapes

        fix_input_shapes(function, input_shapes or {})
    elif input_shapes:
        raise PimError("--input-shape applies to ONNX files and to linalg, not to other IR")
    require_ports(function)
    require_small_tensors(function)
    require_little_work(function)
    stage_range(function)


def _require_something_to_compute(function: FuncOp) -> None:
    """The scheduler places only tasks that make elements, and would leave the others behind."""
    last = function.body.block.last_op
    assert last is not None
    if not any(map(size_of, last.operands)):
        for op in (each.owner for each in last.operands):
            if isinstance(op, WorkOp | GraphOp):
                cause = "gives an empty tensor, and no result of the function has any elements"
                raise IRError(op, f"{cause}; give each axis a size of at least 1")


def _pass_names(module: ModuleOp, stage: Stage, is_first: bool) -> Iterator[str]:
    if not is_first:
        yield from PREPARATIONS.get(stage, ())
        yield CONVERSIONS[stage]
    elif stage is Stage.BUFFERIZED and _has_addresses(module):
        yield "pim-verify"
        return
    if stage is Stage.CHANNELS and any(grid_users(entry_function(module))):
        yield "lower-spatial-collectives"
    is_integer = options_of(module).values == "integer"
    yield from (name for name in REFINEMENTS.get(stage, ()) if name != QUANTIZE or is_integer)


def _has_addresses(module: ModuleOp) -> bool:
    buffers = [op for op in entry_function(module).walk() if isinstance(op, memref.AllocOp)]
    return bool(buffers) and all(ADDRESS in buffer.attributes for buffer in buffers)


@dataclass(frozen=True)
class OnnxToPimPass(PimSetTargetPass):
    """Runs the pipeline of `pimdsl compile`, from any stage to any later one.

    It takes every option of `pim-set-target`, and these:

    - `from`: the stage that the input must be at. By default its ops tell.
    - `to`: the last stage. The default is `bufferized`.
    - `coalesce-memory`: `false` gives each buffer an address of its own.
    - `calibration`: as for `spatial-quantize`.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.relu %x : tensor<8xf32>
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "onnx-to-pim"

    from_: str | None = None
    to: str = Stage.BUFFERIZED.value
    coalesce_memory: bool = True
    calibration: str | None = field(default=None, kw_only=True)

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        renamed = {"from_" if key == "from" else key: v for key, v in spec.parameters.items()}
        return super().from_spec(ArgSpec(spec.name, renamed))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        first, last = Stage.named(self.from_) if self.from_ else None, Stage.named(self.to)
        for each in op.walk():
            verify_attributes(each)  # stock xdsl-opt has not
        super().apply(ctx, op)
        run_pipeline(
            ctx,
            op,
            last,
            first=first,
            coalesce_memory=self.coalesce_memory,
            calibration=self.calibration,
        )
