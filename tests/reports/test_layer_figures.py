"""Replicas, cores and shapes are those of the program, whatever its plans asked for."""

import json
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.target.encoding import assembly_lines
from pimdsl.tools import cli
from tests.reports.network import WEIGHTS, data_of, long_name, rows_of, write_page

FIRST, SECOND, PRODUCT = map(long_name, ("first", "second", "product"))
PLANNED = 18
CORES = 8
STORED = Path(__file__).parents[1] / "stored/format1/program"


@pytest.fixture(scope="module")
def crowded(attending, tmp_path_factory):
    """The first layer has more replicas than the chip has cores; a layout changes on all."""
    folder = tmp_path_factory.mktemp("crowded")
    plans, program = folder / "plans.mlir", folder / "program"
    flags = ["--cores", str(CORES), "--crossbar-size", "16", "--emit", "plans"]
    assert cli.main(["compile", str(attending), *flags, "-o", str(plans)]) == 0
    text = plans.read_text()
    for op, mapping in (
        ("conv2d_plan", f'"streamed-patch", replicas = 6, row_replicas = {PLANNED // 6}'),
        (f"materialize_layout.*{PRODUCT}", f'"spread", replicas = {CORES}, tile = 8'),
    ):
        text, found = re.subn(f"({op}.*mapping<)[^>]*", rf"\1{mapping}", text, count=1)
        assert found
    plans.write_text(text)
    assert cli.main(["compile", str(plans), "--reports", "all", "-o", str(program)]) == 0
    return program


@pytest.fixture(scope="module")
def rows(crowded):
    layers = data_of(write_page(crowded, crowded.with_suffix(".html")))["layers"]
    return {layer["name"]: layer for layer in layers}


def copies(program, weights):
    """How many cores hold the rarest of these values."""
    data, holders = np.load(program / "data.npz"), Counter()
    for keys in json.loads((program / "manifest.json").read_text())["groups"].values():
        holders.update({value for key in keys for value in data[key].ravel().tolist()})
    return min(holders[value] for value in weights.ravel().tolist())


def cores_by_layer(program):
    """The cores that have any instruction of each layer, and those that have arithmetic."""
    image, involved, computing = pimdsl.Program.load(program).image, *map(defaultdict, (set, set))
    for index, core in enumerate(image.cores):
        for line, layer in zip(assembly_lines(core.code), core.layers, strict=True):
            if layer >= 0:
                involved[image.layer_names[layer]].add(index)
                if re.match(r"mvmul|v(?!mv)", line):
                    computing[image.layer_names[layer]].add(index)
    return involved, computing


def test_replicas_are_the_copies_in_the_crossbars(crowded, rows):
    placed = [copies(crowded, WEIGHTS[weight]) for weight in ("wide", "grouped")]
    assert 1 < placed[0] < PLANNED
    assert [rows[name]["replicas"] for name in (FIRST, SECOND)] == placed
    assert [name for name, row in rows.items() if row["replicas"]] == [FIRST, SECOND]
    heading, *lines = (crowded / "reports/conv.txt").read_text().splitlines()[:3]
    assert [int(line.split()[heading.split().index("replicas")]) for line in lines] == placed
    assert lines[0].endswith(f"planned as {PLANNED} replicas")


def test_parts_with_equal_weights_are_no_replicas(pimdsl_cli, tmp_path):
    (tmp_path / "equal.mlir").write_text("""
    func.func @main(%x: tensor<1x8xf32>) -> tensor<1x8xf32> {
      %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
      %y = spat.gemm_plan %x, %w
          {layer = "fc", mapping = #spat.mapping<"streamed-patch", output_parts = 4>}
          : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32>
      func.return %y : tensor<1x8xf32>
    }""")
    assert pimdsl_cli("compile", tmp_path / "equal.mlir", "-o", tmp_path / "out").status == 0
    (row,) = data_of(write_page(tmp_path / "out", tmp_path / "page.html"))["layers"]
    assert (row["replicas"], row["parts"]) == (1, 4) and row["cores"] > 1


def test_cores_are_those_that_compute(crowded, rows):
    involved, computing = cores_by_layer(crowded)
    assert computing[PRODUCT] < involved[PRODUCT]
    assert {name: rows[name]["cores"] for name in involved} == {
        name: len(computing[name]) for name in involved
    }
    listed = defaultdict(set)
    for node in rows_of(crowded / "reports/dataflow-scheduled-nodes.csv"):
        for name in node["layers"].split():
            listed[name].add(int(node["Id"].removeprefix("core")))
    assert listed == {name: cores for name, cores in computing.items() if cores}


def test_shapes_are_those_of_the_nodes_results(attending, rows):
    graph = onnx.shape_inference.infer_shapes(onnx.load(attending)).graph
    shapes = {
        value.name: "x".join(str(size.dim_value) for size in value.type.tensor_type.shape.dim)
        for value in (*graph.value_info, *graph.output)
    }
    shown = {name: row["shape"] for name, row in rows.items() if row["shape"]}
    assert shown.items() <= {node.name: shapes[node.output[0]] for node in graph.node}.items()
    assert {FIRST, SECOND, PRODUCT} <= shown.keys()


def test_a_stored_program_has_a_page_without_an_operands_shape(tmp_path):
    first = data_of(write_page(STORED, tmp_path / "page.html"))["layers"][0]
    assert (first["name"], first["shape"], first["replicas"]) == ("conv", "1x3x4x2", 1)
    manifest = shutil.copytree(STORED, tmp_path / "program") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"conv2d"', '"materialize_layout"'))
    assert (
        data_of(write_page(manifest.parent, tmp_path / "page.html"))["layers"][0]["shape"] is None
    )
