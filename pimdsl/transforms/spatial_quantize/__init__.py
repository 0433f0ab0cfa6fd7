"""The pass from plans on real numbers to plans on integers."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from pimdsl import datasets
from pimdsl.analysis.calls import is_called
from pimdsl.analysis.loops import layer_ops, steps_of
from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.control_flow import inline_control_flow
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.datasets import Source
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.layers import QUANTIZATION, set_layers
from pimdsl.dialects.pim.module import (
    PortInfo,
    chip_of,
    entry_function,
    options_of,
    ports_of,
    set_options,
    set_ports,
)
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.errors import PimError, PimNote
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.target.integers import LEAST_BITS
from pimdsl.transforms.spatial_quantize import (
    curves,
    embeddings,
    layers,
    loops,
    pointwise,
    rearranging,
)
from pimdsl.transforms.spatial_quantize.biases import FoldAddendIntoBias
from pimdsl.transforms.spatial_quantize.dataflow import Dataflow
from pimdsl.transforms.spatial_quantize.forms import Quantized
from pimdsl.transforms.spatial_quantize.mask_constants import shrink_masks
from pimdsl.transforms.spatial_quantize.ports import (
    QUANTIZED_DTYPES,
    quantize_input,
    quantize_output,
)
from pimdsl.transforms.spatial_quantize.quantizer import NeedsSamplesError, Quantizer
from pimdsl.transforms.spatial_quantize.samples import Samples
from pimdsl.transforms.spatial_quantize.wholeness import (
    MOST_WHOLE_BITS,
    gives_whole_numbers,
    whole_values,
)
from pimdsl.transforms.spatial_quantize.widths import assign_widths

MOST_CHIP_BITS = 16
"""Of activations and of weights. A layer's sums and their multipliers must fit 64 bits together."""

_MOST_SAMPLED_ELEMENTS = 1 << 25
"""Of the largest tensor, over all samples: about 40 images for an ImageNet network, and 1 GB."""
_LEAST_SAMPLES = 4

_RULES: list[tuple[Any, Callable[[Quantizer, Any], Quantized]]] = [
    (spat.Conv2DPlanOp, layers.convolution),
    (spat.GemmPlanOp, layers.matrix_product),
    (spat.MatMulPlanOp, layers.run_time_product),
    (spat.EmbeddingPlanOp, embeddings.embedding),
    (spat.PoolPlanOp, layers.pool),
    (spat.ReducePlanOp, layers.reduction),
    (spat.SoftmaxPlanOp, curves.softmax),
    (spat.QuantizePlanOp, pointwise.own_quantizer),
    (PointwisePlanOp, pointwise.function),
    (spat.ConcatPlanOp, rearranging.concatenation),
    (spat.PadPlanOp, rearranging.padding),
    (rearranging.View, rearranging.view),
]
"""Each gives the integer form of a plan's result."""


@dataclass(frozen=True)
class SpatialQuantizePass(ModulePass):
    """Turns plans on real numbers into plans on integers, of the widths that the chip has.

    Weights get a scale for each output channel, and activations one for the tensor. A model's own
    quantisers keep theirs. Every width in between is the least that no input can overflow. Biases,
    zero points, constant scales and clamps all join the next `spat.requantize_plan`. Plans that are
    on integers already stay as they are.

    - `calibration`: samples of each input, from which ranges are chosen: an `.npz`, an `.npy`, or a
      folder of images that need no preparing

    ```mlir
    func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32>
        attributes {pim.inputs = [#pim.port<"x", [1, 2], dtype int8>]} {
      %w = pim.constant #pim.values<[0.5, -0.25, 1.0, 0.75]> : tensor<2x2xf32>
      %y = spat.gemm_plan %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
      func.return %y : tensor<1x2xf32>
    }
    ```
    """

    name = "spatial-quantize"

    calibration: str | None = None

    @works_on("plans")
    @np.errstate(all="ignore")  # A table or a sample may hold infinity; each rule sees to that.
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, given = entry_function(op), options_of(op)
        set_options(op, given.overridden(values="integer"))
        returned = function.function_type.outputs
        try:
            if not all(map(is_integer, (*function.args, *returned))):
                _quantize(function, self.calibration)
        except PimError:
            set_options(op, given)  # Its values are still floats.
            raise


