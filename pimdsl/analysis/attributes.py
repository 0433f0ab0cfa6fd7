"""Attributes that nothing would read. A misspelt one must not leave its setting at the default."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation

from pimdsl.analysis.stages import OUR_DIALECTS
from pimdsl.dialects.pim import module
from pimdsl.dialects.pim.layers import LAYERS, PRODUCTS, QUANTIZATION, layers_of
from pimdsl.dialects.pim.target import TargetAttr
from pimdsl.ir.diagnostics import LAYER, IRError
from pimdsl.ir.syntax import text_of
from pimdsl.target.fields import suggestion

_HOLDERS: dict[str, type[Operation]] = {
    module.TARGET: ModuleOp,
    module.OPTIONS: ModuleOp,
    module.ENTRY: FuncOp,
    module.KERNEL: FuncOp,
    module.INPUTS: FuncOp,
    module.OUTPUTS: FuncOp,
    LAYERS: FuncOp,
    PRODUCTS: FuncOp,
    QUANTIZATION: FuncOp,
}
"""Every attribute with the prefix `pim.`, and the op on which it is looked for."""


def verify_attributes(op: Operation) -> None:
    """Those with another dialect's prefix are that dialect's business, as in MLIR."""
    for name, value in op.attributes.items():
        if name.startswith(("pim.", "spat.")) or isinstance(value, TargetAttr):
            _verify_prefixed(op, name)
        elif "." not in name and op.dialect_name() in OUR_DIALECTS:
            _verify_plain(op, name, value)


def _verify_prefixed(op: Operation, name: str) -> None:
    if name not in _HOLDERS:
        hint = suggestion(name, _HOLDERS) or f"; pimdsl reads {', '.join(_HOLDERS)}"
        raise IRError(op, f"has an unknown attribute {name!r}{hint}")
    if not isinstance(op, _HOLDERS[name]):
        raise IRError(op, f"{name} has no effect here; put it on the {_HOLDERS[name].name}")
    if name in (LAYERS, PRODUCTS) and isinstance(op, FuncOp):
        layers_of(op, name)  # only reports read it, long after the mistake could be traced


def _verify_plain(op: Operation, name: str, value: Attribute) -> None:
    if name == LAYER:
        if text_of(value) is None:
            raise IRError(op, f"its {LAYER} must be a string")
        return
    if not isinstance(op, IRDLOperation):
        return
    definition = op.get_irdl_definition()
    if name in definition.properties:
        raise IRError(
            op, f"{name} is part of the op's own syntax, and has no effect as an attribute"
        )
    if name not in definition.attributes:
        known = sorted({LAYER, *definition.properties} - {"operandSegmentSizes"})
        hint = suggestion(name, known) or f"; it takes {', '.join(known)}"
        raise IRError(op, f"has an unknown attribute {name!r}{hint}")
