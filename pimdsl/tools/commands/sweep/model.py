"""Reading the model of a sweep, and finding what is wrong with it on any chip."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.analysis.stages import Stage, stage_of
from pimdsl.analysis.verification import verify_module
from pimdsl.dialects.pim.module import options_of
from pimdsl.errors import PimError
from pimdsl.ir_files.reading import read_ir
from pimdsl.ir_files.writing import ir_text
from pimdsl.tools.partial_lowering import lower_until, quantized_ir
from pimdsl.transforms.pim_set_target import is_mapped
from pimdsl.transforms.spatial_quantize import MOST_CHIP_BITS


def read_swept_model(
    path: str, has_calibration: bool, values: Sequence[str], options: dict[str, Any]
) -> tuple[bytes | str, ModuleOp]:
    """Its source, and its IR. `values` are those that `--values` lists, and `options` those that
    all points share."""
    if "integer" in values:
        options = options | {"values": "integer"}  # or a quantised model is advised that flag
    source, module = _read_ir(path, options) if compiler.is_ir(path) else _read_onnx(path, options)
    kinds = set(values or [options_of(module).values])
    if has_calibration and "integer" not in kinds:
        raise PimError("ideal values need no calibration; add --values integer, or leave it out")
    if not has_calibration and kinds == {"integer"}:
        _require_stated_ranges(module)
    return source, module


def onnx_bytes(path: str) -> bytes:
    """With any external weights inside."""
    from pimdsl.frontend.source import read_model

    return read_model(path).SerializeToString(deterministic=True)


def _read_onnx(path: str, options: dict[str, Any]) -> tuple[bytes, ModuleOp]:
    module = compiler.lower(path, Stage.ONNX, **options)
    return onnx_bytes(path), module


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
