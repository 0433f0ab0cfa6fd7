"""Each of `--reports` agrees with the program that it comes with."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from xdsl.dialects.builtin import f32, i8, i32

import pimdsl
from pimdsl.reports.stages import weight_slices
from pimdsl.reports.text import csv_text
from pimdsl.target.isa import Opcode
from tests.inspecting import contents
from tests.reports.network import AWKWARD, WEIGHTS, rows_of

LAYERS = {f"'{AWKWARD}": "wide", "second": "grouped", "dense": "matrix"}
AXES = ("output_channel", "input_channel", "kernel_row", "kernel_column")


@pytest.fixture(scope="module")
def image(compiled):
    return pimdsl.Program.load(compiled).image


def sent(image):
    """Bytes by sender and receiver."""
    sizes = Counter()
    for index, core in enumerate(image.cores):
        for peer, size in core.code[core.code["opcode"] == Opcode.SEND][["r2", "g3"]].tolist():
            sizes[index, peer] += size
    return sizes


def test_conv_gives_geometry_strategy_and_reason(compiled, image):
    heading, *lines = (compiled / "reports/conv.txt").read_text().splitlines()[:3]
    first, second = (dict(zip(heading.split(), x.split(None, 16), strict=True)) for x in lines)
    assert [first[key] for key in ("layer", "input", "K", "C", "P")] == [
        AWKWARD,
        "1x4x6x6",
        "36",
        "8",
        "36",
    ]
    assert [second[key] for key in ("stride", "groups", "K", "C", "P")] == [
        "2x2",
        "2",
        "16",
        "10",
        "9",
    ]
    recorded = {layer["name"]: layer for layer in image.metadata["layers"]}
    assert recorded["relu"]["follows"] == AWKWARD
    for row in (first, second):
        assert row["strategy"] == recorded[row["layer"]]["strategy"]
        assert 1 <= int(row["replicas"]) <= recorded[row["layer"]]["replicas"]
        assert " us " in row["why"]


@pytest.mark.parametrize(
    "strategy", ["auto", "input-stationary", "tiled-2d", "streamed-patch", "im2col"]
)
def test_placement_names_the_weights_that_are_in_each_crossbar(
    strategy, network, pimdsl_cli, tmp_path
):
    flags = ["--crossbar-size", "16", "--cores", "8", "--conv-lowering", strategy]
    assert (
        pimdsl_cli("compile", network, *flags, "--reports", "placement", "-o", tmp_path).status == 0
    )
    image, data = pimdsl.Program.load(tmp_path).image, np.load(tmp_path / "data.npz")
    groups = json.loads((tmp_path / "manifest.json").read_text())["groups"]
    rows = rows_of(tmp_path / "reports/placement.csv")
    assert [(row["core"], row["crossbar"]) for row in rows] == [
        (core, crossbar)
        for core in range(len(image.cores))
        for crossbar in range(sum(image.group_crossbars(core)))
    ]
    for row in rows:
        assert row["matrix"] == groups[f"core{row['core']}"][row["group"]]
        cells = data[row["matrix"]][:, row["first_column"] : row["last_column"] + 1]
        assert (len(cells), cells.size) == (row["rows"], row["cells"])
        weight = WEIGHTS[LAYERS[row["layer"]]]
        assert row["weights"] == np.isin(cells, weight).sum()
        assert row["biases"] == np.isin(cells, WEIGHTS["bias"]).sum()
        assert row["weights"] + row["biases"] == np.count_nonzero(cells)
        weight = weight.T[:, :, None, None] if weight.ndim == 2 else weight
        output, channel, *taps = np.nonzero(np.isin(weight, cells))
        channel = channel + (output // 10 * 4 if row["layer"] == "second" else 0)
        for axis, indices in zip(AXES, (output, channel, *taps), strict=True):
            ends = (indices.min(), indices.max()) if len(indices) else ("", "")
            assert (row[f"first_{axis}"], row[f"last_{axis}"]) == ends


@pytest.mark.parametrize(("element", "dtype"), [(i8, "int8"), (i32, "int32"), (f32, "float32")])
def test_the_digits_of_a_weights_number_fit_its_type(element, dtype):
    radix = weight_slices._radix(element)
    digits = np.arange(radix - 100, radix)
    assert (digits.astype(dtype).astype(np.int64) == digits).all()


def test_placement_is_the_same_if_numbers_need_several_digits(
    network, compiled, pimdsl_cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(weight_slices, "_radix", lambda _: 8)
    flags = ["--cores", 6, "--crossbar-size", 16, "--reports", "placement"]
    assert pimdsl_cli("compile", network, *flags, "-o", tmp_path).status == 0
    rows = rows_of(tmp_path / "reports/placement.csv")
    assert rows == rows_of(compiled / "reports/placement.csv")
    assert all(row["weights"] != "" for row in rows)


def test_transfers_are_those_of_the_instructions(compiled, image):
    rows, sizes = rows_of(compiled / "reports/transfers.csv"), Counter()
    for row in rows:
        sizes[row["producer_core"], row["consumer_core"]] += row["bytes"]
    assert sizes == sent(image) and sizes
    tasks = {
        (n["layer"], n["lane"]) for n in rows_of(compiled / "reports/dataflow-graph-nodes.csv")
    }
    for end in ("producer", "consumer"):
        assert {(row[f"{end}_layer"], row[f"{end}_lane"]) for row in rows} <= tasks


def test_schedule_has_every_task_and_both_ends_of_every_transfer(compiled):
    steps = rows_of(compiled / "reports/schedule-steps.csv")
    transfers = rows_of(compiled / "reports/transfers.csv")
    for action, end in (("send", "producer"), ("receive", "consumer")):
        own = [(step["core"], step["layer"]) for step in steps if step["action"] == action]
        ends = [(row[f"{end}_core"], row[f"{end}_layer"]) for row in transfers]
        assert own == sorted(ends, key=lambda each: each[0])
    nodes = rows_of(compiled / "reports/dataflow-graph-nodes.csv")
    tasks = Counter(step["layer"] for step in steps if step["action"] == "task")
    assert tasks == Counter(node["layer"] for node in nodes if node["kind"] == "task")
    assert {"load", "store"} <= {step["action"] for step in steps}
    summary = (compiled / "reports/schedule.txt").read_text()
    assert summary.startswith(f"{tasks.total()} tasks in {len(steps)} steps")
    assert len(re.findall("(?m)^Class ", summary)) == len({step["class"] for step in steps})


def test_memory_gives_each_core_its_peak(compiled, image):
    peaks = {core: peak for core, peak in enumerate(image.peak_local_bytes) if peak}
    lines = (compiled / "reports/memory.txt").read_text().replace(",", "").splitlines()[3:]
    assert dict(map(int, line.split()[:2]) for line in lines) == peaks
    ends = Counter()
    for row in rows_of(compiled / "reports/memory-full.csv"):
        ends[row["core"]] = max(ends[row["core"]], row["address"] + row["bytes"])
    assert ends == peaks


def test_dataflow_graphs_are_closed_and_carry_the_results(compiled, image):
    edges = {}
    for when in ("graph", "scheduled"):
        ids = [node["Id"] for node in rows_of(compiled / f"reports/dataflow-{when}-nodes.csv")]
        rows = rows_of(compiled / f"reports/dataflow-{when}-edges.csv")
        edges[when] = {(row["Source"], row["Target"]): row["Weight"] for row in rows}
        assert sorted(ids) == sorted({end for edge in edges[when] for end in edge})
    for when, target, size in (
        ("graph", "output0", 180),
        ("graph", "output1", 5),
        ("scheduled", "memory", 185),
    ):
        assert sum(weight for (_, to), weight in edges[when].items() if to == target) == size
    between = {edge: weight for edge, weight in edges["scheduled"].items() if "memory" not in edge}
    assert between == {(f"core{a}", f"core{b}"): size for (a, b), size in sent(image).items()}


def test_a_name_like_a_formula_stays_text_in_every_csv(compiled):
    cells = [
        str(cell)
        for path in compiled.glob("reports/*.csv")
        for row in rows_of(path)
        for cell in row.values()
    ]
    assert f"'{AWKWARD}" in cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert csv_text(["a", "b"], [[" @x", -1], ["\t=1", 'x,"y"']]).splitlines()[1:] == [
        "' @x,-1",
        '\'\\t=1\',"x,""y"""',
    ]


