"""Small programs written by hand, or at random, for the tests of the target and the simulators."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pimdsl.target.image import CoreImage, Port, ProgramImage
from pimdsl.target.isa import INSTRUCTION, OPERANDS, Opcode
from pimdsl.target.resolve import resolve_target
from pimdsl.target.scaling import Scaling


def assemble(text):
    """Instructions apart by `;` or lines, with operands in the order of `OPERANDS`."""
    lines = [line.split() for line in text.replace(";", "\n").splitlines() if line.strip()]
    code = np.zeros(len(lines), INSTRUCTION)
    for record, (name, *operands) in zip(code, lines, strict=True):
        record["opcode"] = opcode = Opcode[name.upper()]
        for field, operand in zip(OPERANDS[opcode].values(), operands, strict=True):
            record[field] = int(operand.removeprefix("r"))
    return code


def image_of(*texts, chip=None, matrices=(), constants=(), x=0, y=0, memory=4096):
    """A program from `x` elements at byte 1024 to `y` at byte 2048. Each core has each matrix."""
    chip = chip or resolve_target(cores=max(2, len(texts)))
    bits = chip.activation_bits
    codes = [assemble(f"setbw {bits} {bits}; {text}" if text else "") for text in texts]
    groups = tuple(range(len(matrices)))
    return ProgramImage(
        chip,
        tuple(
            CoreImage(code, groups, (np.arange(len(code), dtype=np.int32) // 4) % 3 - 1)
            for code in codes
        ),
        tuple(np.asarray(matrix, np.float32) for matrix in matrices),
        np.asarray(constants, np.float32),
        (Port("x", (x,), 1024, (0,)),) if x else (),
        (Port("y", (y,), 2048, (0,)),) if y else (),
        memory,
        ("first", "second"),
    )


def integer_image(*texts, matrices=(), constants=(), x_bits=8, y_bits=8, **options):
    """As `image_of`, with integer values. Those of the ports stand for themselves."""
    image = image_of(*texts, matrices=matrices, **options)
    plain = {"dtype": "int64", "scaling": Scaling()}
    return replace(
        image,
        matrices=tuple(np.asarray(matrix, np.int64) for matrix in matrices),
        constants=np.asarray(constants, np.uint8),
        inputs=tuple(replace(port, bits=x_bits, **plain) for port in image.inputs),
        outputs=tuple(replace(port, bits=y_bits, **plain) for port in image.outputs),
        values="integer",
    )


def random_image(seed, chip, cores=6, steps=300):
    """A program of all kinds of instruction. Its transfers share one order, so cannot deadlock."""
    random = np.random.default_rng(seed)
    start = (
        "sldi r0 0; sldi r1 0; sldi r2 1024; sldi r3 2; sldi r4 0; sldi r5 {}; ld r0 r0 0 0 1024"
    )
    texts = [[start.format(2048 + 256 * core), "lldi r2 0 0 1024"] for core in range(cores)]
    for _ in range(steps):
        a, b = random.permutation(cores)[:2]
        n, offset = 2 * random.integers(1, 120), 2 * random.integers(0, 60)
        match random.integers(12):
            case 0 | 1 | 2:
                texts[a].append(f"send r0 {b} {offset} {n}")
                texts[b].append(f"recv r2 {a} {offset} {n}")
            case 3:
                texts[a].append(f"sync {b} {a}")
                texts[b].append(f"wait {a} 1")
            case 4:
                texts[a].append(f"ld r0 r0 3 {offset} {n}")
            case 5:
                texts[a].append(f"sldi r7 {n}; saddi r7 r7 1; st r4 r2 2 {offset} {n}")
            case 6:
                texts[a].append(f"mvmul r2 r0 {chip.weight_bits} {n % 4 // 2} {offset % 4 // 2}")
            case 7:
                name = random.choice(["vvadd", "vvsub", "vvmul", "vvmax", "vvdmul"])
                texts[a].append(f"{name} r2 r2 r0 {random.integers(8)} {offset} {n}")
            case 8:
                name = random.choice(["vrelu", "vtanh", "vsigm"])
                texts[a].append(f"{name} r0 r2 {random.integers(4)} {offset} {n}")
            case 9:
                texts[a].append(f"vmv r2 r0 r3 {n}; vavg r0 r2 r3 {offset} {n}")
            case 10:
                texts[a].append(f"vrsu r2 r2 r3 1 {offset} {n}; vrsl r2 r2 r1 2 {offset} {n}")
            case _:
                texts[a].append(f"lmv r0 r2 {random.integers(4)} {offset} {n}; lldi r2 0 {n} 4")
    width = chip.element_bytes
    return image_of(
        *("; ".join([*text, "st r4 r2 0 0 256"]) for text in texts),
        chip=chip,
        matrices=[random.normal(size=shape) / 8 for shape in ((30, 40), (20, 200))],
        constants=random.normal(size=1024 // width),
        y=256 * cores // width,
    )


def shared(name):
    """A path in the folder of outside material beside the checkout."""
    path = Path(__file__).parents[2] / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def mutations(data, seed, count):
    """Copies of a file, each with one small random change."""
    random = np.random.default_rng(seed)
    words = [b"-1", b"0", b"1e400", b"null", b"[]", b"{}", b'"x"', b"true", b"0.5", b"9" * 30]
    values = list(re.finditer(rb'(?<=[:\[,]) ?(-?[\d.]+|"[^"]*"|\[[^\]]*\])', data))
    for _ in range(count):
        at = random.integers(len(data))
        if values and random.random() < 0.7:
            start, end = values[random.integers(len(values))].span()
            yield data[:start] + words[random.integers(len(words))] + data[end:]
        elif random.random() < 0.2:
            yield data[:at]
        else:
            yield data[:at] + bytes([random.integers(256)]) + data[at + 1 :]
