"""Running a program on ideal values.

Nothing about addresses or order depends on the data. So all the cores' instructions are turned,
once, into a single list of numpy calls on views of one array, in the order in which the chip would
finish them. A sample then costs only those calls.
"""

import math
import threading
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pimdsl.errors import PimError
from pimdsl.simulator.accesses import Accesses, Ranges, find_accesses
from pimdsl.simulator.engine import Engine, Progress
from pimdsl.simulator.kernels import KERNELS, Vector, mvmul_with_relu
from pimdsl.simulator.work import Ints
from pimdsl.target.fields import suggestion
from pimdsl.target.image import Port, ProgramImage
from pimdsl.target.isa import EVENTS, Code, Opcode, opcode_mask
from pimdsl.target.listing import Listing, instruction_error
from pimdsl.target.manifest import check_data

MAX_ELEMENTS = 2**30
"""In all the memory that a program touches."""

_CALLS_PER_REPORT = 16384
_HAS_KERNEL = opcode_mask(KERNELS)
_TAKES_NUMBER = opcode_mask((Opcode.VAVG, Opcode.VMV, Opcode.VRSU, Opcode.VRSL))

# Unwritten memory holds a NaN with this payload, which arithmetic passes on.
_UNWRITTEN_BITS = np.uint32(0x7FEDCBA9)
_UNWRITTEN = _UNWRITTEN_BITS.view(np.float32)


class ValueSimulator:
    """A chip loaded with a program. As on the chip, memory is kept from sample to sample."""

    def __init__(self, image: ProgramImage) -> None:
        check_data(image)
        self._image = image
        traces = Engine(Listing.from_image(image), image.chip).run_once()
        positions = [trace.work.positions for trace in traces]
        accesses = [find_accesses(image, core, rows) for core, rows in enumerate(positions)]
        *bases, total = _lay_out(image, accesses)
        self._memory = np.full(total, _UNWRITTEN, np.float32)
        self._memory[: image.constants.size] = image.constants.ravel()
        calls = _Calls(image, positions, accesses, bases)
        _check_events(calls.code, calls.cores, len(image.cores))
        self._calls = calls.bind(self._memory, np.concatenate([trace.ends for trace in traces]))
        self._lock = threading.Lock()

    def run(
        self, inputs: Mapping[str, ArrayLike], progress: Progress | None = None
    ) -> dict[str, Vector]:
        image = self._image
        arrays = _checked_inputs(image.inputs, inputs)
        with self._lock, np.errstate(all="ignore"):
            for port in image.outputs:
                if port.address >= image.constants.size * image.chip.element_bytes:
                    self._view(port)[...] = _UNWRITTEN
            for port, array in zip(image.inputs, arrays, strict=True):
                self._view(port)[...] = array
            self._execute(progress)
            outputs = {port.name: self._view(port).copy() for port in image.outputs}
        for name, output in outputs.items():
            if ((output.view(np.uint32) & 0x7FFFFFFF) == _UNWRITTEN_BITS).any():
                raise PimError(f"output {name!r} depends on memory that the program never wrote")
        return outputs

    def _execute(self, progress: Progress | None) -> None:
        total, calls = len(self._calls[0]), zip(*self._calls, strict=True)
        for done in range(0, total, _CALLS_PER_REPORT):
            for kernel, first, second, result in islice(calls, _CALLS_PER_REPORT):
                kernel(first, second, result)
            if progress:
                progress(min(done + _CALLS_PER_REPORT, total), total)

    def _view(self, port: Port) -> Vector:
        """The port's place in global memory, with the model's order of axes."""
        stored = self._memory[_elements(self._image, port)]
        stored = stored.reshape([port.shape[axis] for axis in port.order])
        return stored.transpose([port.order.index(axis) for axis in range(len(port.order))])