@pytest.mark.parametrize(
    ("stage", "missing"),
    [
        ("plans", []),
        ("scheduled", ["conv", "dataflow"]),
        ("bufferized", ["conv", "dataflow", "schedule", "transfers"]),
    ],
)
def test_a_later_input_gives_the_same_files_or_says_what_it_lacks(
    stage, missing, network, compiled, pimdsl_cli, tmp_path
):
    text, output = tmp_path / "net.mlir", tmp_path / "out"
    pimdsl_cli("compile", network, "--cores", 6, "--crossbar-size", 16, "--emit", stage, "-o", text)
    outcome = pimdsl_cli("compile", text, "--reports", "all", "-o", output)
    assert re.findall("note: the (.*) report needs", outcome.err) == missing
    direct, onward = contents(compiled), contents(output)
    for name in missing:
        assert b"Compile from an earlier stage" in onward.pop(f"reports/{name}.txt")
    if missing:
        del onward["manifest.json"], onward["reports/placement.csv"]
        tables = (rows_of(folder / "reports/placement.csv") for folder in (compiled, output))
        for whole, own in zip(*tables, strict=True):
            assert list(own.values()) == [*list(whole.values())[:9], *[""] * 10]
        assert onward.items() <= direct.items()
    else:
        assert onward == direct


