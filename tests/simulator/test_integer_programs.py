"""Random integer programs, against a model that is as plain as can be."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.program import Program
from pimdsl.target.image import Port
from pimdsl.target.resolve import resolve_target
from pimdsl.target.scaling import Scaling
from tests.assembler import integer_image, shared

CHIP = resolve_target(cores=2, fields={"weight_bits": 64})
INPUT_BYTES, MEMORY_BYTES, SAMPLES = 64, 1024, 3
WIDTHS = [*range(2, 65), *[8, 16, 24, 31, 32, 33, 63, 64] * 3]
BINARY = {
    "vvadd": lambda a, b: a + b,
    "vvsub": lambda a, b: a - b,
    "vvmul": lambda a, b: a * b,
    "vvmax": max,
    "vvsll": lambda a, b: a << b if 0 <= b < 64 else None,
    "vvsra": lambda a, b: a >> b if 0 <= b < 64 else None,
}


def size_of(bits):
    return (bits + 7) // 8


def fits(value, bits):
    return value is not None and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1)


def each(function, *vectors):
    return [None if None in row else function(*row) for row in zip(*vectors, strict=True)]


def dot(a, b):
    return None if None in a + b else sum(x * y for x, y in zip(a, b, strict=True))


class Memory:
    """A list of bytes, with None for an undefined one."""

    def __init__(self, start):
        self.bytes = [int(byte) % 256 for byte in start] + [None] * (MEMORY_BYTES - len(start))

    def read(self, address, count, bits, stride=1):
        values = []
        for index in range(count):
            raw = self.bytes[address + index * stride * size_of(bits) :][: size_of(bits)]
            value = None if None in raw else int.from_bytes(raw, "little", signed=True)
            values.append(value if fits(value, bits) else None)
        return values

    def write(self, address, values, bits):
        size = size_of(bits)
        for index, value in enumerate(values):
            raw = (
                value.to_bytes(size, "little", signed=True) if fits(value, bits) else [None] * size
            )
            self.bytes[address + index * size : address + (index + 1) * size] = raw


class RandomProgram:
    """Writes instructions, and applies each to a memory for every sample."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.x = self.random.integers(-128, 128, (SAMPLES, INPUT_BYTES))
        self.x[:, :32] >>= self.random.integers(0, 8, 32)
        self.memories = [Memory(sample) for sample in self.x]
        self.lines, self.matrices = [f"sldi r0 0; sldi r1 1024; ld r0 r0 0 0 {INPUT_BYTES}"], []
        self.free = INPUT_BYTES
        while self.free < MEMORY_BYTES - 300:
            self.add_any()

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def new_place(self, count, bits):
        address = self.free + self.between(0, 1)  # which may leave a byte unwritten
        self.free = address + count * size_of(bits)
        return address

    def emit(self, text, widths, result, result_bits, compute, registers):
        setup = [f"sldi r{number} {value}" for number, value in enumerate(registers, 4)]
        self.lines += ["setbw {} {}".format(*widths), *setup, text]
        for memory in self.memories:
            memory.write(result, compute(memory), result_bits)

    def operand(self, count, bits, value_bits=None):
        """Old bytes whatever they hold, or more often values that fit the width."""
        if self.random.random() < 0.15:
            return self.between(0, max(0, self.free - count * size_of(bits)))
        value_bits = value_bits or self.random.choice([bits, self.between(2, bits)]).item()
        source_bits = min(8 * size_of(value_bits), 64)
        source = self.between(0, INPUT_BYTES - count * size_of(source_bits))
        shift, counts = source_bits - value_bits, self.new_place(1, source_bits)
        spread, result = self.new_place(count, source_bits), self.new_place(count, bits)
        self.lines += [f"sldi r4 {counts}; lldi r4 0 0 {size_of(source_bits)}; lldi r4 {shift} 0 1"]
        for memory in self.memories:
            memory.write(counts, [shift], source_bits)
        widths = (source_bits, bits)
        repeated = lambda _: [shift] * count  # noqa: E731
        self.emit(
            f"vmv r4 r5 r6 {count}", widths, spread, source_bits, repeated, [spread, counts, 0]
        )
        shifted = lambda m: [x >> shift for x in m.read(source, count, source_bits)]  # noqa: E731
        text = f"vvsra r4 r5 r6 0 0 {count}"
        self.emit(text, widths, result, bits, shifted, [result, source, spread])
        return result

    def add_any(self):
        others = ["vvdmul", "vrelu", "vrsu", "vrsl", "vmv", "vlut", "mvmul", "mvmul", "lmv"]
        name, count = self.random.choice([*BINARY, *others]).item(), self.between(1, 5)
        bits = self.between(2, 3) if name == "vlut" else self.random.choice(WIDTHS).item()
        output_bits = max(self.random.choice(WIDTHS, 2).tolist())
        keeps_width = name in ("vvadd", "vvsub", "vvmax", "vrelu", "vmv")
        result_bits = 8 if name == "lmv" else bits if keeps_width else output_bits
        number, result_count = self.between(-(2**31), 2**31 - 1) >> self.between(0, 31), count
        a = self.operand(count, bits)
        b = self.operand(count, bits, min(bits, 7) if name in ("vvsll", "vvsra") else None)
        select, offset = self.between(0, 7), self.between(-3, 3)
        text = f"{name} r4 r5 r6 {select} {offset} {count}"

        def first(memory):
            return memory.read(a, count, bits)

        third = b - offset * size_of(bits) * (select >> 2)
        match name:
            case "vvdmul":
                compute = lambda m: [dot(first(m), m.read(b, count, bits))]  # noqa: E731
                select, result_count = select & 6, 1
            case "vrelu":
                compute = lambda m: each(lambda x: max(x, 0), first(m))  # noqa: E731
                text = text.replace(" r6", "")
            case "vrsu" | "vrsl":
                function, third = min if name == "vrsu" else max, number
                compute = lambda m: each(lambda x: function(x, number), first(m))  # noqa: E731
            case "vmv":
                third = self.between(0, 3)
                text, select = f"vmv r4 r5 r6 {count}", 0
                compute = lambda m: m.read(a, count, bits, third)  # noqa: E731
                self.free = max(self.free, a + count * third * size_of(bits))
            case "vlut":
                third = self.operand(2**bits, output_bits)

                def compute(m):
                    table = m.read(third, 2**bits, output_bits)
                    return each(lambda x: table[x + 2 ** (bits - 1)], first(m))
            case "mvmul":
                weight_bits, relu = self.between(2, 40), self.between(0, 1)
                limit, result_count = 2 ** (weight_bits - 1), self.between(1, 4)
                matrix = self.random.integers(-limit, limit, (count, result_count))
                text, select = f"mvmul r4 r5 {weight_bits} {relu} {len(self.matrices)}", 0
                self.matrices.append(matrix)

                def compute(m):
                    sums = [dot(first(m), column) for column in matrix.T.tolist()]
                    return each(lambda x: max(x, 0), sums) if relu else sums
            case "lmv":
                text, select = f"lmv r4 r5 0 0 {count}", 0
                compute = lambda m: m.read(a, count, 8)  # noqa: E731
            case _:
                compute = lambda m: each(BINARY[name], first(m), m.read(b, count, bits))  # noqa: E731
        self.free = max(self.free, a + count * size_of(bits), b + count * size_of(bits))
        may_reuse = keeps_width and name != "vmv" and self.random.random() < 0.3 and a > INPUT_BYTES
        result = a if may_reuse else self.new_place(result_count, result_bits)
        registers = [
            result - offset * size_of(result_bits) * (select & 1),
            a - offset * size_of(bits) * (select >> 1 & 1),
            third,
        ]
        self.emit(text, (bits, output_bits), result, result_bits, compute, registers)

    def program(self, addresses):
        """The bytes at these addresses are its outputs. The last core gets them from the first."""
        sender = "; ".join([*self.lines, f"send r0 1 0 {MEMORY_BYTES}"])
        keeper = f"sldi r0 0; sldi r1 2048; recv r0 0 0 {MEMORY_BYTES}; st r0 r0 0 0 {MEMORY_BYTES}"
        image = integer_image(sender, keeper, chip=CHIP, matrices=self.matrices, x=INPUT_BYTES)
        ports = (Port(str(at), (), 2048 + at, (), "uint8", 8, Scaling(1, -128)) for at in addresses)
        return Program(replace(image, outputs=tuple(ports)))

    def expected(self, address):
        """A uint8 port is stored less 128."""
        return each(lambda x: x + 128, [m.read(address, 1, 8)[0] for m in self.memories])

    def addresses(self, *, defined):
        return [at for at in range(self.free) if (None not in self.expected(at)) == defined]


