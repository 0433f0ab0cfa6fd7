"""Printing IR so that it reads back bit for bit, with large constants in a file beside it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from pimdsl.files import atomic_file
from pimdsl.ir_files.custom_forms import CustomForms
from pimdsl.ir_files.weights import Weights

WEIGHTS_SUFFIX = ".weights.npz"


class _ExactValuesPrinter(Printer):
    """Gives `dense<...>` floats as one hex string where xDSL would misread its own list of them."""

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DenseIntOrFPElementsAttr) and _is_fragile(attribute):
            self.print_string(f'dense<"0x{attribute.data.data.hex().upper()}"> : ')
            attribute = attribute.get_type()
        super().print_attribute(attribute)


class ExactPrinter(_ExactValuesPrinter):
    """Also gives an upstream op in the generic form where its own syntax would lose a part."""

    @cached_property
    def _custom_forms(self) -> CustomForms:
        return CustomForms(_ExactValuesPrinter)

    @cached_property
    def _all_generic(self) -> bool:
        return self.print_generic_format

    def print_op(self, op: Operation) -> None:
        around = self.print_generic_format
        self.print_generic_format = self._all_generic or self._custom_forms.loses_part_of(op)
        super().print_op(op)
        self.print_generic_format = around


def _is_fragile(dense: DenseIntOrFPElementsAttr[Any]) -> bool:
    element = dense.get_element_type()
    if not isinstance(element, AnyFloat) or not len(dense):
        return False
    data = dense.data.data
    mixes_zeros = dense.is_splat() and data != data[: element.compile_time_size] * len(dense)
    text = StringIO()
    dense.print_without_type(Printer(text))
    return mixes_zeros or "0x" in text.getvalue()


def ir_text(module: ModuleOp) -> str:
    """The module as text, with all its constants inline."""
    text = StringIO()
    ExactPrinter(text).print_op(module)
    return text.getvalue() + "\n"


def write_ir(
    module: ModuleOp,
    path: str | Path,
    *,
    render: Callable[[ModuleOp], str] = ir_text,
    share_weights: bool = False,
) -> None:
    """Writes `x.mlir` and, if it has large constants, `x.weights.npz`: both or neither.

    With `share_weights` that file is named by its contents, so that one serves many stages.
    """
    path, weights = Path(path), Weights(module)
    is_stream = path.exists() and not path.is_file()
    with ExitStack() as stack:
        text_file = stack.enter_context(atomic_file(path))
        if weights and not is_stream:
            stem = weights.fingerprint if share_weights else path.name.removesuffix(".mlir")
            weights_path = path.with_name(stem + WEIGHTS_SUFFIX)
            stack.enter_context(weights.referring_to(weights_path.name))
            if not (share_weights and weights_path.exists()):
                weights.write(stack.enter_context(atomic_file(weights_path)))
        text_file.write(render(module).encode())
        text_file.flush()
