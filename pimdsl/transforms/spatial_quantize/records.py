"""Noting what quantisation does to each layer, for `--reports quantization`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.loops import layer_ops
from pimdsl.decibels import Powers, bounded
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.layers import LayerRecord
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.elements import width_of
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, Reals
from pimdsl.transforms.spatial_quantize.samples import Samples
from pimdsl.transforms.spatial_quantize.weights import IntegerWeights

_MOST_COMPARED = 1 << 20
"""Elements that are compared for one figure, which they give to a hundredth of a dB."""


def _decibels(real: NDArray[Any], approximation: Reals) -> float:
    powers = Powers()
    powers.add(approximation, real)
    return round(bounded(powers.decibels), 2)


class Records:
    def __init__(self) -> None:
        self._layers: dict[str, LayerRecord] = {}
        self.input_names: dict[SSAValue, str] = {}

    def _of(self, value: SSAValue) -> LayerRecord:
        """That of the layer which makes a tensor, or of the input that it is."""
        if isinstance(op := value.owner, Operation):
            name = layer_of(op) or value.name_hint or op.name
        else:
            name = self.input_names[value]
        return self._layers.setdefault(name, {"name": name})

    def add_weights(self, result: SSAValue, real: NDArray[Any], weights: IntegerWeights) -> None:
        every = slice(None, None, max(np.size(real) // _MOST_COMPARED, 1))
        rounded = weights.total[every] * weights.scale[every, None]
        self._of(result).update(
            least_weight_scale=float(weights.scale.min()),
            greatest_weight_scale=float(weights.scale.max()),
            weight_db=_decibels(real[every], rounded),
        )

    def add_rounding(
        self, value: SSAValue, grid: Grid, result: Quantized, samples: Samples | None
    ) -> None:
        """Of a layer's several roundings, the narrowest speaks for it, and then the last."""
        record = self._of(value)
        if int(record.get("bits", grid.bits)) < grid.bits:
            return
        scale, zero = float(np.max(grid.scale)), int(np.max(grid.zero))
        record.update(bits=grid.bits, scale=scale, zero_point=zero)
        if samples is None:
            return
        every = slice(None, None, max(samples[value].size // _MOST_COMPARED, 1))
        real, stored = samples[value][every], samples[result.stored][every]
        steps = real / grid.scale + grid.zero
        record.update(
            clipped=float(((steps < grid.low - 0.5) | (steps > grid.high + 0.5)).mean()),
            own_db=_decibels(real, grid.real(grid.nearest(real))),
            total_db=_decibels(real, grid.real(stored)),
        )

    def add_output(self, value: SSAValue, form: Quantized, samples: Samples) -> float:
        """Gives its dB on the samples."""
        decibels = _decibels(samples[value], form.real(samples[form.stored]))
        self._of(value)["total_db"] = decibels
        return decibels

    def finish(self, function: FuncOp) -> list[LayerRecord]:
        """Adds the widths that the integer plans ended up with."""
        for op in layer_ops(function.body.block):
            if isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp) and layer_of(op) in self._layers:
                self._of(op.result).update(
                    input_bits=width_of(op.input),
                    weight_bits=width_of(op.weight),
                    sum_bits=width_of(op.result),
                )
        return list(self._layers.values())
