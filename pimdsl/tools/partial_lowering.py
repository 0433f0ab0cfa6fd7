"""Compiling only as far as a pass, where the rest of its stage would be wasted or could fail."""

from collections.abc import Callable
from typing import Unpack

from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.analysis.stages import Stage
from pimdsl.transforms.pipeline import QUANTIZE


class _FarEnough(Exception):
    def __init__(self, module: ModuleOp):
        self.module = module


def lower_until(
    is_far_enough: Callable[[str, ModuleOp], bool],
    model: compiler.Model,
    stage: Stage,
    **options: Unpack[compiler.CompileOptions],
) -> ModuleOp:
    """`compiler.lower`, but it asks before the first pass and after each whether to stop."""

    def observe(pass_name: str, module: ModuleOp) -> None:
        if is_far_enough(pass_name, module):
            raise _FarEnough(module)

    try:
        return compiler.lower(model, stage, observers=[observe], **options)
    except _FarEnough as stop:
        return stop.module


def quantized_ir(model: compiler.Model, **options: Unpack[compiler.CompileOptions]) -> ModuleOp:
    """The module after `spatial-quantize`, whose bits every program of it must give."""
    options["values"] = "integer"
    return lower_until(lambda name, _: name == QUANTIZE, model, Stage.PLANS, **options)
