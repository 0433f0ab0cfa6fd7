"""`pimdsl report`: the figures in the page."""

import base64
import json
import zlib

import numpy as np
import pytest

import pimdsl
from pimdsl.reports.page import packing
from pimdsl.reports.page.critical_path import critical_path
from pimdsl.reports.page.labels import LONGEST, short_labels
from pimdsl.simulator.timeline import SPAN, Activity
from tests.reports.network import AWKWARD, data_of


def test_totals_are_those_of_pimdsl_time(page, compiled, pimdsl_cli):
    data, timed = data_of(page), json.loads(pimdsl_cli("time", compiled, "--json").out)
    breakdowns = ("by_core", "by_layer", "link_loads")
    assert data["totals"] == {k: v for k, v in timed.items() if k not in breakdowns}
    for parts in (data["cores"], data["layers"]):
        assert sum(p["energy_pj"] for p in parts) == pytest.approx(timed["dynamic_energy_pj"])
        for key in ("busy_ns", "waiting_ns"):
            assert sum(part[key] for part in parts) == pytest.approx(timed["total"][key])
    crossbars = json.loads((compiled / "config.json").read_text())["array_group_map"].values()
    assert sum(layer["crossbars"] for layer in data["layers"]) == sum(map(sum, crossbars))
    assert sum(x["critical_ns"] for x in data["layers"]) == pytest.approx(timed["latency_ns"])


def test_the_critical_path_covers_the_run_and_avoids_waiting_cores(compiled):
    timing = pimdsl.Program.load(compiled).time()
    cores, starts, ends = zip(*critical_path(timing).legs, strict=True)
    assert (0, *ends) == (*starts, timing.latency_ns) and len(set(cores)) > 1
    waited = 0
    for core, start, end in zip(cores, starts, ends, strict=True):
        spans = timing.timeline().spans[core]
        spans = spans[spans["activity"] == Activity.WAITING]
        waited += (spans["end_ns"].clip(start, end) - spans["start_ns"].clip(start, end)).sum()
    # What remains is the queue of global memory, or a core's own port.
    assert waited < timing.by_core[cores[-1]].waiting_ns / 10


def test_a_long_timeline_is_merged_to_fit_and_keeps_its_sums(monkeypatch):
    monkeypatch.setattr(packing, "MOST_BYTES", 20_000)
    random, spans = np.random.default_rng(0), np.zeros(50_000, SPAN)
    lengths = random.exponential(100, len(spans))
    spans["end_ns"], spans["activity"] = lengths.cumsum(), random.integers(0, 3, len(spans))
    spans["start_ns"][1:], spans["layer"] = spans["end_ns"][:-1], np.arange(len(spans)) // 10_000
    packed = packing.packed_timeline([spans, spans[:0]])
    deflated, (count, none) = base64.b64decode(packed["data"]), packed["counts"]
    assert len(deflated) <= 20_000 and packed["grain_ns"] > 0 and none == 0
    raw = zlib.decompress(deflated)
    times, layers = np.frombuffer(raw, "<f4", count), np.frombuffer(raw, "<i4", count, 4 * count)
    computing = np.frombuffer(raw, "u1", count, 8 * count) / 255
    assert times.sum() == pytest.approx(lengths.sum())
    assert times @ computing == pytest.approx(lengths[spans["activity"] == 0].sum(), rel=1e-3)
    assert layers.tolist() == sorted(layers) and set(layers) == set(range(5))


def test_a_name_like_markup_stays_text_in_the_file_and_the_trace(
    page, compiled, pimdsl_cli, tmp_path
):
    assert "<script>alert" not in page.read_text()
    assert data_of(page)["layers"][0]["name"] == AWKWARD
    pimdsl_cli("time", compiled, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert f"{AWKWARD} (computing)" in {event["name"] for event in events}


def test_bad_input_keeps_the_output(compiled, pimdsl_cli, tmp_path):
    (output := tmp_path / "old.html").write_text("old")
    assert pimdsl_cli("report", tmp_path / "none", "-o", output).status == 1
    assert "no .html file" in pimdsl_cli("report", compiled, "-o", compiled / "chip.json").err
    assert output.read_text() == "old"


@pytest.mark.parametrize(
    "names",
    [
        ["conv1", "relu1"],
        [f"/model/encoder/layer.{n}/attention/self/query_projection/MatMul" for n in range(12)],
        [f"model/block_{n}/Relu;" + "model/conv2d/BiasAdd;" * 9 + "model/Conv2D" for n in (1, 11)],
        ["x" * 100 + a + "y" * 100 + b + "z" * 100 for a in "ab" for b in "ab"],
    ],
)
def test_labels_are_short_and_differ(names):
    labels = short_labels(names)
    assert len(set(labels.values())) == len(names)
    for name, label in labels.items():
        assert len(label) <= 50 and name[-5:] in label
        assert label == name or len(name) > LONGEST


def test_labels_keep_the_word_that_tells_them_apart():
    names = [f"/model/layer.{n}/attention/self/query_projection/MatMul" for n in (1, 10)]
    assert list(short_labels(names).values()) == [
        "layer.1…/self/query_projection/MatMul",
        "layer.10…/self/query_projection/MatMul",
    ]
