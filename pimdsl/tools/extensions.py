"""Which layers need extension instructions, and where to cut a model so that it has none."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import EXTENSIONS, opcode_mask

if TYPE_CHECKING:
    from pimdsl.frontend.graph import Graph

_SHAPE_READERS = ("Shape", "Size")


def layers_with_extensions(image: ProgramImage) -> list[str]:
    is_extension = opcode_mask(EXTENSIONS)
    used = [core.layers[is_extension[core.code["opcode"]]] for core in image.cores]
    return [image.layer_names[layer] for layer in np.unique(np.concatenate(used)) if layer >= 0]


def cut_before(graph: "Graph", layers: Collection[str]) -> list[str]:
    """The last computed tensors that depend on none of the layers. It may be that none does."""
    from pimdsl.frontend.ordering import reads

    if not layers or not graph.nodes.keys() >= set(layers):
        return []
    inputs = {each.name for each in graph.inputs}
    kept, lost, cut = set(inputs), set(), []
    for layer, node in graph.nodes.items():
        operands = reads(node)
        if node.op_type in _SHAPE_READERS:
            continue
        if layer in layers or lost.intersection(operands):
            lost.update(node.output)
            cut += operands
        elif kept.intersection(operands):
            kept.update(node.output)
    computed = kept - inputs
    return [name for name in dict.fromkeys([*cut, *graph.outputs]) if name in computed]