class _Calls:
    """The instructions of all cores, core after core, with operands as ranges of one array."""

    def __init__(
        self, image: ProgramImage, positions: list[Ints], accesses: list[Accesses], bases: list[int]
    ) -> None:
        self.image = image
        self.positions = np.concatenate(positions)
        self.cores = np.repeat(np.arange(len(positions)), [len(rows) for rows in positions])
        self.code = np.concatenate(
            [core.code.take(rows) for core, rows in zip(image.cores, positions, strict=True)]
        )
        self.numbers = np.concatenate([found.numbers for found in accesses])
        self.first, self.second, self.result = (
            np.concatenate(
                [_keys(getattr(a, name), base) for a, base in zip(accesses, bases, strict=True)]
            )
            for name in ("first", "second", "result")
        )
        self._join_transfers()

    def bind(self, memory: Vector, times: Ints) -> tuple[list[Any], ...]:
        """Kernels, first operands, second operands and results, in the order of `times`."""
        order = np.argsort(times, kind="stable")
        order = order[_HAS_KERNEL[self.code["opcode"][order]]]
        code = self.code.take(order)
        keys = np.concatenate([self.first[order], self.second[order], self.result[order]])
        distinct, which = np.unique(keys, return_inverse=True)
        ranges = (divmod(key, 2 * MAX_ELEMENTS) for key in distinct.tolist())
        views = _objects([memory[start : start + count] for start, count in ranges])
        first, second, result = views[which].reshape(3, -1)
        with_number = _TAKES_NUMBER[code["opcode"]]
        second[with_number] = self.numbers[order][with_number].astype(object)
        mvmuls = code["opcode"] == Opcode.MVMUL
        second[mvmuls] = self._matrices(self.cores[order][mvmuls], code["g2"][mvmuls])
        kernels = _objects([KERNELS.get(opcode) for opcode in Opcode])[code["opcode"]]
        kernels[mvmuls & (code["g1"] != 0)] = mvmul_with_relu
        return tuple(column.tolist() for column in (kernels, first, second, result))

    def _matrices(self, cores: Ints, groups: Ints) -> NDArray[np.object_]:
        image = self.image
        matrices = [np.ascontiguousarray(matrix, np.float32) for matrix in image.matrices]
        of_groups = _objects([matrices[index] for core in image.cores for index in core.groups])
        return of_groups[
            np.cumsum([0] + [len(core.groups) for core in image.cores])[cores] + groups
        ]

    def _join_transfers(self) -> None:
        """Give each send its receive's result. On a channel, they pair up in program order."""
        peers, count = self.code["r2"].astype(np.int64), len(self.image.cores)
        sends = np.flatnonzero(self.code["opcode"] == Opcode.SEND)
        receives = np.flatnonzero(self.code["opcode"] == Opcode.RECV)
        sends = sends[np.argsort((self.cores * count + peers)[sends], kind="stable")]
        receives = receives[np.argsort((peers * count + self.cores)[receives], kind="stable")]
        unequal = np.flatnonzero(self.code["g3"][sends] != self.code["g3"][receives])
        if len(unequal):
            send, receive = sends[unequal[0]], receives[unequal[0]]
            core = int(self.cores[send])
            raise instruction_error(
                core,
                self.image.cores[core].code,
                int(self.positions[send]),
                f"it meets a recv of {self.code['g3'][receive]} bytes, at instruction "
                f"{self.positions[receive]} of core {self.cores[receive]}",
            )
        self.result[sends] = self.result[receives]


def _keys(ranges: Ranges, local_base: int) -> Ints:
    """Each range's start in the one array and its count, as one number."""
    return (ranges.starts + local_base * ~ranges.is_global) * (2 * MAX_ELEMENTS) + ranges.counts


def _objects(items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))


def _elements(image: ProgramImage, port: Port) -> slice:
    start = port.address // image.chip.element_bytes
    return slice(start, start + math.prod(port.shape))


def _lay_out(image: ProgramImage, accesses: list[Accesses]) -> list[int]:
    """Where each core's memory starts, and the total. Global memory comes first.

    Each memory is only as large as the part that the program uses.
    """
    operands = [(found.result, found.first, found.second) for found in accesses]
    global_size = max(
        image.constants.size,
        0,
        *(_elements(image, port).stop for port in image.inputs + image.outputs),
        *(ranges.end(is_global=True) for core in operands for ranges in core),
    )
    local_sizes = [max(ranges.end(is_global=False) for ranges in core) for core in operands]
    if (total := global_size + sum(local_sizes)) > MAX_ELEMENTS:
        raise PimError(
            f"the program uses {total} elements of memory, past the simulator's limit of "
            f"{MAX_ELEMENTS}; it can still be timed"
        )
    return np.cumsum([global_size, *local_sizes]).tolist()


def _check_events(code: Code, cores: Ints, core_count: int) -> None:
    """A sync that is left over would release a wait too early in the next sample."""
    left = np.zeros((core_count, EVENTS), np.int64)
    syncs, waits = code["opcode"] == Opcode.SYNC, code["opcode"] == Opcode.WAIT
    np.add.at(left, (code["r2"][syncs], code["g1"][syncs]), 1)
    np.subtract.at(left, (cores[waits], code["g1"][waits]), code["g2"][waits])
    if left.any():
        core, event = np.argwhere(left)[0]
        raise PimError(f"core {core} never waits for a sync on its event {event}")


def _checked_inputs(ports: tuple[Port, ...], inputs: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
    names = [port.name for port in ports]
    listed = f"the inputs are {', '.join(map(repr, names))}" if names else "it takes no input"
    if not isinstance(inputs, Mapping):
        raise PimError(f"give the program a dict of arrays by name; {listed}")
    for name in inputs:
        if name not in names:
            hint = suggestion(str(name), names) or f"; {listed}"
            raise PimError(f"the program has no input {name!r}{hint}")
    return [_checked_input(port, inputs) for port in ports]


def _checked_input(port: Port, inputs: Mapping[str, ArrayLike]) -> NDArray[Any]:
    if port.name not in inputs:
        raise PimError(f"input {port.name!r}, of shape {port.shape}, is missing")
    try:
        array = np.asarray(inputs[port.name])
    except (ValueError, TypeError) as error:
        raise PimError(f"input {port.name!r} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise PimError(f"input {port.name!r} must hold real numbers, not {array.dtype}")
    if array.shape != port.shape:
        raise PimError(f"input {port.name!r} must have shape {port.shape}, not {array.shape}")
    return array
