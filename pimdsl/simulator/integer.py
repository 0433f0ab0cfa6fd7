"""Running on integers: a cell of memory is a byte.

Arithmetic is exact. Each instruction computes in the narrowest of numpy's types that holds any
result it can have, and past 64 bits in Python's own integers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from pimdsl.simulator.byte_memory import ByteMemory, Elements
from pimdsl.simulator.calls import Calls, for_each_row
from pimdsl.simulator.exact import ExactProduct, exact_product, exact_type_for
from pimdsl.simulator.look_ups import LookUps
from pimdsl.simulator.machine import DEFINED, Array, Causes, Fault, Machine
from pimdsl.simulator.rewritten import RewrittenGroup, rewritten_groups
from pimdsl.target.image import Port
from pimdsl.target.integers import bits_for
from pimdsl.target.isa import REGISTER_BITS, SCALAR, Opcode

Kernel = Callable[[Elements, Any, Elements], None]
"""Takes the first operand, the second (for `mvmul`, an array group) and the result."""

_LONGEST_SHIFT = 63


@dataclass(frozen=True)
class GroupUse:
    """An array group, as some `mvmul`s of one layer use it."""

    core: int
    group: int
    layer: int
    matrix: int | None
    """None for a rewritable group."""
    weight_bits: int
    input_bits: int
    written_by: int = 0
    """For a rewritable group: the call that wrote it last."""

    def of_any_replica(self) -> "GroupUse":
        """The same for all groups that hold this matrix, or that this layer writes."""
        layer = self.layer if self.matrix is None else 0
        return replace(self, core=0, group=0, layer=layer, written_by=0)


class Product(Protocol):
    """From a row for each row of a matrix, to a new array with a row for each of its columns."""

    @property
    def bits(self) -> float:
        """Enough for any result."""
        ...

    def __call__(self, inputs: Array) -> Array: ...


class IntegerMachine(Machine):
    """Unless `product_of` gives others, its array groups have exact products.

    It gets a stack of one matrix or, after each write to a rewritable group, perhaps of one for
    each sample.
    """

    BYTES_PER_CELL = 1

    def __init__(
        self,
        calls: Calls,
        samples: int,
        product_of: Callable[[GroupUse, Array], Product] | None = None,
        saturates: bool = False,
    ) -> None:
        super().__init__(calls, samples)
        self._memory = memory = ByteMemory(calls.cells, self.sample_axis, saturates)
        self._error, self._product_of = calls.error, product_of
        self.reset()
        code, opcodes = calls.code, calls.code["opcode"]
        # A table is the one second operand that has the width of the result.
        second_bits = np.where(opcodes == Opcode.VLUT, calls.result_bits, calls.input_bits)
        first, second, result = for_each_row(
            lambda index, bits: Elements(memory, calls.ranges[index], bits),
            calls.operands.ravel(),
            np.concatenate([calls.input_bits, second_bits, calls.result_bits]),
        ).reshape(3, -1)
        rewritten, groups = rewritten_groups(calls)
        mvmuls = (opcodes == Opcode.MVMUL) & ~rewritten
        exact = cache(lambda matrix, bits: ExactProduct(self.image.matrices[matrix], bits))

        def product(core: int, group: int, layer: int, weight_bits: int, bits: int) -> Product:
            matrix = self.image.cores[core].groups[group]
            assert matrix is not None
            if product_of is None:
                return exact(matrix, bits)
            use = GroupUse(core, group, layer, matrix, weight_bits, bits)
            return product_of(use, self.image.matrices[matrix][None])

        uses = calls.cores, code["g2"], calls.layers, code["r2"], calls.input_bits
        second[mvmuls] = for_each_row(product, *(column[mvmuls] for column in uses))
        numbers = np.select(
            [mvmuls, opcodes == Opcode.LLDI, opcodes == Opcode.VVDMUL],
            [code["g1"], code["r2"], code["g3"]],
            calls.numbers,
        )
        kernels, fields = (
            np.empty(len(code), object),
            (opcodes, calls.input_bits, calls.result_bits, numbers),
        )
        kernels[~rewritten] = for_each_row(_kernel, *(each[~rewritten] for each in fields))
        for call, kernel in LookUps(calls, self).kernels().items():
            kernels[call] = kernel
        second[rewritten] = groups
        fields = opcodes, code["r2"], code["g1"], code["g3"], calls.input_bits, calls.layers
        kernels[rewritten] = for_each_row(self._on_rewritten, *(each[rewritten] for each in fields))
        self._calls = [column.tolist() for column in (kernels, first, second, result)]

    def reset(self) -> None:
        constants = self.image.constants.ravel()
        self._memory.erase_all()
        Elements(self._memory, slice(0, len(constants)), 8).fill(constants)

    def erase(self, port: Port) -> None:
        self._elements(port).erase()

    def write(self, port: Port, stored: Array) -> None:
        self._elements(port).write(stored.astype(np.int64))

    def read(self, port: Port) -> tuple[Array, Causes | None]:
        self._memory.call = len(self._calls[0])  # past the last: the host's own reading
        return self._elements(port).read()

    def execute(self, calls: slice) -> None:
        memory, columns = self._memory, (column[calls] for column in self._calls)
        numbered = zip(range(calls.start, calls.stop), *columns, strict=True)
        for call, kernel, first, second, result in numbered:
            memory.call = call
            kernel(first, second, result)

    def copy_by_sample(self, starts: Array, result: slice) -> None:
        Elements(self._memory, result, 8).copy_by_sample(starts)

    def index_in(self, cells: slice) -> tuple[Array, Array]:
        values, causes = Elements(self._memory, cells, REGISTER_BITS).read()
        return values, np.ones(values.shape, bool) if causes is None else causes == DEFINED

    def _on_rewritten(
        self, opcode: int, r2: int, relu: int, g3: int, bits: int, layer: int
    ) -> Kernel:
        """Its second operand is a `RewrittenGroup`."""
        if opcode == Opcode.XDEF:
            dtype = exact_type_for(self.image.chip.weight_bits)
            return lambda _, group, __: group.define(r2, g3, dtype)

        def xwr(source: Elements, group: RewrittenGroup, _: Elements) -> None:
            group.write(r2, *source.read())
            group.written_by = self._memory.call

        def mvmul(source: Elements, group: RewrittenGroup, result: Elements) -> None:
            if (key := (layer, r2, bits)) not in group.derived:
                if (needed := bits_for(group.matrices)) > r2:
                    raise self._error(self._memory.call, f"its matrix needs {needed} bits")
                use = GroupUse(*group.place, layer, None, r2, bits, group.written_by)
                group.derived[key] = (self._product_of or _exact)(use, group.matrices)
            _mvmul(bool(relu), source, group.derived[key], result, group.causes)

        return xwr if opcode == Opcode.XWR else mvmul

    def _elements(self, port: Port) -> Elements:
        return Elements(self._memory, self.image.cells_of(port), self.image.bits_of(port))


def _exact(use: GroupUse, matrices: Array) -> Product:
    return exact_product(matrices, use.input_bits)


def _kernel(opcode: int, bits: int, result_bits: int, number: int) -> Kernel:
    """`number` is a stride, a bound, the byte to fill with, a dot product's length, or `relu`."""
    arithmetic = partial(_arithmetic, bits=bits, result_bits=result_bits)
    match opcode:
        case Opcode.MVMUL:
            return partial(_mvmul, bool(number))
        case Opcode.VVADD:
            return arithmetic(np.add, lambda a, b: max(a, b) + 1)
        case Opcode.VVSUB:
            return arithmetic(np.subtract, lambda a, b: max(a, b) + 1)
        case Opcode.VVMUL:
            return arithmetic(np.multiply, lambda a, b: a + b)
        case Opcode.VVMAX:
            return arithmetic(np.maximum, max)
        case Opcode.VVDMUL:
            return arithmetic(_dot, lambda a, b: a + b + number.bit_length(), reduces=True)
        case Opcode.VVSLL:
            return partial(_shift, _shifted_left)
        case Opcode.VVSRA:
            return partial(_shift, np.right_shift)
        case Opcode.VRELU:
            return _clamp(np.maximum, 0, bits, result_bits)
        case Opcode.VRSL:
            return _clamp(np.maximum, number, bits, result_bits)
        case Opcode.VRSU:
            return _clamp(np.minimum, number, bits, result_bits)
        case Opcode.VLUT:
            return _look_up
        case Opcode.VMV:
            # With a stride of 0, the operand is the one element that is repeated.
            picked = cache(lambda span: span.every(number or 1))
            return lambda span, _, result: result.write(*picked(span).read())
        case Opcode.LLDI:
            return lambda _, __, result: result.fill(number % 256)
        case _:
            # `LookUps` replaces the kernels of scalar instructions.
            assert opcode in (Opcode.LMV, Opcode.LD, Opcode.ST, Opcode.SEND, *SCALAR)
            return lambda source, _, result: result.copy_from(source)


