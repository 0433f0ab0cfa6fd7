"""The driver: from a model to the IR of any stage, or to a program."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pimdsl.analysis.stages import Stage
from pimdsl.analysis.verification import verify_module
from pimdsl.arguments import require_list, require_type
from pimdsl.collector import collector_paused
from pimdsl.constants import Constants
from pimdsl.datasets import SOURCE_TYPES, Source
from pimdsl.dialects.pim.module import options_of
from pimdsl.errors import PimError
from pimdsl.ir_files.context import new_context
from pimdsl.program import Program
from pimdsl.target.chip import Chip
from pimdsl.target.fields import suggestion
from pimdsl.transforms.pim_set_target import is_mapped, set_target
from pimdsl.transforms.pipeline import Observer, require_compilable, run_pipeline

if TYPE_CHECKING:
    from onnx import ModelProto

Model: TypeAlias = "str | Path | bytes | ModelProto | ModuleOp"
"""An ONNX model (a path, its bytes or its proto), or IR (a path ending in .mlir, or a module)."""

INPUT = "input"
"""The name under which observers see the module before the first pass."""


class CompileOptions(TypedDict, total=False):
    """The flags of `pimdsl compile`. For one that is left out, IR keeps its own setting."""

    target: str | Path | Chip | None
    cores: int | Literal["auto"] | None
    crossbar_size: int | str | tuple[int, int] | None
    crossbar_count: int | None
    local_memory: int | None
    activation_bits: int | None
    weight_bits: int | None
    chip_fields: Mapping[str, object] | None
    values: str | None
    calibration: Source | None
    objective: str | None
    effort: int | None
    placer: str | None
    conv_lowering: str | None
    conv_stream_chunk_positions: int | None
    conv_im2col_max_elements: int | None
    rewrite_crossbars: bool | None
    input_shapes: Mapping[str, Sequence[int]] | None
    inputs: Sequence[str] | None
    outputs: Sequence[str] | None
    constants: Constants | None
    coalesce_memory: bool
    verify_each: bool


_ADVISED_FLAGS = ("--cores", "--crossbar-count", "--local-memory")
_WITHOUT_FLAGS = "This IR is mapped and takes no such flag, so change that in its pim.target"

IMPORT_OPTIONS = ("input_shapes", "inputs", "outputs", "constants")

_NUMBER = Real, "a whole number"
_SWITCH = int | np.bool_, "True or False"
_OPTION_TYPES = {
    "cores": (Real | str, "a whole number or 'auto'"),
    "crossbar_size": (Real | str | tuple | list, "128, (128, 64) or '128x64'"),
    "crossbar_count": _NUMBER,
    "local_memory": _NUMBER,
    "activation_bits": _NUMBER,
    "weight_bits": _NUMBER,
    "values": (str, "'ideal' or 'integer'"),
    "calibration": SOURCE_TYPES,
    "objective": (str, "a name, such as 'throughput'"),
    "effort": _NUMBER,
    "placer": (str, "a name, such as 'peft'"),
    "conv_lowering": (str, "a name, such as 'im2col'"),
    "conv_stream_chunk_positions": _NUMBER,
    "conv_im2col_max_elements": _NUMBER,
    "input_shapes": (Mapping, "a dict, such as {'x': (1, 3, 224, 224)}"),
    "constants": (Mapping, "a dict, such as {'sr': 16000}"),
    "rewrite_crossbars": _SWITCH,
    "coalesce_memory": _SWITCH,
    "verify_each": _SWITCH,
}
"""What each option may be, and that in words. `resolve_target` checks the target and its fields."""


def compile(
    model: Model, *, observers: Sequence[Observer] = (), **options: Unpack[CompileOptions]
) -> Program:
    """Compiles a model into a program that can be run, timed and saved."""
    with collector_paused():
        module = lower(model, Stage.BUFFERIZED, observers=observers, **options)
        from pimdsl.codegen import generate_program

        return Program(generate_program(module))


def lower(
    model: Model,
    stage: str,
    *,
    observers: Sequence[Observer] = (),
    **options: Unpack[CompileOptions],
) -> ModuleOp:
    """The IR of a model at the end of a stage. A module that is passed in stays as it is."""
    last = Stage.named(stage)
    settings: dict[str, Any] = dict(options)
    _check_options(settings)
    require_list("observers", observers, Callable, "a list of functions of (name, module)")
    importing = {name: settings.pop(name, None) for name in IMPORT_OPTIONS}
    coalesce_memory = settings.pop("coalesce_memory", True)
    calibration = settings.pop("calibration", None)
    if settings.pop("verify_each", False):
        observers = [_verify_after, *observers]
    with collector_paused():
        if is_ir(model):
            module, came_mapped = _read_module(model, importing, settings)
        else:
            module, came_mapped = _import_module(model, importing, settings), False
        for observe in observers:
            observe(INPUT, module)
        try:
            run_pipeline(
                new_context(),
                module,
                last,
                coalesce_memory=coalesce_memory,
                calibration=calibration,
                observers=observers,
            )
        except PimError as error:
            if came_mapped and any(flag in str(error) for flag in _ADVISED_FLAGS):
                error.args = (f"{error}\n{_WITHOUT_FLAGS}",)
            raise
    return module


def _check_options(options: dict[str, Any]) -> None:
    known = CompileOptions.__annotations__
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"there is no compile option {name!r}{suggestion(name, known)}")
        if value is None:
            continue
        if name in _OPTION_TYPES:
            require_type(name, value, *_OPTION_TYPES[name])
        elif name in ("inputs", "outputs"):
            require_list(name, value, str, "a list of names, such as ['x']")


def is_ir(model: Model) -> bool:
    if isinstance(model, str | Path):
        return Path(model).suffix.lower() == ".mlir"
    return isinstance(model, ModuleOp)


def _read_module(
    model: Any, importing: dict[str, Any], settings: dict[str, Any]
) -> tuple[ModuleOp, bool]:
    """The module, and whether it was mapped onto a chip of its own."""
    from pimdsl.ir_files.reading import read_ir  # with linalg's syntax, it is slow to import

    if importing["inputs"] or importing["outputs"]:
        raise PimError("--inputs and --outputs apply to ONNX files, not to IR")
    if importing["constants"]:
        raise PimError("--constant applies to ONNX files, not to IR")
    module = model.clone() if isinstance(model, ModuleOp) else read_ir(model)
    came_mapped = is_mapped(module)
    set_target(module, **settings)  # first, as the verifiers hold ops to the chip's limits
    verify_module(module)
    # before an observer allocates its inputs
    require_compilable(module, importing["input_shapes"])
    return module, came_mapped


def _import_module(model: Any, importing: dict[str, Any], settings: dict[str, Any]) -> ModuleOp:
    settled = ModuleOp([])
    set_target(settled, **settings)  # first, so that a mistake in them shows at once
    from pimdsl.frontend import import_onnx

    module = import_onnx(model, **importing, values=options_of(settled).values)
    module.attributes.update(settled.attributes)
    return module


def _verify_after(pass_name: str, module: ModuleOp) -> None:
    try:
        verify_module(module)
    except PimError as error:
        raise PimError(f"the IR is invalid after {pass_name}:\n{error}") from None
