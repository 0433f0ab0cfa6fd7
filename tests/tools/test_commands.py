"""The `pimdsl` command, as its users meet it."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from pimdsl import PimError, Program, lower
from pimdsl.dialects.pim.constants import ConstantBase, ValuesAttr
from pimdsl.tools import reference
from pimdsl.tools.cli import COMMANDS
from pimdsl.transforms.spatial_layout_planning import SpatialLayoutPlanningPass

TOOLS = Path(sys.executable).parent


@pytest.mark.parametrize("command", COMMANDS)
def test_help(pimdsl_cli, command):
    outcome = pimdsl_cli(command, "--help")
    assert outcome.status == 0 and f"  pimdsl {command} " in outcome.out


@pytest.mark.parametrize(
    "words",
    [
        "",
        "compiel a.onnx",
        "compile a.onnx",
        "compile a.onnx -o a --cores 0",
        "compile a.onnx -o a --crossbar-size 3x",
        "compile a.onnx -o a --input-shape 1x3",
        "compile a.onnx -o a --input-shape x=1 --input-shape x=2",
        "compile a.onnx -o a.onnx --emit graph",
        "compile a.onnx -o a.mlir",
        "compile a.onnx -o a.mlir --emit graph --emit-json",
        "check a.onnx --tolerance nan",
    ],
)
def test_bad_usage(pimdsl_cli, words):
    assert pimdsl_cli(*words.split()).status == 2


def test_compile_sums_up_and_shows_the_cut_that_avoids_extensions(pimdsl_cli, model, tmp_path):
    outcome = pimdsl_cli("compile", model, "-o", tmp_path, "--cores", "4", "--emit-json")
    assert outcome.status == 0
    for label in ("cores", "crossbars", "peak local memory", "instructions", "latency"):
        assert re.search(f"^{label} +[0-9]", outcome.out, re.MULTILINE)
    assert "vsoftmax" in outcome.out and "--outputs logits" in outcome.out
    assert outcome.err.startswith("note: ") and "\r" not in outcome.err
    assert json.loads((tmp_path / "core_0.json").read_text())

    outcome = pimdsl_cli("compile", model, "-o", tmp_path, "--cores", "4", "--outputs", "logits")
    assert outcome.status == 0 and "extension" not in outcome.out
    assert not Program.load(tmp_path).image.extensions


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o .", "holds 'notes.txt'"),
        ("-o notes.txt", "is a file"),
        ("-o notes.txt/program", "is no directory"),
        ("-o new --dump-ir new/ir", "must lie outside"),
        ("-o new --target rram145", "no preset 'rram145'"),
        ("-o new", "absent.onnx"),
    ],
)
def test_the_destination_is_checked_first(pimdsl_cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    outcome = pimdsl_cli("compile", "absent.onnx", *flags.split())
    assert outcome.status == 1 and message in outcome.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_network_that_does_not_fit_keeps_the_earlier_program(
    pimdsl_cli, model, program, contents
):
    before = contents(program)
    tiny = ["--cores", "1", "--crossbar-count", "1", "--crossbar-size", "8"]
    outcome = pimdsl_cli("compile", model, "-o", program, *tiny)
    assert outcome.status == 1 and "--cores" in outcome.err
    assert contents(program) == before


def test_run_writes_the_outputs(pimdsl_cli, model, program, tmp_path):
    image = np.random.default_rng(1).uniform(-1, 1, (1, 3, 6, 6)).astype(np.float32)
    np.save(source := tmp_path / "a=b.npy", image)
    [expected] = onnxruntime.InferenceSession(model).run(None, {"image": image})
    for argument in (f"image={source}", source):
        assert pimdsl_cli("run", program, "--input", argument, "-o", tmp_path / "o.npz").status == 0
        np.testing.assert_allclose(np.load(tmp_path / "o.npz")["scores"], expected, atol=1e-5)

    np.save(source, image[0])
    for flags in (["--input", source], ["--input", "picture=x.npy"], []):
        outcome = pimdsl_cli("run", program, *flags, "-o", tmp_path / "o.npz")
        assert outcome.status == 1 and "image" in outcome.err


def test_no_output_replaces_an_input(pimdsl_cli, program, contents, tmp_path):
    np.save(source := tmp_path / "x.npy", np.zeros((1, 3, 6, 6)))
    before = contents(program), contents(tmp_path)
    for command in (
        ["run", program, "--input", source, "-o", source],
        ["run", program, "--input", source, "-o", program / "data.npz"],
        ["time", program, "--trace", program / "chip.json"],
    ):
        assert pimdsl_cli(*command).status == 1
    assert (contents(program), contents(tmp_path)) == before


def test_opt_keeps_the_model_that_it_reads(pimdsl_opt, model, tmp_path):
    (copy := tmp_path / model.name).write_bytes(model.read_bytes())
    assert pimdsl_opt(copy, "-o", copy).status == 1
    assert copy.read_bytes() == model.read_bytes()


def test_more_cores_are_not_advised_where_some_are_idle(pimdsl_cli, model, tmp_path):
    flags = ["--local-memory", "8", "--cores", "1000"]
    outcome = pimdsl_cli("compile", model, *flags, "-o", tmp_path / "out")
    assert outcome.status == 1 and outcome.err.endswith("Raise --local-memory\n")


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("count", [0, 1.5, "many", 10**30])
def test_a_chunk_limit_is_a_count(model, count):
    with pytest.raises(PimError, match="whole number"):
        lower(model, "onnx", conv_im2col_max_elements=count)


def test_time_gives_the_figures_of_the_library(pimdsl_cli, program, tmp_path):
    figures = json.loads(pimdsl_cli("time", program, "--json", "--trace", tmp_path / "t.json").out)
    assert figures["latency_ns"] == Program.load(program).time().latency_ns
    assert json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    text = pimdsl_cli("time", program, "--by", "layer", "--by", "unit", "--target", "mesh64").out
    assert all(re.search(f"^{row} ", text, re.MULTILINE) for row in ("period", "conv", "matrix"))
    assert "mesh64" in text


def test_disassemble(pimdsl_cli, program):
    assert "mvmul" in pimdsl_cli("disassemble", program).out
    assert pimdsl_cli("disassemble", program, "--core", "99").status == 1


def test_check_passes_with_either_reference(pimdsl_cli, model, monkeypatch):
    outcome = pimdsl_cli("check", model, "--cores", "4", "--each-pass", "--verify-each")
    assert outcome.status == 0 and "pim-verify" in outcome.out
    assert re.search("^ok: .* onnxruntime", outcome.out, re.MULTILINE)
    monkeypatch.setattr("pimdsl.reference.find_spec", lambda name: None)
    outcome = pimdsl_cli("check", model, "--cores", "4")
    assert outcome.status == 0 and "onnx.reference" in outcome.out


def test_check_finds_a_pass_that_changes_the_result(pimdsl_cli, model, monkeypatch, tmp_path):
    apply = SpatialLayoutPlanningPass.apply

    def also_scale_the_constants(self, context, module):
        apply(self, context, module)
        for op in module.walk():
            if isinstance(op, ConstantBase):
                op.value = ValuesAttr.from_array(op.array * 1.01)

    monkeypatch.setattr(SpatialLayoutPlanningPass, "apply", also_scale_the_constants)
    outcome = pimdsl_cli("check", model, "--cores", "4", "-o", tmp_path / "program")
    assert outcome.status == 1 and "FAILED" in outcome.out
    assert not (tmp_path / "program").exists()
    outcome = pimdsl_cli("check", model, "--cores", "4", "--each-pass")
    assert outcome.status == 1 and "spatial-layout-planning changes the result" in outcome.err


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1.0, 4.0], [1.0, 2.0], 1),
        ([0.001], [0.0], 0.1),
        ([1, 50_001], [1, 50_000], 1),  # an index is right or wrong
        ([np.nan, -np.inf, 1], [np.nan, -np.inf, 1], 0),
        ([np.nan], [1], np.inf),
        ([1], [np.inf], np.inf),
        ([[1]], [1], np.inf),
    ],
)
def test_the_error_measure(actual, expected, error):
    measured = reference.relative_error({"y": np.array(actual)}, {"y": np.array(expected)})
    assert measured == pytest.approx(error)


def test_a_closed_pipe_is_quiet(program):
    reader, writer = os.pipe()
    os.close(reader)
    command = [TOOLS / "pimdsl", "disassemble", program]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet(pimdsl_cli, model, monkeypatch, tmp_path):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(SpatialLayoutPlanningPass, "apply", interrupt)
    outcome = pimdsl_cli("compile", model, "--input-shape", "image=1x3x6x6", "-o", tmp_path / "p")
    assert (outcome.status, outcome.err, list(tmp_path.iterdir())) == (130, "", [])


def test_a_terminal_gets_progress(program):
    screen, terminal = pty.openpty()
    command = [TOOLS / "pimdsl", "time", program]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"loading" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_the_entry_point_of_xdsl_loads_nothing_heavy():
    script = "import sys, pimdsl.universe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "onnx", "pimdsl.dialects", "pimdsl.target"} & set(loaded)