def _either(first: Causes | None, second: Causes | None) -> Causes | None:
    if first is None or second is None:
        return second if first is None else first
    return np.maximum(first, second)


def _reduced(causes: Causes | None) -> Causes | None:
    """For a result that depends on every element."""
    return None if causes is None else causes.max(axis=0, keepdims=True)


def _mvmul(
    with_relu: bool,
    source: Elements,
    product: Product,
    result: Elements,
    matrix_causes: Causes | None = None,
) -> None:
    inputs, causes = source.read()
    sums = product(inputs)
    if with_relu:
        np.maximum(sums, 0, out=sums)
    result.write(sums, _either(_reduced(causes), matrix_causes), product.bits > result.bits)


def _arithmetic(
    function: Callable[[Array, Array], Array],
    exact_bits: Callable[[int, int], int],
    *,
    bits: int,
    result_bits: int,
    reduces: bool = False,
) -> Kernel:
    """`exact_bits` gives the width that holds any result, from the widths of the operands."""
    most_bits = exact_bits(bits, bits)
    exact_type, may_overflow = exact_type_for(most_bits), most_bits > result_bits

    def kernel(first: Elements, second: Elements, result: Elements) -> None:
        (a, a_causes), (b, b_causes) = first.read(), second.read()
        dtype = exact_type
        if dtype is object:  # which is slow, and wide operands mostly hold smaller values
            dtype = exact_type_for(exact_bits(bits_for(a), bits_for(b)))
        values = function(a.astype(dtype, copy=False), b.astype(dtype, copy=False))
        causes = _either(a_causes, b_causes)
        result.write(values, _reduced(causes) if reduces else causes, may_overflow)

    return kernel


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=0, keepdims=True)


