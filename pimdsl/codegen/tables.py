"""What all cores share: global memory, the matrices, and the names of layers."""

from hashlib import sha256

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.liveness import address_of
from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.shapes import Shape, size_of
from pimdsl.target.chip import Chip

_LARGEST_ADDRESS = (1 << 31) - 1


class Tables:
    def __init__(self, function: FuncOp, chip: Chip):
        self.chip = chip
        on_host = [
            op
            for op in function.walk()
            if type(op) is pim.ConstantOp and space_of(op.result) == Space.HOST
        ]
        self._host: dict[SSAValue, int] = {}
        self.host_elements = 0
        for buffer in (*(op.result for op in on_host), *function.body.block.args):
            self._host[buffer] = self.host_elements
            self.host_elements += size_of(buffer)
        if self.host_elements * chip.element_bytes > _LARGEST_ADDRESS:
            raise PimError("inputs, outputs and constants exceed the 2 GiB of global memory")
        self.constants = np.concatenate(
            [np.zeros(0, np.float32), *(op.array.ravel() for op in on_host)]
        )
        self.matrices: list[Floats] = []
        self._by_place: dict[tuple[object, ...], int] = {}
        self._by_content: dict[tuple[Shape, bytes], int] = {}
        self.layers: dict[str, int] = {}

    def address(self, buffer: SSAValue) -> int:
        """In elements, in local or in global memory."""
        return (
            address_of(buffer.owner)
            if isinstance(buffer.owner, memref.AllocOp)
            else self._host[buffer]
        )

    def matrix(self, constant: SSAValue, shape: Shape, offset: int, strides: Shape) -> int:
        """The number of a tile of a constant. Equal tiles are stored once."""
        if (place := (constant, shape, offset, strides)) not in self._by_place:
            flat = np.asarray(constant_array(constant)).reshape(-1)
            steps = [stride * flat.strides[0] for stride in strides]
            tile = np.ascontiguousarray(
                np.lib.stride_tricks.as_strided(flat[offset:], shape, steps)
            )
            number = self._by_content.setdefault(
                (shape, sha256(tile.data).digest()), len(self.matrices)
            )
            if number == len(self.matrices):
                self.matrices.append(tile)
            self._by_place[place] = number
        return self._by_place[place]

    def layer(self, op: Operation) -> int:
        name = layer_of(op)
        return self.layers.setdefault(name, len(self.layers)) if name else -1
