"""Convolutions and pools: `auto_pad` and `output_shape` become plain pads."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.windows import WindowOp
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.plain import as_is, settings
from pimdsl.ir.shapes import ceil_div, require
from pimdsl.ir.windows import Slide

AUTO_PAD = {"auto_pad": ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")}
_AMBIGUOUS_POOL = "cannot combine dilations, count_include_pad and a partial window of ceil_mode"


def _per_axis(node: Node, name: str, default: Sequence[int]) -> Sequence[int]:
    values = node.attributes.get(name, default)
    require(len(values) == len(default), f"{name} must hold {len(default)} numbers")
    return values


def _unpadded_slides(node: Node) -> list[Slide]:
    image = node.shape(0)[2:]
    kernel = node.shape(1)[2:] if node.has(1) else node.attributes["kernel_shape"]
    require(len(kernel) == len(image), f"the kernel does not suit {len(image)} image axes")
    strides, dilations = (_per_axis(node, n, [1] * len(image)) for n in ("strides", "dilations"))
    require(all(stride > 0 for stride in strides), "strides must be positive")
    return list(map(Slide, image, kernel, strides, dilations))


def _shared_out(totals: Sequence[int], auto_pad: str) -> list[int]:
    """Pads that add up to these totals. SAME_UPPER puts an odd one at the end."""
    small = [total // 2 for total in totals]
    large = [total - total // 2 for total in totals]
    return small + large if auto_pad == "SAME_UPPER" else large + small


def window(op_type: type[WindowOp], node: Node) -> SSAValue:
    given, auto_pad = settings(node, op_type), node.attributes.get("auto_pad", "")
    if auto_pad.startswith("SAME"):
        totals = [
            max((ceil_div(each.size, each.stride) - 1) * each.stride + each.span - each.size, 0)
            for each in _unpadded_slides(node)
        ]
        given |= {"pads": _shared_out(totals, auto_pad), "ceil_mode": None}
    elif auto_pad == "VALID":
        given["pads"] = None
    return node.emit(op_type, *node.values(), **given)


def _average_pool(node: Node) -> SSAValue:
    result = window(onnx.AveragePoolOp, node)
    pool = result.owner
    assert isinstance(pool, onnx.AveragePoolOp)
    # ONNX's tests count the taps that hang over the end of such a window; onnxruntime does not.
    for stated, padded in zip(pool.slides(), pool.padded_slides(), strict=True):
        overhangs = stated.dilation > 1 and padded.high > stated.high
        require(not (overhangs and pool.count_include_pad.value.data), _AMBIGUOUS_POOL)
    return result


def _conv_transpose(node: Node) -> SSAValue:
    slides, auto_pad = _unpadded_slides(node), node.attributes.get("auto_pad", "")
    rank = len(slides)
    extras = _per_axis(node, "output_padding", [0] * rank)
    pads = [0] * 2 * rank if auto_pad == "VALID" else _per_axis(node, "pads", [0] * 2 * rank)
    if "output_shape" in node.attributes or auto_pad.startswith("SAME"):
        sizes = node.attributes.get("output_shape", [each.size * each.stride for each in slides])
        require(len(sizes) in (rank, rank + 2), f"output_shape must hold {rank} numbers")
        totals = [
            slide.transposed_size + extra - size
            for slide, extra, size in zip(slides, extras, sizes[-rank:], strict=True)
        ]
        pads = _shared_out([max(total, 0) for total in totals], auto_pad)
        # Runtimes agree only on an output_shape that is larger by less than a stride, at the end.
        for slide, total in zip(slides, totals, strict=True):
            room = slide.stride - 1 if "output_shape" in node.attributes else 0
            require(-total <= room, f"its kernel does not reach an output of {list(sizes)}")
        extras = [extra - min(total, 0) for extra, total in zip(extras, totals, strict=True)]
    ends = [pad - extra for pad, extra in zip(pads[rank:], extras, strict=True)]
    given = settings(node, onnx.ConvTransposeOp) | {"pads": [*pads[:rank], *ends]}
    return node.emit(onnx.ConvTransposeOp, *node.values(), **given)


READERS = {
    "Conv": Reader(partial(window, onnx.ConvOp), constants=[1], choices=AUTO_PAD),
    "ConvTranspose": Reader(_conv_transpose, constants=[1], choices=AUTO_PAD),
    "MaxPool": Reader(partial(window, onnx.MaxPoolSingleOutOp), choices=AUTO_PAD, integers=True),
    "AveragePool": Reader(_average_pool, choices=AUTO_PAD, note=_AMBIGUOUS_POOL),
    "GlobalAveragePool": Reader(as_is(onnx.GlobalAveragePoolOp)),
    "GlobalMaxPool": Reader(as_is(onnx.GlobalMaxPoolOp)),
}
