"""Networks whose weights exceed the chip, and take turns on its crossbars."""

import re
import runpy
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

import pimdsl
from pimdsl.builders import FunctionBuilder
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import GemmPlanOp, MappingAttr
from pimdsl.ir.syntax import int_list
from pimdsl.reports.phases import layer_phases
from pimdsl.tools.partial_lowering import quantized_ir
from pimdsl.transforms.pim_merge_compute_nodes import writes
from tests.frontend.models import model_of
from tests.mapping.layers import assert_right, assert_same_bits, conv, lopsided_samples

TINY = {"cores": 2, "crossbar_size": (32, 16), "crossbar_count": 2, "rewrite_crossbars": True}


def weights(rng, *shape):
    return rng.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[1:])))


def perceptron(widths, batch=1):
    rng, layers = np.random.default_rng(0), range(len(widths) - 1)
    nodes = [node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"], name=f"fc{n}") for n in layers]
    constants = {f"w{n}": weights(rng, *widths[n : n + 2]) for n in layers}
    return model_of(nodes, {"x0": [batch, widths[0]]}, constants)


def random_network(rng):
    """Convolutions, each of which reads any earlier tensor, and may add or join another."""
    nodes, constants, channels = [], {}, {"x": int(rng.integers(8, 12))}
    for name in "ab":
        source, other = rng.choice(list(channels)[-2:]), rng.choice(list(channels))
        kind, kernel = rng.choice(["Relu", "Add", "Concat"]), int(rng.choice([1, 3, 3]))
        outputs = channels[other] if kind == "Add" else int(rng.integers(17, 24))
        constants[f"w{name}"] = weights(rng, outputs, channels[source], kernel, kernel)
        pads = [kernel // 2] * 4
        nodes.append(node("Conv", [source, f"w{name}"], [f"{name}0"], name=name, pads=pads))
        axis = {"axis": 1} if kind == "Concat" else {}
        nodes.append(node(kind, [f"{name}0", *[other] * (kind != "Relu")], [name], **axis))
        channels[name] = outputs + channels[other] * (kind == "Concat")
    shape = [int(rng.integers(1, 3)), channels["x"], *rng.integers(2, 4, 2).tolist()]
    return model_of(nodes, {"x": shape}, constants, outputs=["a", "b"])


def records(program):
    return {each.name: each for each in layer_phases(program.image.metadata)}


def written_weights(program):
    return sum(each.written_weights for each in records(program).values())


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {"local_memory": 4096}),
        (1, {"objective": "throughput", "placer": "peft", "chip_fields": {"rob_size": 4}}),
        (2, {"target": "isaac", "cores": 1, "crossbar_count": 1, "crossbar_size": 32}),
    ],
)
def test_the_referee_passes_a_random_network(seed, options, shared, tmp_path):
    model = random_network(np.random.default_rng(seed))
    program = pimdsl.compile(model, **TINY | options)
    assert written_weights(program)
    program.save(tmp_path / "program")
    onnx.save(model, tmp_path / "model.onnx")
    referee = runpy.run_path(str(shared / "tools" / "referee.py"))
    assert referee["check"](tmp_path / "program", tmp_path / "model.onnx")[0] <= 1e-4


def test_integers_keep_their_bits():
    model = conv(8, 20, 2)
    samples = lopsided_samples(model)
    program = pimdsl.compile(model, values="integer", calibration=samples, **TINY)
    assert written_weights(program)
    assert_same_bits(quantized_ir(model, calibration=samples, **TINY), program, model)


def test_a_network_that_fits_is_not_rewritten():
    model = perceptron([32, 32, 32])
    plain, allowed = (pimdsl.compile(model, **TINY | {"rewrite_crossbars": x}) for x in (0, 1))
    assert not records(allowed)
    for ours, theirs in zip(allowed.image.cores, plain.image.cores, strict=True):
        assert ours.code.tobytes() == theirs.code.tobytes()


def test_a_layer_that_exceeds_the_chip_takes_several_phases_and_is_partly_resident():
    model = perceptron([64, 96])
    program = pimdsl.compile(model, **TINY | {"crossbar_count": 4})
    (layer,) = records(assert_right(model, program)).values()
    assert layer.resident_crossbars + layer.written_crossbars == 12
    assert layer.resident_crossbars >= 4 and layer.last_phase > 1


def test_full_crossbars_stay_resident_before_nearly_empty_ones():
    program = pimdsl.compile(perceptron([2, 16, 2, 32, 16, 2]), **TINY | {"cores": 1})
    resident = [name for name, each in records(program).items() if each.resident_crossbars]
    assert resident == ["fc3"]


def test_one_write_serves_a_whole_batch():
    model = perceptron([32, 32, 32, 32], batch=8)
    program = assert_right(model, pimdsl.compile(model, **TINY))
    assert 0 < written_weights(program) <= 3 * 32 * 32
    writing_pj = program.time().as_dict()["energy_by_part_pj"]["write"]
    per_weight = program.image.chip.matrix_config.xbar_write_energy
    assert writing_pj == pytest.approx(written_weights(program) * per_weight)


