"""The reports, the page and sweeps of integer programs."""

import json
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.ir.diagnostics import layer_of
from pimdsl.reports.quantization import quantization_table
from pimdsl.tools.partial_lowering import quantized_ir
from tests.frontend.models import model_of, node
from tests.reports.network import AWKWARD, data_of, rows_of, write_page
from tests.reports.test_stage_reports import sent
from tests.tools.test_integer_commands import ON_INTEGERS


@pytest.fixture(scope="module")
def image(integer_compiled):
    return pimdsl.Program.load(integer_compiled).image


def test_quantization_gives_what_the_manifest_records(integer_compiled, image):
    records = {each["name"]: each for each in image.metadata["quantization"]}
    lines = (integer_compiled / "reports/quantization.txt").read_text().splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines[3 : 3 + len(records)]}
    assert list(rows) == list(records)
    first, [port] = records[AWKWARD], image.inputs
    assert rows[AWKWARD][:5] == ["8", "x", "8", "->", str(first["sum_bits"])]
    assert f"{first['weight_db']:.1f}" in rows[AWKWARD]
    assert rows["image"][:3] == [f"{port.scaling.scale:.3g}", str(port.scaling.zero_point), "8"]
    assert rows["image"][4:6] == [f"{records['image'][key]:.1f}" for key in ("own_db", "total_db")]


def test_quantization_points_at_the_layer_that_hurts(pimdsl_cli, tmp_path):
    """At 4 bits, signs lose nothing, and normally distributed weights much."""
    random = np.random.default_rng(0)
    weights = {name: random.normal(size=(16, 16)).astype(np.float32) for name in "abc"}
    weights |= {name: np.sign(weights[name]) for name in "ac"}
    nodes = [
        node("MatMul", [source, name], [f"after_{name}"], name=f"layer_{name}")
        for source, name in zip(("x", "after_a", "after_b"), "abc", strict=True)
    ]
    onnx.save(model_of(nodes, {"x": [1, 16]}, weights), model := tmp_path / "net.onnx")
    np.savez(samples := tmp_path / "samples.npz", x=random.normal(size=(50, 16)))
    flags = ["--values=integer", "--calibration", samples, "--weight-bits=4", "--cores=2"]
    pimdsl_cli("compile", model, *flags, "--reports=quantization", "-o", tmp_path / "net")
    finding, *lines = (tmp_path / "net/reports/quantization.txt").read_text().splitlines()
    assert (
        finding.startswith("layer_b loses most: its rounded weights") and "--weight-bits" in finding
    )
    assert [line.split()[0] for line in lines if "<- loses most" in line] == ["layer_b"]
    assert [line.split()[0] for line in lines if "exact" in line] == ["layer_a", "layer_c"]


def test_quantization_where_nothing_was_rounded(network, compiled, pimdsl_cli, tmp_path):
    assert not (compiled / "reports/quantization.txt").exists()
    outcome = pimdsl_cli("compile", network, "--reports=quantization", "-o", tmp_path / "net")
    assert outcome.status == 1 and "add --values integer" in outcome.err
    (source := tmp_path / "hand.mlir").write_text(ON_INTEGERS)
    outcome = pimdsl_cli("compile", source, "--cores=2", "--reports=all", "-o", tmp_path / "net")
    assert outcome.status == 0 and "on integers already" in outcome.err


@pytest.mark.parametrize(
    "records",
    [7, [7], [{}], [{"name": 1, "scale": "x", "own_db": None, "bits": 10**400, "clipped": np.nan}]],
)
def test_edited_records_give_empty_cells(records):
    table = quantization_table({"quantization": records})
    assert table is None or (table.worst, set(table.rows[0][1:])) == (None, {""})


def test_the_page_has_the_table_only_for_integers(integer_compiled, page, tmp_path):
    shown = data_of(write_page(integer_compiled, tmp_path / "page.html"))["quantization"]
    assert shown["finding"] in (integer_compiled / "reports/quantization.txt").read_text()
    assert AWKWARD in [row[0] for row in shown["rows"]]
    assert data_of(page)["quantization"] is None


