"""Running a program on one sample, or on a stack of them in blocks."""

import copy
import threading
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from pimdsl.errors import PimError
from pimdsl.simulator import host
from pimdsl.simulator.calls import Calls
from pimdsl.simulator.engines import Progress
from pimdsl.simulator.ideal import IdealMachine
from pimdsl.simulator.integer import IntegerMachine
from pimdsl.simulator.look_ups import SampleError
from pimdsl.simulator.machine import DEFINED, UNWRITTEN, Array, Fault, Machine
from pimdsl.simulator.rewritten import most_rewritten_weights
from pimdsl.target.data_rules import check_data
from pimdsl.target.image import Port, ProgramImage

BLOCK_SAMPLES = 256
"""In a larger block, an instruction's operands would not stay in the processor's cache."""

BLOCK_BYTES = 2**28
"""For the simulated memory of a block and for computing on it, unless one sample needs more."""

_SCRATCH_BYTES = 32  # for each cell of an operand or a port: a few temporary arrays of 64 bits
_WEIGHT_BYTES = 12  # a rewritten weight as it was written, and as a float64 for products

_CALLS_PER_REPORT = 4096


class ValueSimulator:
    """A chip loaded with a program. As on the chip, memory is kept from sample to sample.

    A stack gives what its samples would give one after another. They run side by side, each in a
    fresh memory, unless the program keeps state.
    """

    def __init__(self, image: ProgramImage) -> None:
        check_data(image)
        self._image, self._calls = image, Calls(image)
        self._machine_type = IntegerMachine if image.values == "integer" else IdealMachine
        self._new_machine: Callable[[Calls, int], Machine] = self._machine_type
        self._chip: Machine | None = None
        self._lock = threading.Lock()

    def on(self, new_machine: Callable[[Calls, int], Machine]) -> "ValueSimulator":
        """The same program on another kind of machine, with fresh memory."""
        other = copy.copy(self)
        other._new_machine, other._chip, other._lock = new_machine, None, threading.Lock()
        return other

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        progress: Progress | None = None,
        first_sample: int = 0,
    ) -> dict[str, Array]:
        """`first_sample` is the number of the first of these inputs, in a larger set."""
        arrays, stacked = host.checked_inputs(self._image, inputs)
        count, ports = 1 if stacked is None else stacked, self._image.outputs
        outputs = [np.empty((count, *port.shape), port.dtype) for port in ports]
        with self._lock, np.errstate(all="ignore"):
            in_turn = stacked is None or self._calls.keeps_state
            machine = self._the_chip() if in_turn else self._machine_for(count)
            blocks = range(0, count, machine.samples)
            for done, start in enumerate(blocks):
                block = slice(start, min(start + machine.samples, count))
                if done and not in_turn:
                    machine.reset()
                numbers = range(first_sample + block.start, first_sample + block.stop)
                machine.begin(numbers)
                self._write_inputs(machine, [array[block] for array in arrays])
                try:
                    self._execute(machine, progress, done, len(blocks))
                except SampleError as error:
                    where = "" if stacked is None else f", for sample {numbers[error.sample]}"
                    raise self._calls.error(error.call, f"{error}{where}") from None
                stored = self._read_outputs(machine, None if stacked is None else numbers.start)
                for port, output, values in zip(ports, outputs, stored, strict=True):
                    output[block] = host.from_memory(port, values[:, : block.stop - start])
        return {
            port.name: output[0, ...] if stacked is None else output
            for port, output in zip(ports, outputs, strict=True)
        }

    def _the_chip(self) -> Machine:
        """The machine for one sample at a time, whose memory lasts from run to run."""
        self._chip = self._chip or self._new_machine(self._calls, 1)
        return self._chip

    def _machine_for(self, count: int) -> Machine:
        """For the fewest blocks, all of one size."""
        image, calls = self._image, self._calls
        ranges = (*calls.ranges, *map(image.cells_of, image.inputs + image.outputs))
        longest = max(1, *(each.stop - each.start for each in ranges))
        sample_bytes = calls.cells * self._machine_type.BYTES_PER_CELL + longest * _SCRATCH_BYTES
        sample_bytes += most_rewritten_weights(calls) * _WEIGHT_BYTES
        most = max(1, min(BLOCK_SAMPLES, BLOCK_BYTES // sample_bytes))
        blocks = max(1, -(-count // most))
        return self._new_machine(self._calls, max(1, -(-count // blocks)))

    def _write_inputs(self, machine: Machine, arrays: list[Array]) -> None:
        image = self._image
        for port in image.outputs:  # so that none is left over from the sample before
            if image.cells_of(port).start >= image.constants.size:
                machine.erase(port)
        for port, array in zip(image.inputs, arrays, strict=True):
            # The last sample fills up a block that is short.
            array = array.take(range(machine.samples), axis=0, mode="clip")
            stored = host.to_memory(image, port, array)
            machine.write(port, stored.reshape(len(stored), *machine.sample_axis))

    def _execute(self, machine: Machine, progress: Progress | None, done: int, blocks: int) -> None:
        total = len(self._calls)
        for start in range(0, total, _CALLS_PER_REPORT):
            stop = min(start + _CALLS_PER_REPORT, total)
            machine.execute(slice(start, stop))
            if progress:
                progress(done * total + stop, blocks * total)

    def _read_outputs(self, machine: Machine, first_sample: int | None) -> list[Array]:
        """Each with a column for each sample. The first undefined sample is an error."""
        stored, undefined = [], []
        for port in self._image.outputs:
            values, causes = machine.read(port)
            stored.append(values.reshape(-1, machine.samples))
            if causes is not None:
                worst = causes.reshape(-1, machine.samples).max(axis=0)
                undefined += [
                    (int(i), port, int(worst[i])) for i in np.flatnonzero(worst != DEFINED)
                ]
        if undefined:
            sample, port, cause = min(undefined, key=lambda each: each[0])
            raise self._undefined(
                port, cause, None if first_sample is None else first_sample + sample
            )
        return stored

    def _undefined(self, port: Port, cause: int, sample: int | None) -> PimError:
        output = f"output {port.name!r}" + ("" if sample is None else f" of sample {sample}")
        if cause == UNWRITTEN:
            return PimError(f"{output} depends on memory that the program never wrote")
        calls = self._calls
        call, fault = Fault.behind(cause)
        if call == len(calls):
            return PimError(f"{output} holds a value that does not fit its {port.bits} bits")
        problem = {
            Fault.RESULT_TOO_WIDE: f"its result overflows {calls.result_bits[call]} bits",
            Fault.OPERAND_TOO_WIDE: "it reads a value that does not fit the width that setbw set",
            Fault.SHIFT_COUNT: "it shifts by a count outside 0 to 63",
        }[fault]
        return calls.error(call, f"{problem}, and {output} depends on that")