def test_a_layer_waits_for_the_phase_of_its_input():
    model = perceptron([32, 32, 32, 32])
    module = pimdsl.lower(model, "plans", **TINY)
    plans = [op for op in entry_function(module).walk() if isinstance(op, GemmPlanOp)]
    for op, phase in zip(plans, (1, 7, 3), strict=True):
        op.mapping = MappingAttr(replace(op.mapping.data, phase=phase, resident=0))
    program = assert_right(model, pimdsl.compile(module, verify_each=True))
    assert [each.phases for each in records(program).values()] == ["1", "2", "2"]


@pytest.mark.parametrize(("crossbars", "times_written"), [(4, 1), (1, 5)])
def test_a_loop_is_written_once_if_its_body_fits(crossbars, times_written):
    rng = np.random.default_rng(0)
    nodes = [
        node("MatMul", ["x", "w"], ["inputs"], name="before"),
        node("RNN", ["inputs", "in", "state"], ["", "y"], name="loop", hidden_size=32),
    ]
    constants = {"w": weights(rng, 64, 32), "in": weights(rng, 1, 32, 32)}
    constants["state"] = weights(rng, 1, 32, 32)
    model = model_of(nodes, {"x": [5, 1, 64]}, constants, outputs=["y"])
    program = pimdsl.compile(model, **TINY | {"cores": 1, "crossbar_count": crossbars})
    loop = records(assert_right(model, program))["loop"]
    assert loop.written_crossbars <= 2 + 2 * times_written
    assert (loop.written_crossbars > 4) == (times_written > 1)


def test_the_check_finds_a_core_with_too_many_crossbars(monkeypatch):
    def heedless(self, core):
        return next(iter(self._queues[core]), None)

    monkeypatch.setattr(writes.Crossbars, "next_write", heedless)
    with pytest.raises(pimdsl.PimError, match="holds too many crossbars at once"):
        pimdsl.compile(perceptron([32] * 6), **TINY)


def test_a_matrix_that_is_no_whole_weight_cannot_have_a_phase():
    function = FunctionBuilder({"x": (8,)})
    lane = function.batch(np.array([0]))
    half = lane.box(lane.bank(np.ones((1, 8, 8)))(lane, 0), [0, 0], [8, 4])
    lane.write_tile(lane(spatial.VmmOp(lane.read(function.inputs["x"], [0], [8]), half)), [4])
    (result,) = lane.finish()
    result.owner.phases = int_list([1])
    module = function.finish({"y": result})
    with pytest.raises(pimdsl.PimError, match="each matrix must be a whole weight"):
        pimdsl.compile(module, rewrite_crossbars=True)
    with pytest.raises(pimdsl.PimError, match="has phases, which need --rewrite-crossbars"):
        pimdsl.compile(module)


def test_the_worked_example_and_its_reports(pimdsl_cli, pytestconfig, tmp_path):
    model, out = pytestconfig.rootpath / "examples" / "three_layers.mlir", tmp_path / "out"
    manual = (pytestconfig.rootpath / "docs" / "rewriting.md").read_text()
    plans = str(pimdsl.lower(model, "plans", rewrite_crossbars=True))
    mappings = re.findall(r"#spat.mapping<.*?>", plans)
    assert "".join(f"fc{n}  {each}\n" for n, each in enumerate(mappings, 1)) in manual

    outcome = pimdsl_cli(
        "compile", model, "--rewrite-crossbars", "--reports", "phases,schedule", "-o", out
    )
    assert "3, with 6 crossbars written and 6 resident" in outcome.out
    table, _, _ = (out / "reports" / "phases.txt").read_text().rpartition("\n\n")
    assert f"```text\n{table}\n```" in manual
    steps = (out / "reports" / "schedule-steps.csv").read_text()
    assert steps.count(",write,fc3") == steps.count(",free,fc3") == 4
    assert pimdsl_cli("report", out, "-o", page := tmp_path / "page.html").status == 0
    assert '"phases":"2-3"' in page.read_text()


def test_every_stage_is_interpreted_and_read_again(pimdsl_cli, tmp_path):
    onnx.save(model := perceptron([64, 48]), path := tmp_path / "model.onnx")
    chip = "--cores", 2, "--crossbar-count", 2, "--crossbar-size", "32x16", "--rewrite-crossbars"
    assert pimdsl_cli("check", path, *chip, "--each-pass").status == 0
    for stage in ("graph", "scheduled"):
        out = tmp_path / f"{stage}.mlir"
        assert pimdsl_cli("compile", path, *chip, "--emit", stage, "-o", out).status == 0
        path, chip = out, ()
    assert written_weights(assert_right(model, pimdsl.compile(path)))
