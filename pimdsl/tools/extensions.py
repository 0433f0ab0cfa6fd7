"""Which layers need extension instructions."""

import numpy as np

from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import EXTENSIONS, opcode_mask


def layers_with_extensions(image: ProgramImage) -> list[str]:
    is_extension = opcode_mask(EXTENSIONS)
    used = [core.layers[is_extension[core.code["opcode"]]] for core in image.cores]
    return [image.layer_names[layer] for layer in np.unique(np.concatenate(used)) if layer >= 0]