def test_sizes_count_the_bytes_of_each_element(integer_compiled, image):
    reports, sizes, ends = integer_compiled / "reports", Counter(), Counter()
    transfers = rows_of(reports / "transfers.csv")
    for row in transfers:
        sizes[row["producer_core"], row["consumer_core"]] += row["bytes"]
    assert sizes == sent(image) and any(row["bytes"] > row["elements"] for row in transfers)
    for row in rows_of(reports / "memory-full.csv"):
        ends[row["core"]] = max(ends[row["core"]], row["address"] + row["bytes"])
    assert ends == {core: peak for core, peak in enumerate(image.peak_local_bytes) if peak}
    edges = rows_of(reports / "dataflow-graph-edges.csv")
    for number, port in enumerate(image.outputs):
        arriving = sum(edge["Weight"] for edge in edges if edge["Target"] == f"output{number}")
        assert arriving == np.prod(port.shape) * -(-port.bits // 8) > np.prod(port.shape)


def test_conv_has_each_convolution_with_its_replicas(integer_compiled, image):
    heading, *lines = (integer_compiled / "reports/conv.txt").read_text().splitlines()[:3]
    rows = [dict(zip(heading.split(), line.split(None, 16), strict=True)) for line in lines]
    recorded = {layer["name"]: layer for layer in image.metadata["layers"]}
    assert [row["layer"] for row in rows] == [AWKWARD, "second"]
    for row in rows:
        assert row["strategy"] == recorded[row["layer"]]["strategy"]
        assert 1 <= int(row["replicas"]) <= recorded[row["layer"]]["replicas"]


@pytest.mark.parametrize(
    ("bits", "strategy"), [(2, "auto"), (8, "input-stationary"), (16, "im2col")]
)
def test_placement_traces_integer_weights(bits, strategy, network, samples, pimdsl_cli, tmp_path):
    options = {"calibration": samples, "weight_bits": bits, "activation_bits": bits}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--values=integer", "--crossbar-size=16", "--cores=6", f"--conv-lowering={strategy}"]
    assert pimdsl_cli("compile", network, *flags, "--reports=placement", "-o", tmp_path).status == 0
    weights = {
        layer_of(op): constant_array(op.weight)
        for op in quantized_ir(network, **options).walk()
        if isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp)
    }
    data, traced = np.load(tmp_path / "data.npz"), Counter()
    for row in rows_of(tmp_path / "reports/placement.csv"):
        cells = data[row["matrix"]][:, row["first_column"] : row["last_column"] + 1]
        assert np.count_nonzero(cells) <= row["weights"] + row["biases"] <= cells.size
        traced[row["layer"].removeprefix("'")] += row["weights"]
        if row["layer"] == "dense":
            box = tuple(
                slice(row[f"first_{axis}_channel"], row[f"last_{axis}_channel"] + 1)
                for axis in ("input", "output")
            )
            assert cells.sum(dtype=int) == weights["dense"][box].sum(dtype=int)
    assert all(traced[layer] >= own.size for layer, own in weights.items())


@pytest.mark.slow
def test_a_sweep_over_values_and_widths(network, samples, pimdsl_cli, tmp_path):
    own, output = shutil.copy(samples, tmp_path / "samples.npz"), tmp_path / "x.csv"
    grid = ["--values=ideal,integer", "--activation-bits=4,8", "--cores=2", "--jobs=1"]
    assert pimdsl_cli("sweep", network, *grid, "--calibration", own, "-o", output).status == 0
    rows = {(row["values"], row["activation_bits"]): row for row in rows_of(output)}
    assert len(rows) == 4 and {row["status"] for row in rows.values()} == {"ok"}
    direct = pimdsl.compile(network, values="integer", calibration=own, activation_bits=4, cores=2)
    assert float(rows["integer", 4]["latency_ns"]) == direct.time().latency_ns
    assert float(rows["integer", 8]["least_db"]) > float(rows["integer", 4]["least_db"]) + 12
    assert rows["ideal", 8]["least_db"] == ""

    np.savez(own, image=np.load(samples)["image"] * 2)
    again = ["--values=integer", "--activation-bits=4", "--cores=2", "--jobs=1"]
    pimdsl_cli("sweep", network, *again, "--calibration", own, "-o", output)
    journal = output.with_suffix(".points.jsonl").read_text().splitlines()
    assert len({json.loads(line)[0] for line in journal}) == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--values integer", "give --calibration"),
        ("--calibration wrong.npz", "add --values integer"),
        ("--values ideal,integer --calibration wrong.npz", "needs N samples as"),
        ("--weight-bits 4,8 --set weight_bits=2", "both give weight_bits"),
    ],
)
def test_a_mistake_stops_a_sweep(flags, message, network, pimdsl_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("wrong.npz", image=np.zeros((2, 3)))
    outcome = pimdsl_cli("sweep", network, *flags.split(), "-o", "x.csv")
    assert outcome.status and message in outcome.err and not (tmp_path / "x.csv").exists()
