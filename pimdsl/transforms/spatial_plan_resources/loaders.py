"""Loading a network's input once, for a first layer with many groups.

Say that 28 groups each make one row of a 5x5 convolution. If each loads its five input rows,
global memory serves 140 requests, one after the other. With loaders it serves 28: each group loads
one row, and sends it to the others that read it.
"""

import numpy as np

from pimdsl.ir.shapes import ceil_div
from pimdsl.strategies import Candidates, Context, Geometry
from pimdsl.strategies.candidates import send_ns

_SHARE_OF_MEMORY = 1 / 32
"""The input may be this large. All of it is then passed on before the groups begin to compute.
Later, each message would have to wait for a busy core."""
_LEAST_SAVING = 2
"""Loaders add messages, so they must make global memory's time this many times shorter. Tuned."""


def with_loaders(found: Candidates, geometry: Geometry, context: Context) -> Candidates:
    """The mappings as they are and, where that spares global memory, also with loaders."""
    plain = Candidates(found.columns | {"loaders": np.zeros(len(found), np.int64)})
    if not context.from_host:
        return plain
    images, height, width, channels = geometry.image
    costs, rows, row_size = context.inputs, images * height, width * channels
    loads_ns, row_bytes = rows * costs.global_read(row_size), row_size * costs.element_bytes
    is_small = rows * row_bytes <= _SHARE_OF_MEMORY * context.chip.local_memory_bytes
    own = plain.where(is_small & (found["loads"] > _LEAST_SAVING * loads_ns))

    # Some of the channels lie apart in a row, so each pixel is then a message.
    size, loaders = own["strip_pixels"] * own["strip_channels"], np.minimum(own.groups, rows)
    pieces = np.where(own["strip_channels"] < channels, own["strip_pixels"], 1)
    message_ns = costs.receive(ceil_div(size, pieces), context.chip.network.mean_latency)
    receiving_ns = own["strips"] * pieces * message_ns
    row_ns = costs.load(row_size) + own["strips"] * own.groups / rows * send_ns(costs, size, pieces)
    changes = {
        "loaders": loaders,
        "loads": np.full(len(own), loads_ns),
        "receiving": receiving_ns,
        "busy": own["busy"] - own["receiving"] + receiving_ns + ceil_div(rows, loaders) * row_ns,
        "step": own["step"] + row_ns,
        "memory_bytes": own["memory_bytes"] + 2 * row_bytes,
    }
    both = Candidates.joined([plain, Candidates(own.columns | changes)])
    # Global memory serves one core at a time, however many groups there are.
    return Candidates(both.columns | {"busy": np.maximum(both["busy"], both["loads"])})
