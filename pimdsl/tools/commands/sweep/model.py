"""Reading the model of a sweep, and finding what is wrong with it on any chip."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.analysis.sharding import program_ports
from pimdsl.analysis.stages import Stage, stage_of
from pimdsl.analysis.verification import verify_module
from pimdsl.datasets import Dataset, Samples
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.errors import PimError
from pimdsl.ir_files.reading import read_ir
from pimdsl.ir_files.writing import ir_text
from pimdsl.tools.commands.sweep.points import Model
from pimdsl.tools.partial_lowering import lower_until, quantized_ir
from pimdsl.transforms.pim_set_target import is_mapped
from pimdsl.transforms.spatial_quantize import MOST_CHIP_BITS


def read_swept_model(
    path: str, calibration: Dataset | None, values: Sequence[str], options: dict[str, Any]
) -> Model:
    """`values` are those that `--values` lists, and `options` those that all points share."""
    if "integer" in values:
        options = options | {"values": "integer"}  # or a quantised model is advised that flag
    source, module = _read_ir(path, options) if compiler.is_ir(path) else _read_onnx(path, options)
    kinds = set(values or [options_of(module).values])
    if calibration is None:
        if kinds == {"integer"}:
            _require_stated_ranges(module)
        return Model(source)
    if "integer" not in kinds:
        raise PimError("ideal values need no calibration; add --values integer, or leave it out")
    inputs, _ = program_ports(entry_function(module))
    samples = Samples(calibration, inputs)
    return Model(source, samples.read_some(samples.runs))


def _read_onnx(path: str, options: dict[str, Any]) -> tuple[bytes, ModuleOp]:
    from pimdsl.frontend.source import read_model

    module = compiler.lower(path, Stage.ONNX, **options)
    return read_model(path).SerializeToString(deterministic=True), module


def _read_ir(path: str, options: dict[str, Any]) -> tuple[str, ModuleOp]:
    """The text, and the module compiled as far as no chip matters."""
    module = read_ir(path)
    if is_mapped(module):
        raise PimError(f"{path} is mapped onto its chip already; sweep its onnx stage instead")
    verify_module(module)
    # What follows the onnx stage depends on the chip. linalg is past it after one pass.
    lowered = lower_until(
        lambda _, ir: stage_of(ir) is not Stage.ONNX, module, Stage.ONNX, **options
    )
    return ir_text(module), lowered


def _require_stated_ranges(module: ModuleOp) -> None:
    """A model that needs samples on the widest chip needs them on all."""
    try:
        quantized_ir(module, activation_bits=MOST_CHIP_BITS, weight_bits=MOST_CHIP_BITS)
    except PimError as error:
        if "--calibration" in str(error):
            raise
