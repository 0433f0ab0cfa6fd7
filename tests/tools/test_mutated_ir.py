"""Damaged IR gives a clean error, or else a program that does what the IR says."""

import os
import random
import re

import pytest

import pimdsl
from pimdsl.analysis.stages import Stage
from pimdsl.ir_files.writing import write_ir

MUTANTS = 10 * int(os.environ.get("PIMDSL_SEEDS", 1))

_KINDS_OF_WORD = (r"%[\w.]+", r"\b(?:spat|pim|onnx|arith)\.\w+", r"(?:tensor|memref)<[^<>]*>")


def mutated(text, chance):
    lines = text.splitlines(keepends=True)
    line, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    match chance.randrange(10):
        case 0:
            del lines[line]
        case 1:
            lines.insert(other, lines.pop(line))
        case 2:
            at = chance.randrange(len(text))
            return text[:at] + chance.choice(["", *'<>{}()"%-.x?']) + text[at + 1 :]
        case 3 | 4 | 5:
            words = list(re.finditer(chance.choice(_KINDS_OF_WORD), text))
            return _replaced(text, chance.choice(words), chance.choice(words)[0])
        case _:
            number = chance.choice(list(re.finditer(r"(?<![\w%.])\d+", text)))
            new = chance.choice([0, 1, -1, int(number[0]) + 1, int(number[0]) * 2, 2**31, 2**70])
            return _replaced(text, number, str(new))
    return "".join(lines)


def _replaced(text, match, new):
    return text[: match.start()] + new + text[match.end() :]


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("stage", Stage)
def test_mutants(model, stage, tmp_path, pimdsl_cli):
    path, chance = tmp_path / "net.mlir", random.Random(stage.value)
    write_ir(pimdsl.lower(model, stage, cores=4), path)
    original, refused = path.read_text(), 0
    for _ in range(MUTANTS):
        path.write_text(mutated(original, chance))
        outcome = pimdsl_cli("check", path)
        assert "FAILED" not in outcome.out
        if outcome.status:
            assert "error: " in outcome.err and len(outcome.err) < 4000
            refused += 1
    assert refused > MUTANTS // 4