def _quantize(function: FuncOp, calibration: Source | None) -> None:
    inline_control_flow(function, partial(loops.stays_rolled, has_samples=calibration is not None))
    erase_dead_ops(function)
    _require_quantizable(function)
    block, (inputs, outputs) = function.body.block, ports_of(function)
    real_arguments = block.args
    ops = [op for op in layer_ops(block) if isinstance(op, PlanOp) or loops.is_part_of_loop(op)]
    assert isinstance(end := block.last_op, ReturnOp)
    is_stated = any(isinstance(op, spat.QuantizePlanOp) for op in ops)
    is_stated |= any(port.dtype in QUANTIZED_DTYPES for port in outputs)
    samples = None if calibration is None else _samples(function, inputs, calibration)
    masked = shrink_masks(function, None if samples is None else samples.afresh)
    quantizer = Quantizer(chip_of(function), Dataflow(function), samples, end, is_stated)
    quantizer.masked, whole = masked, whole_values(function)

    for index, (value, port) in enumerate(zip(real_arguments, inputs, strict=True)):
        try:
            inputs[index] = quantize_input(quantizer, value, port, whole)
        except NeedsSamplesError:
            raise PimError(_ask_for_samples(f"input {port.name!r}", inputs)) from None
    last_uses, last_read = (
        _last_uses(quantizer.flow, [*ops, end]),
        defaultdict[Operation, list[SSAValue]](list),
    )
    for value, op in last_uses.items():
        last_read[op].append(value)
    live = set[SSAValue](value for value in real_arguments if value in last_uses)
    loop_quantizer = loops.LoopQuantizer(quantizer)
    for op in [*ops, end]:
        quantizer.build.origin = op
        try:
            if op is not end:
                if isinstance(op, PlanOp):
                    _quantize_plan(quantizer, op)
                else:
                    loop_quantizer.add(op)
                made = loops.tensors_made_by(op)
                live.update(value for value in made if value in last_uses)
                live.difference_update(last_read[op])
                quantizer.keep_only(live, changed=(*made, *last_read[op]))
            else:
                pairs = zip(op.operands, outputs, strict=True)
                results = [quantize_output(quantizer, *pair) for pair in pairs]
                op.operands, outputs = [each[0] for each in results], [each[1] for each in results]
        except NeedsSamplesError:
            raise IRError(op, _ask_for_samples("a tensor here", inputs)) from None
        except PimError as error:
            raise error if isinstance(error, IRError) else IRError(op, str(error)) from None

    erase_dead_ops(function)
    for argument in real_arguments:
        block.erase_arg(argument)
    apply_patterns(function, [FoldAddendIntoBias()])
    assign_widths(function)
    erase_dead_ops(function)
    function.update_function_type()
    set_ports(function, inputs, outputs)
    set_layers(function, quantizer.records.finish(function), QUANTIZATION)


def _quantize_plan(quantizer: Quantizer, op: PlanOp) -> None:
    users = quantizer.flow.users[op.result]
    if not users:
        return  # it is part of a curve
    rule = next(rule for kind, rule in _RULES if isinstance(op, kind))
    quantizer.set_form(op.result, form := rule(quantizer, op))
    if gives_whole_numbers(op, quantizer.whole):
        reach = np.abs(quantizer.build.real_range(form)).max()
        if reach < 2.0**MOST_WHOLE_BITS:
            quantizer.whole.add(op.result)
    # Several users should share one rounding, and one narrow transfer.
    is_wide = quantizer.build.bounds(form.stored).bits > quantizer.wide_bits
    # A maximum that is looked for must stay equal to the element that it is.
    is_sought = isinstance(op, spat.ReducePlanOp) and any(map(quantizer.flow.is_comparison, users))
    may_share = len(set(users)) > 1 and not is_sought and quantizer.can_choose_grid(op.result)
    if is_wide and may_share and not any(rearranging.is_dwarfed(quantizer, x) for x in users):
        quantizer.set_form(op.result, quantizer.for_users(op.result, op.result))


def _last_uses(flow: Dataflow, ops: list[Operation]) -> dict[SSAValue, Operation]:
    reads = {op: (*op.operands, *flow.sources(op), *loops.tensors_read_at(op)) for op in ops}
    return {value: op for op in ops for value in reads[op]}


def _require_quantizable(function: FuncOp) -> None:
    chip = chip_of(function)
    for flag, bits in (
        ("activation-bits", chip.activation_bits),
        ("weight-bits", chip.weight_bits),
    ):
        if not LEAST_BITS <= bits <= MOST_CHIP_BITS:
            limits = f"from {LEAST_BITS} to {MOST_CHIP_BITS}"
            raise PimError(f"integer values need --{flag} {limits}, and the chip has {bits}")
    if is_called(function):
        raise IRError(function, "is called in its own module, so its ports cannot become integers")
    for op in filterfalse(loops.is_part_of_loop, layer_ops(function.body.block)):
        if not isinstance(op, PlanOp | ReturnOp) and not all(map(is_constant, op.results or [])):
            raise IRError(op, "only the plans stage is quantised; write this on integers yourself")
        if isinstance(op, PlanOp | ReturnOp) and any(map(is_integer, op.operands)):
            raise IRError(op, "is on integers, among plans on f32; use one kind throughout")


def _samples(function: FuncOp, ports: list[PortInfo], calibration: Source) -> Samples:
    data = datasets.Samples(calibration, ports)
    count = data.runs
    plans = (op for op in layer_ops(function.body.block) if isinstance(op, PlanOp))
    computed = (size_of(op.result) * steps_of(op.parent) for op in plans)
    largest = max((*map(size_of, function.args), *computed), default=1)
    kept = min(count, max(_MOST_SAMPLED_ELEMENTS // largest, _LEAST_SAMPLES))
    if kept < count:
        note = f"calibrating on {kept} of the {count} samples, evenly spaced, to bound the memory"
        warnings.warn(note, PimNote, stacklevel=1)
    samples, stacks = Samples(kept), data.read_some(kept)
    for argument, stack in zip(function.args, stacks.values(), strict=True):
        samples[argument] = stack.astype(np.float32).reshape(kept, *shape_of(argument))
    return samples


def _ask_for_samples(what: str, inputs: list[PortInfo]) -> str:
    wanted = ", ".join(
        f"{port.name!r} as {'x'.join(['N', *map(str, port.shape)])}" for port in inputs
    )
    return (
        f"integer values need the range of {what}, which the model does not state; give "
        f"--calibration FILE.npz, with N typical samples (16 to 100 will do) of {wanted}"
    )
