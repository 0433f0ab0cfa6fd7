"""The manuals' recipes for a new function and a new work op are whole."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.builders import FunctionBuilder
from pimdsl.interpreters import interpret
from tests.frontend.models import one_op

SOURCE = Path(pimdsl.__file__).parent
ROOT = SOURCE.parent

ARC_TANGENT = {
    "target/isa.py": [("    VLUT = 41\n", "    VATAN = 44\n")],
    "target/functions.py": [
        ('"error function"\n', '    ATAN = "atan", Opcode.VATAN, np.arctan, None, "arc tangent"\n')
    ],
    "dialects/onnx/elementwise.py": [
        (
            "Function.ERF\n",
            '@irdl_op_definition\nclass AtanOp(OnnxOp):\n    name = "onnx.Atan"\n'
            "    FUNCTION: ClassVar = Function.ATAN\n",
        )
    ],
    "dialects/onnx/__init__.py": [("\n    ErfOp,", "AtanOp,"), ("\n        ErfOp,", "AtanOp,")],
}
"""For each file: the places, and what is inserted after them."""


def files_in_the_recipe():
    section = (ROOT / "CONTRIBUTING.md").read_text().split("### An elementwise function")[1]
    return re.findall(r"`([\w/]+\.py)`", section.split("\n## ")[0])


def test_the_files_that_name_erf_are_listed():
    names_it = re.compile(r"(?<![a-z])v?erf(op)?(?![a-z])", re.IGNORECASE).search
    found = [path for path in SOURCE.rglob("*.py") if names_it(path.read_text())]
    assert {path.relative_to(SOURCE).as_posix() for path in found} == set(files_in_the_recipe())


def test_four_files_add_an_onnx_op_with_its_instruction(tmp_path):
    assert list(ARC_TANGENT) == files_in_the_recipe()[:4]
    copy = shutil.copytree(SOURCE, tmp_path / "pimdsl")
    for name, insertions in ARC_TANGENT.items():
        text = (copy / name).read_text()
        for place, addition in insertions:
            assert text.count(place) == 1
            text = text.replace(place, place + addition)
        (copy / name).write_text(text)
    onnx.save(one_op("Atan", [1, 50]), tmp_path / "atan.onnx")
    script = """if True:
        import numpy as np, pimdsl
        x = np.linspace(-3, 3, 50).reshape(1, 50)
        pimdsl.compile("atan.onnx").save("ideal")
        ideal = pimdsl.Program.load("ideal")
        integer = pimdsl.compile("atan.onnx", values="integer", calibration={"x": x})
        assert ideal.time().latency_ns > 0
        print(*(np.abs(each.run({"x": x})["y"] - np.arctan(x)).max() for each in (ideal, integer)))
    """
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert not run.returncode, run.stderr.decode()
    ideal_error, integer_error = map(float, run.stdout.split())
    assert ideal_error < 1e-6 and integer_error < 0.03


def module_with_the_manuals_op(without=None):
    page = (ROOT / "docs/extending.md").read_text().split("## An op in a compute")[1]
    code, scope = page.split("```python")[1].split("```")[0], {}
    if without:
        code = code.replace(without, f"{without}2")
    exec(f"import numpy as np\nfrom pimdsl.dialects import spatial\n{code}", scope)
    function = FunctionBuilder({"x": (2, 8)})
    lane = function.lanes(2, 1)
    halves = [lane.read(function.inputs["x"], [lane.at[0], start], [1, 4]) for start in (0, 4)]
    op = scope["WinnerOp"].create(operands=halves, result_types=[halves[0].type])
    lane.write_tile(lane(op), [1, 4])
    return function.finish({"y": lane.finish()[0]})


def test_a_foreign_work_op_is_interpreted_scheduled_and_lowered():
    module, x = module_with_the_manuals_op(), np.random.default_rng(0).normal(size=(2, 8))
    for outputs in (interpret(module, {"x": x}), pimdsl.compile(module).run({"x": x})):
        np.testing.assert_allclose(outputs["y"], np.maximum(x[:, :4], x[:, 4:]), rtol=1e-6)


@pytest.mark.parametrize(
    ("member", "message"), [("time", "acme.winner: has no cost"), ("INSTRUCTION", "acme.winner")]
)
def test_a_work_op_that_says_too_little_is_an_error(member, message):
    with pytest.raises(pimdsl.PimError, match=message):
        pimdsl.compile(module_with_the_manuals_op(without=member))