def _shift(
    function: Callable[[Array, Array], Array], first: Elements, second: Elements, result: Elements
) -> None:
    (values, causes), (counts, count_causes) = first.read(), second.read()
    causes = _either(causes, count_causes)
    if (faulty := (counts < 0) | (counts > _LONGEST_SHIFT)).any():
        causes = second.blame(Fault.SHIFT_COUNT, faulty, causes)
        counts[faulty] = 0
    result.write(function(values, counts), causes, may_overflow=True)


def _shifted_left(values: Array, counts: Array) -> Array:
    dtype = exact_type_for(bits_for(values) + int(counts.max()))
    return values.astype(dtype) << counts.astype(dtype)


def _clamp(function: np.ufunc, bound: int, bits: int, result_bits: int) -> Kernel:
    may_overflow = max(bits, bits_for(bound)) > result_bits

    def kernel(source: Elements, _: Elements, result: Elements) -> None:
        values, causes = source.read()
        result.write(function(values, bound, out=values), causes, may_overflow)

    return kernel


def _look_up(source: Elements, table: Elements, result: Elements) -> None:
    (values, causes), (entries, entry_causes) = source.read(), table.read()
    rows = values + len(entries) // 2
    if entry_causes is not None:
        entry_causes = np.take_along_axis(entry_causes, rows, axis=0)
    result.write(np.take_along_axis(entries, rows, axis=0), _either(causes, entry_causes))
