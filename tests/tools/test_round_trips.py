"""The IR of every stage reads back, and compiles onward to the bytes of a direct compile."""

import gc
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.analysis.stages import Stage, stage_of
from pimdsl.ir_files.reading import read_ir
from pimdsl.ir_files.writing import ir_text, write_ir

TOOLS = Path(sys.executable).parent
MLIR_OPT = shutil.which("mlir-opt-22")

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

SPECIAL_VALUES = """
<ir_version: 8, opset_import: ["": 17]>
special (float[1, 4] x) => (float[1, 4] sum, float[1, 4] product) {
    sum = Add (x, infinite)
    product = Mul (x, zeros)
}
"""


@pytest.fixture(
    scope="module",
    params=["mnist", "special values", pytest.param("resnet8", marks=pytest.mark.slow)],
)
def compiled(request, tmp_path_factory):
    """A folder with the program, and with the IR of each stage."""
    if name := {"mnist": "mnist_cntk", "resnet8": "resnet8_mlperf"}.get(request.param):
        model = request.getfixturevalue("shared") / "models" / f"{name}.onnx"
    else:
        model = onnx.parser.parse_model(SPECIAL_VALUES)
        for name, values in (
            ("infinite", [-np.inf, np.nan, 123456792.0, np.inf]),
            ("zeros", [0.0, -0.0, 0.0, -0.0]),
        ):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    folder = tmp_path_factory.mktemp("stages")
    pimdsl.compile(model, cores=4).save(folder / "direct")
    for stage in Stage:
        model = pimdsl.lower(model, stage, cores=4)
        write_ir(model, folder / f"{stage}.mlir")
    return folder


@pytest.mark.parametrize("stage", Stage)
def test_text_compiles_onward_to_the_same_bytes(compiled, stage, tmp_path, pimdsl_opt, contents):
    custom, generic = compiled / f"{stage}.mlir", tmp_path / "generic.mlir"
    subprocess.run([TOOLS / "pimdsl", "compile", custom, "-o", tmp_path / "custom"], check=True)
    assert contents(tmp_path / "custom") == contents(compiled / "direct")

    assert pimdsl_opt(custom, "--print-op-generic", "-o", generic).status == 0
    pimdsl.compile(generic).save(tmp_path / "generic")
    assert contents(tmp_path / "generic") == contents(compiled / "direct")


@pytest.mark.skipif(MLIR_OPT is None, reason="needs mlir-opt-22")
@pytest.mark.parametrize("stage", Stage)
def test_mlir_accepts_the_generic_form(compiled, stage, tmp_path, pimdsl_opt):
    generic = tmp_path / "generic.mlir"
    assert pimdsl_opt(compiled / f"{stage}.mlir", "--print-op-generic", "-o", generic).status == 0
    command = [MLIR_OPT, "--allow-unregistered-dialect", generic, "-o", tmp_path / "out.mlir"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.parametrize("stage", Stage)
def test_emit_keeps_the_chip_and_leaves_the_weights_out(
    model, stage, tmp_path, pimdsl_cli, contents
):
    cores = "auto" if stage == "plans" else "4"
    flags = ["--crossbar-size", "32x16", "--crossbar-count", "2", "--cores", cores]
    text = tmp_path / "net.mlir"
    assert pimdsl_cli("compile", model, *flags, "--emit", stage, "-o", text).status == 0
    assert stage_of(read_ir(text)) == stage
    assert '#pim.external<"net.weights.npz"' in text.read_text()
    for name, source, given in (("a", model, flags), ("b", text, []), ("c", text, flags)):
        assert pimdsl_cli("compile", source, *given, "-o", tmp_path / name).status == 0
        assert contents(tmp_path / name) == contents(tmp_path / "a")

    outcome = pimdsl_cli("check", text, "--crossbar-count", "4")
    assert outcome.status == (stage != "onnx")
    assert ("crossbar_count cannot change" in outcome.err) == (stage != "onnx")


@pytest.mark.slow
def test_every_dump_compiles_to_the_same_bytes(model, program, tmp_path, pimdsl_cli, contents):
    pimdsl_cli("compile", model, "--cores", "4", "--dump-ir", tmp_path / "ir", "-o", tmp_path / "p")
    dumps = sorted((tmp_path / "ir").glob("*.mlir"))
    assert (dumps[0].name, dumps[-1].name[3:]) == ("00-input.mlir", "pim-verify.mlir")
    for dump in dumps:
        pimdsl.compile(dump).save(tmp_path / "p")
        assert contents(tmp_path / "p") == contents(program), dump.name


@pytest.mark.slow
def test_two_chips_in_turns_give_the_same_bytes_as_alone(model, tmp_path, contents):
    chips = {"rram144": "8", "mesh64": "auto"}
    modules = {
        name: pimdsl.lower(model, "onnx", target=name, cores=int(n) if n.isdigit() else n)
        for name, n in chips.items()
    }
    for stage in Stage:
        modules = {name: pimdsl.lower(module, stage) for name, module in modules.items()}
    for name, cores in chips.items():
        pimdsl.compile(modules[name]).save(tmp_path / "in_turns")
        flags = ["--target", name, "--cores", cores, "-o", tmp_path / "alone"]
        subprocess.run([TOOLS / "pimdsl", "compile", model, *flags], check=True)
        assert contents(tmp_path / "in_turns") == contents(tmp_path / "alone")


def test_every_kind_of_model_gives_one_program_and_stays_as_it_is(
    model, program, tmp_path, contents
):
    proto, module = onnx.load(model), pimdsl.lower(model, "onnx")
    text = ir_text(module)
    for source in (str(model), model.read_bytes(), proto, module):
        pimdsl.compile(source, cores=4).save(tmp_path)
        assert contents(tmp_path) == contents(program)
    assert proto == onnx.load(model) and ir_text(module) == text and gc.isenabled()
    with pytest.raises(TypeError, match="no compile option 'core'"):
        pimdsl.compile(model, core=4)


def test_stock_xdsl_opt_prints_the_same_assembly(model, program, pimdsl_cli):
    passes = "onnx-to-pim{cores=4 to=graph},onnx-to-pim{from=graph}"
    command = [TOOLS / "xdsl-opt", model, "-p", passes, "-t", "pim-asm"]
    assert subprocess.check_output(command, text=True) == pimdsl_cli("disassemble", program).out


def test_without_coalescing_each_buffer_has_its_own_memory(model):
    shared, apart = (pimdsl.compile(model, cores=1, coalesce_memory=c) for c in (True, False))
    assert max(shared.image.peak_local_bytes) < max(apart.image.peak_local_bytes)
