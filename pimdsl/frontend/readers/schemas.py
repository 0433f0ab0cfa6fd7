"""Schemas for ops outside ONNX's own domains, so that their nodes are checked like any other."""

from collections.abc import Collection

from onnx.defs import OpSchema

INT, INTS = OpSchema.AttrType.INT, OpSchema.AttrType.INTS
FLOAT, STRING = OpSchema.AttrType.FLOAT, OpSchema.AttrType.STRING

_OPTIONS = {
    "?": OpSchema.FormalParameterOption.Optional,
    "*": OpSchema.FormalParameterOption.Variadic,
}


def _parameter(word: str) -> OpSchema.FormalParameter:
    option = _OPTIONS.get(word[-1], OpSchema.FormalParameterOption.Single)
    # The readers check the types, so any will do here.
    return OpSchema.FormalParameter(word.rstrip("?*"), "tensor(float)", param_option=option)


def schema(
    inputs: str, required: Collection[str] = (), outputs: str = "y", **attributes: OpSchema.AttrType
) -> OpSchema:
    """In `"x scale zero_point? rest*"`, ? is optional and * repeats."""
    return OpSchema(
        "",
        "",
        1,
        inputs=[_parameter(word) for word in inputs.split()],
        outputs=[_parameter(word) for word in outputs.split()],
        attributes=[
            OpSchema.Attribute(name, kind, required=name in required)
            for name, kind in attributes.items()
        ],
    )
