"""What all cores share: global memory, the matrices, and the names of layers."""

from hashlib import sha256

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.accesses import cores_of
from pimdsl.analysis.liveness import address_of
from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import Values, constant_array
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.pim.spilling import spill_areas
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError, layer_of
from pimdsl.ir.elements import bytes_of, is_integer, width_of
from pimdsl.ir.shapes import Shape
from pimdsl.ir.walking import ops_inside
from pimdsl.target.chip import Chip
from pimdsl.target.integers import to_bytes

_LARGEST_ADDRESS = (1 << 31) - 1


class Tables:
    def __init__(self, function: FuncOp, chip: Chip):
        self.chip, self.holds_integers = chip, _holds_integers(function)
        on_host = [
            op
            for op in ops_inside(function)
            if type(op) is pim.ConstantOp and space_of(op.result) == Space.HOST
        ]
        self._host: dict[SSAValue, int] = {}
        self.host_bytes = 0
        for buffer in (*(op.result for op in on_host), *function.body.block.args):
            self._host[buffer] = self.host_bytes
            self.host_bytes += bytes_of(buffer, chip)
        if self.host_bytes > _LARGEST_ADDRESS:
            raise PimError("inputs, outputs and constants exceed the 2 GiB of global memory")
        for core in cores_of(function):
            for area in spill_areas(core):
                self._host[area.result] = self.host_bytes
                self.host_bytes += len(core.core_ids) * bytes_of(area.result, chip)
        if self.host_bytes > _LARGEST_ADDRESS:
            raise PimError(
                "what the cores spill exceeds the 2 GiB of global memory; use smaller tensors"
            )
        nothing = np.zeros(0, np.uint8 if self.holds_integers else np.float32)
        self.constants = np.concatenate([nothing, *map(_in_memory, on_host)])
        self.matrices: list[Values] = []
        self.groups: list[int] = []
        """The matrix of each array group, numbered over the whole program."""
        self._by_place: dict[tuple[object, ...], int] = {}
        self._by_content: dict[tuple[Shape, str, bytes], int] = {}
        self.layers: dict[str, int] = {}

    def address(self, buffer: SSAValue) -> int:
        """In bytes, in local or in global memory."""
        if isinstance(buffer.owner, memref.AllocOp):
            return address_of(buffer.owner) * self.chip.element_bytes
        return self._host[buffer]

    def lane_pitch(self, buffer: SSAValue) -> int:
        """How far each lane's buffer lies behind the last one's. Only spill areas differ."""
        return bytes_of(buffer, self.chip) if type(buffer.owner) is pim.SpillAreaOp else 0

    def group(self, constant: SSAValue, shape: Shape, offset: int, strides: Shape) -> int:
        """The array group for a tile of a constant. Equal tiles are stored once.

        They also share a group, unless the chip could run them at the same time.
        """
        if (place := (constant, shape, offset, strides)) not in self._by_place:
            flat = np.asarray(constant_array(constant)).reshape(-1)
            steps = [stride * flat.strides[0] for stride in strides]
            tile = np.ascontiguousarray(
                np.lib.stride_tricks.as_strided(flat[offset:], shape, steps)
            )
            number = self._by_content.setdefault(
                (shape, tile.dtype.char, sha256(tile.data).digest()),
                len(self.matrices),
            )
            if number == len(self.matrices):
                self.matrices.append(tile)
            is_own_group = self.chip.core_config.rob_size > 1 or number == len(self.groups)
            self._by_place[place] = len(self.groups) if is_own_group else number
            if is_own_group:
                self.groups.append(number)
        return self._by_place[place]

    def layer(self, op: Operation) -> int:
        name = layer_of(op)
        return self.layers.setdefault(name, len(self.layers)) if name else -1


def _in_memory(constant: pim.ConstantOp) -> Values:
    if is_integer(constant.result):
        return to_bytes(constant.array, width_of(constant.result))
    return constant.array.ravel()


def _holds_integers(function: FuncOp) -> bool:
    """Whether memory holds real bytes. It cannot hold ideal values beside them."""
    made = (
        op.results[0] for op in ops_inside(function) if type(op) in (memref.AllocOp, pim.ConstantOp)
    )
    buffers = {is_integer(each): each for each in (*function.args, *made) if each.uses}
    wanted = options_of(function).values == "integer"
    if False in buffers and (wanted or True in buffers):
        culprit = next(iter(buffers[False].uses)).operation
        raise IRError(
            culprit,
            "works on f32, and an integer program holds only integers; "
            "give it integers, or compile from plans with --values integer",
        )
    return wanted or True in buffers
