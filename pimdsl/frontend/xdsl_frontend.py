"""Lets `xdsl-opt` and `pimdsl-opt` read .onnx files."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.frontend import Frontend

from pimdsl.constants import parse_constant
from pimdsl.frontend.importer import import_onnx
from pimdsl.sizes import parse_input_shape


@dataclass(frozen=True)
class OnnxFrontend(Frontend):
    """Imports an ONNX model. `inputs` and `outputs` cut its graph at the tensors that they name.

    `input-shape` lists shapes, each in quotes: `input-shape="image=1x3x224x224"`.
    `constant` fixes inputs likewise: `constant="sr=16000"`.
    """

    name = "onnx"

    input_shape: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    constant: tuple[str, ...] = ()

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        # External data is found by the model's path.
        is_file = getattr(input, "name", None) == input_name and Path(input_name).is_file()
        model = input_name if is_file else input.read()
        shapes = dict(map(parse_input_shape, self.input_shape))
        constants = dict(map(parse_constant, self.constant))
        return import_onnx(
            model,
            input_shapes=shapes,
            inputs=self.inputs,
            outputs=self.outputs,
            constants=constants,
        )
