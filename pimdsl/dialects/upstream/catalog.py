"""What each named linalg op computes: how it indexes its operands, and what its body does."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Named:
    """`matmul` is `Named("add", "mk,kn->mn", "product")`: it adds up the products along k."""

    function: str
    """What the body applies to the inputs or, given a `term`, to the result so far and that."""
    indexing: str | None = None
    """A letter for each axis, as in numpy's einsum. Without it, the op is elementwise."""
    term: Literal["input", "product", "quantized product"] | None = None
    slides: str = ""
    """The letters along which a window, the second operand, slides over the first."""
    is_unsigned: bool = False


UNARY = (
    "abs", "ceil", "erf", "exp", "floor", "log", "negf", "reciprocal", "round", "rsqrt", "sqrt",
    "square", "tanh",
)  # fmt: skip
BINARY = ("add", "sub", "mul", "div", "max", "min", "powf")

_PRODUCTS = {
    "dot": "k,k->",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "matmul": "mk,kn->mn",
    "mmt4d": "mkMK,nkNK->mnMN",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_mmt4d": "bmkMK,bnkNK->bmnMN",
    "batch_reduce_matmul": "bmk,bkn->mn",
}

_CONVOLUTIONS = {
    "conv_1d": "w,w->w",
    "conv_2d": "hw,hw->hw",
    "conv_3d": "dhw,dhw->dhw",
    "conv_1d_ncw_fcw": "ncw,fcw->nfw",
    "conv_1d_nwc_wcf": "nwc,wcf->nwf",
    "conv_2d_nchw_fchw": "nchw,fchw->nfhw",
    "conv_2d_nhwc_fhwc": "nhwc,fhwc->nhwf",
    "conv_2d_nhwc_hwcf": "nhwc,hwcf->nhwf",
    "conv_2d_ngchw_fgchw": "ngchw,fgchw->ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfchw->ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfhwc->nhwgf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcdhw->nfdhw",
    "conv_3d_ndhwc_dhwcf": "ndhwc,dhwcf->ndhwf",
    "depthwise_conv_1d_ncw_cw": "ncw,cw->ncw",
    "depthwise_conv_1d_nwc_wc": "nwc,wc->nwc",
    "depthwise_conv_1d_nwc_wcm": "nwc,wcm->nwcm",
    "depthwise_conv_2d_nchw_chw": "nchw,chw->nchw",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,hwc->nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,hwcm->nhwcm",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cdhw->ncdhw",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,dhwc->ndhwc",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,dhwcm->ndhwcm",
}

_ALSO_QUANTIZED = (
    "conv_2d_nchw_fchw", "conv_2d_nhwc_fhwc", "conv_2d_nhwc_hwcf", "conv_2d_ngchw_gfchw",
    "conv_2d_nhwgc_gfhwc", "conv_3d_ndhwc_dhwcf", "depthwise_conv_2d_nhwc_hwc",
    "depthwise_conv_2d_nhwc_hwcm",
)  # fmt: skip

_POOLS = {
    "ncw": ("sum", "max"),
    "nchw": ("sum", "max"),
    "nwc": ("sum", "max", "min", "max_unsigned", "min_unsigned"),
    "nhwc": ("sum", "max", "min", "max_unsigned", "min_unsigned"),
    "ndhwc": ("sum", "max", "min"),
}


def _image_axes(indexing: str) -> str:
    return "".join(letter for letter in "dhw" if letter in indexing)


def _with_zero_points(indexing: str, slides: str = "") -> Named:
    """The zero points of both factors follow them, as scalars."""
    return Named("add", indexing.replace("->", ",,->"), "quantized product", slides)


def _pool(layout: str, kind: str) -> Named:
    function, window = kind.removesuffix("_unsigned").replace("sum", "add"), _image_axes(layout)
    return Named(function, f"{layout},{window}->{layout}", "input", window, "unsigned" in kind)


_BY_SHORT_NAME = {
    **{name: Named(name) for name in (*UNARY, *BINARY, "select")},
    **{name: Named("cast") for name in ("copy", "fill")},
    "div_unsigned": Named("div", is_unsigned=True),
    **{name: Named("add", indexing, "product") for name, indexing in _PRODUCTS.items()},
    "contract": Named("add", term="product"),  # always has `indexing_maps`
    "quantized_matmul": _with_zero_points(_PRODUCTS["matmul"]),
    "quantized_batch_matmul": _with_zero_points(_PRODUCTS["batch_matmul"]),
    **{
        name: Named("add", indexing, "product", _image_axes(indexing))
        for name, indexing in _CONVOLUTIONS.items()
    },
    **{
        f"{name}_q": _with_zero_points(_CONVOLUTIONS[name], _image_axes(_CONVOLUTIONS[name]))
        for name in _ALSO_QUANTIZED
    },
    **{
        f"pooling_{layout}_{kind}": _pool(layout, kind)
        for layout, kinds in _POOLS.items()
        for kind in kinds
    },
}

NAMED = {f"linalg.{name}": entry for name, entry in _BY_SHORT_NAME.items()}

GENERIC, ELEMENTWISE, SOFTMAX = "linalg.generic", "linalg.elementwise", "linalg.softmax"
MAP, REDUCE = "linalg.map", "linalg.reduce"
BROADCAST, TRANSPOSE = "linalg.broadcast", "linalg.transpose"

LOOP_NESTS = frozenset({*NAMED, GENERIC, ELEMENTWISE, MAP, REDUCE, BROADCAST, TRANSPOSE})
"""The ops that run a body at each step of some loops."""

TAKE_INDEXING_MAPS = frozenset(
    {GENERIC, ELEMENTWISE}
    | {f"linalg.{name}" for name in ("matmul", "batch_matmul", "batch_reduce_matmul", "contract")}
)


def takes_strides(name: str) -> bool:
    """All windows do, but for the convolutions without channels."""
    return name in NAMED and bool(NAMED[name].slides) and "n" in (NAMED[name].indexing or "")
