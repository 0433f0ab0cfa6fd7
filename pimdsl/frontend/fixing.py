"""Inputs that the user fixes with `--constant`, and which ones to advise fixing."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper
from xdsl.utils.exceptions import VerifyException

from pimdsl.errors import PimError
from pimdsl.frontend.ordering import SHAPE_OPS, reads
from pimdsl.frontend.ports import Shapes, stated_sizes
from pimdsl.frontend.source import Array, all_nodes, dtype_named, is_float
from pimdsl.ir.limits import require_within_limits
from pimdsl.names import flag, written


def with_fixed_inputs(
    model: ModelProto, constants: Mapping[str, Array], shapes: Shapes
) -> ModelProto:
    """A copy of the model in which these inputs are initializers."""
    if not constants:
        return model
    fixed = ModelProto()
    fixed.CopyFrom(model)
    graph = fixed.graph
    sizes = stated_sizes(graph.input, shapes)
    for place in reversed(range(len(graph.initializer))):  # An input may have a default.
        if graph.initializer[place].name in constants:
            del graph.initializer[place]
    for info in graph.input:
        if info.name in constants:
            value = _shaped(info.name, _typed(info, constants[info.name]), sizes[info.name])
            graph.initializer.append(numpy_helper.from_array(value, info.name))
            info.CopyFrom(
                helper.make_tensor_value_info(
                    info.name, graph.initializer[-1].data_type, value.shape
                )
            )
    return fixed


def _typed(info: ValueInfoProto, value: Array) -> Array:
    """Floats round to the input's type. Nothing else may change."""
    code = info.type.tensor_type.elem_type
    dtype = dtype_named(code)
    if dtype in ("an unknown type", "object"):
        raise PimError(f"--constant: the input {info.name!r} is no tensor of numbers")
    with np.errstate(all="ignore"):
        typed = value.astype(helper.tensor_dtype_to_np_dtype(code))
        kept = np.isfinite(typed) == np.isfinite(value) if is_float(dtype) else typed == value
    if not kept.all():
        lost = value[~kept].flat[0]
        raise PimError(f"--constant: the input {info.name!r} holds {dtype}, which {lost} is not")
    return typed


def _shaped(name: str, value: Array, sizes: Sequence[int | None] | None) -> Array:
    """The value is broadcast to the input's shape, and settles the sizes that are open."""
    if sizes is None:
        return value
    own = (1,) * (len(sizes) - value.ndim) + value.shape
    shape = [mine if size is None else size for size, mine in zip(sizes, own, strict=False)]
    try:
        require_within_limits(f"input {name!r}", shape)
        return np.broadcast_to(value, shape)
    except VerifyException as error:
        raise PimError(str(error)) from None
    except ValueError:
        stated = ", ".join("?" if size is None else str(size) for size in sizes)
        raise PimError(
            f"--constant: the input {name!r} has the shape [{stated}], not {list(value.shape)}"
        ) from None


def advice_to_fix(
    tensors: Collection[str],
    nodes: Iterable[NodeProto],
    inputs: Sequence[str],
    cut_at: Collection[str],
) -> list[str]:
    """A line that advises fixing the inputs that these tensors come from, if others are left."""
    needed = set(tensors)
    for node in reversed(list(all_nodes(nodes))):
        if node.op_type not in SHAPE_OPS and needed.intersection(node.output):
            needed.update(reads(node))
    names = [name for name in inputs if name in needed]
    if not 0 < len(names) < len(inputs) or needed.intersection(cut_at):
        return []
    flags = " ".join(flag("--constant", f"{written(name)}=VALUE") for name in names)
    return [f"To fix an input at a number, a list or an .npy file, use {flags}"]