@pytest.mark.parametrize("seed", range(20))
def test_every_byte_is_that_of_the_model_and_no_undefined_one_gets_out(seed):
    made = RandomProgram(seed)
    defined = made.addresses(defined=True)
    program = made.program(defined)
    stacked, last = program.run({"x": made.x}), program.run({"x": made.x[-1]})
    for address in defined:
        assert stacked[str(address)].tolist() == made.expected(address)
        assert last[str(address)] == made.expected(address)[-1]
    for address in made.random.choice(made.addresses(defined=False), 3).tolist():
        program, sample = made.program([address]), made.expected(address).index(None)
        with pytest.raises(PimError, match=f"output '{address}' of sample {sample} depends on"):
            program.run({"x": made.x})
        with pytest.raises(PimError, match=f"output '{address}' depends on"):
            program.run({"x": made.x[sample]})


@pytest.mark.parametrize("seed", range(5))
def test_the_referee_gives_the_same_bytes(tmp_path, seed):
    referee = runpy.run_path(str(shared("tools/referee.py")))["Chip"]
    made = RandomProgram(seed)
    program = made.program(made.addresses(defined=True))
    program.save(tmp_path)
    assert Program.load(tmp_path).run({"x": made.x[0]}) == referee(tmp_path).run({"x": made.x[0]})


def test_the_example_program_equals_its_model_bit_for_bit():
    onnxruntime = pytest.importorskip("onnxruntime")
    folder = shared("example-integer-program")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    x = np.random.default_rng(0).uniform(-1.2, 1.2, (50, 1, 200)).astype(np.float32)
    expected = np.stack([session.run(None, {"x": sample})[0] for sample in x])
    program = Program.load(folder)
    assert np.array_equal(program.run({"x": x})["y"], expected)
    assert program.time().latency_ns == pytest.approx(5466, rel=0.02)