def test_reports_are_replaced_with_their_program(network, pimdsl_cli, tmp_path):
    command = ("compile", network, "--cores", 2, "-o", tmp_path)
    pimdsl_cli(*command, "--reports", "conv,memory")
    before = contents(tmp_path)
    assert {"reports/conv.txt", "reports/memory.txt"} == {n for n in before if "reports" in n}
    assert pimdsl_cli(*command, "--reports", "all", "--local-memory", 2).status == 1
    assert contents(tmp_path) == before
    assert pimdsl_cli(*command).status == 0
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--reports conv,memroy", "no report 'memroy'"),
        ("--reports conv --emit graph", "--emit stops"),
    ],
)
def test_bad_usage(flags, message, network, pimdsl_cli, tmp_path):
    outcome = pimdsl_cli("compile", network, *flags.split(), "-o", tmp_path / "x.mlir")
    assert outcome.status == 2 and message in outcome.err


HAND_SCHEDULED = """
func.func @main(%a: tensor<8xf32>) -> tensor<4xf32> {
  %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    %id = arith.constant 7 : index
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  %r = spat.scheduled_compute cores [2] [%w = %m : tensor<8x4xf32>] -> tensor<4xf32> {
    %id = arith.constant 7 : index
    %x = spat.deferred_communication %id : tensor<8xf32>
    %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.yield %y : tensor<4xf32>
  }
  func.return %r : tensor<4xf32>
}
"""


def test_a_schedule_without_tables_or_names_is_reported(pimdsl_cli, tmp_path):
    (source := tmp_path / "hand.mlir").write_text(HAND_SCHEDULED)
    assert pimdsl_cli("compile", source, "--reports", "all", "-o", tmp_path / "out").status == 0
    reports = tmp_path / "out/reports"
    assert (reports / "transfers.csv").read_text().splitlines()[1:] == ["7,0,,,2,,,,8,8,1"]
    assert (reports / "placement.csv").read_text().splitlines()[1].startswith("2,0,0,m0,,8,0,3,32,")
    assert "Class 1: core 2. Its body has no table" in (reports / "schedule.txt").read_text()
