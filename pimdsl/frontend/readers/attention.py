"""Scaled dot-product attention.

ONNX's own definition copies the keys and values for each group of heads, and guards every score
against a row that is masked as a whole. Here the heads of a group broadcast, and constant masks are
worked out when compiling.
"""

from math import sqrt

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.terms import Term
from pimdsl.frontend.source import Array, is_float
from pimdsl.ir.shapes import Shape, require, require_broadcast_to

_QUERY, _KEY, _VALUE, _MASK, _PAST_KEY, _PAST_VALUE, _LENGTHS = range(7)

_LEAST = float(np.finfo(np.float32).min)
"""Stands for minus infinity in a run-time mask, so that a row of nothing else gives no NaN."""


def _by_heads(node: Node, position: int, attribute: str) -> Term:
    """As batch, heads, tokens and features."""
    x = Term.input(node, position)
    if len(x.shape) == 4:
        return x
    (batch, tokens, width), heads = x.shape, node.attributes.get(attribute, 0)
    require(heads > 0 and width % heads == 0, f"{attribute} must be given, and divide {width}")
    return x.reshape(batch, tokens, heads, width // heads).transpose(0, 2, 1, 3)


def _grouped_product(x: Term, y: Term) -> Term:
    """Each head of `y` serves a group of those of `x`, whose rows are taken together."""
    batch, heads, rows, depth = x.shape
    grouped = x.reshape(batch, y.shape[1], heads // y.shape[1] * rows, depth)
    return (grouped @ y).reshape(batch, heads, rows, y.shape[3])


def _visible(node: Node, shape: Shape) -> Array:
    """The keys that each query may see, going by their positions."""
    batch, _, queries, keys = shape
    visible, key = np.ones((1, 1), bool), np.arange(keys)
    first_query = node.shape(_PAST_KEY)[2] if node.has(_PAST_KEY) else 0
    if node.has(_LENGTHS):
        require(node.shape(_LENGTHS) == (batch,), f"nonpad_kv_seqlen must hold {batch} numbers")
        require(not node.has(_PAST_KEY), "cannot take both past_key and nonpad_kv_seqlen")
        lengths = node.constant(_LENGTHS).reshape(batch, 1, 1, 1)
        visible, first_query = key < lengths, lengths - queries
    ahead = key - (first_query + np.arange(queries)[:, None])
    if node.attributes.get("is_causal"):
        visible = visible & (ahead <= 0)
    for side, distance in (("left", -ahead), ("right", ahead)):
        reach = node.attributes.get(f"{side}_window_size", -1)
        require(reach >= -1, f"{side}_window_size cannot be {reach}")
        if reach >= 0:
            visible = visible & (distance <= reach)
    return visible


def _masks(node: Node, shape: Shape) -> tuple[Array, Term | None]:
    """What is added to the scores as a constant, and the mask if that is not constant."""
    bias = np.where(_visible(node, shape), np.float32(0), -np.inf)
    if not node.has(_MASK):
        return bias, None
    require(node.shape(_MASK), "the mask needs an axis for the keys")
    *leading, given = node.shape(_MASK)
    missing = max(shape[-1] - given, 0)  # These keys are masked.
    require_broadcast_to(shape, (*leading, given + missing))
    if missing:
        bias = np.where(np.arange(shape[-1]) < given, bias, -np.inf)
    if not node.is_constant(_MASK):
        mask = Term.input(node, _MASK)
        return bias, mask.pad(-1, 0, missing, fill=0) if missing else mask
    mask = node.constant(_MASK)
    mask = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float32)
    return bias + np.pad(mask, [(0, 0)] * len(leading) + [(0, missing)]), None


def _shares(scores: Term, node: Node) -> tuple[Term, Term, Term | Array]:
    """The masked scores, their softmax, and a factor that is 0 for a query that sees no key."""
    bias, mask = _masks(node, scores.shape)
    sees_any = np.asarray(np.isfinite(bias).any(-1, keepdims=True))
    masked, safe = scores + bias, scores + np.where(sees_any, bias, 0)
    if mask is None:
        return masked, safe.apply(onnx.SoftmaxOp), sees_any
    if node.dtype(_MASK) == "bool":
        masked, safe = masked + mask.log(), safe + (1 - mask) * _LEAST
        sees_any = (mask * np.isfinite(bias)).greatest([-1])
    else:
        masked, safe = masked + mask, safe + mask.max(_LEAST)
        # Any float32 but an infinity is scaled to within 4 of zero.
        sees_any = ((mask + bias).greatest([-1]) * 2.0**-126 + 5).clip(0, 1)
    return masked, safe.apply(onnx.SoftmaxOp), sees_any


def _attention(node: Node) -> list[SSAValue]:
    ranks = {len(node.shape(position)) for position in (_QUERY, _KEY, _VALUE)}
    require(ranks in ({3}, {4}), "Q, K and V must all have 3 axes, or all 4")
    require(is_float(node.dtype(_VALUE)), "V must hold floats")
    query = _by_heads(node, _QUERY, "q_num_heads")
    key, value = (_by_heads(node, position, "kv_num_heads") for position in (_KEY, _VALUE))
    require(node.has(_PAST_KEY) == node.has(_PAST_VALUE), "past_key and past_value go together")
    if node.has(_PAST_KEY):
        fits = len(node.shape(_PAST_KEY)) == len(node.shape(_PAST_VALUE)) == 4
        require(fits, "past_key and past_value must have 4 axes")
        key = Term.input(node, _PAST_KEY).concat(key, 2)
        value = Term.input(node, _PAST_VALUE).concat(value, 2)
    batch, heads, queries, features = query.shape
    fits = key.shape[:3] == value.shape[:3] and key.shape[::3] == (batch, features)
    shapes = ", ".join(str(list(each.shape)) for each in (query, key, value))
    require(fits and 0 not in key.shape and heads % key.shape[1] == 0, f"cannot combine {shapes}")

    scaled = query * node.attributes.get("scale", 1 / sqrt(features))
    capped = scores = _grouped_product(scaled, key.transpose(0, 1, 3, 2))
    if cap := node.attributes.get("softcap"):
        capped = (scores / cap).tanh() * cap
    masked, shares, sees_any = _shares(capped, node)
    result = _grouped_product(shares, value) * sees_any
    if ranks == {3}:
        result = result.transpose(0, 2, 1, 3).reshape(batch, queries, heads * value.shape[3])
    stages = scores, capped, masked, shares * sees_any
    stage = stages[node.attributes.get("qk_matmul_output_mode", 0)]
    return [result.value, key.value, value.value, stage.value]


READERS = {
    "Attention": Reader(
        _attention, constants=[_LENGTHS], choices={"qk_matmul_output_mode": range(4)}, outputs=None
    )
}
