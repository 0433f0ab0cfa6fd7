"""The benchmark's own logic: its checks, its store of results, and the page that it writes."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import pimdsl
from benchmarks import accuracy, networks, page, pimsim, probes, study, tables
from benchmarks.__main__ import main
from benchmarks.suites import SUITES
from benchmarks.workspace import ROOT, Workspace
from examples.resnet18 import seeded_weights, write_samples
from pimdsl.errors import PimError


def test_a_wrong_value_fails_the_run_and_the_resumed_run(tmp_path, monkeypatch, capsys):
    other_weights = networks.build("lenet", weights=seeded_weights(1))
    pimdsl.compile(other_weights, cores=2).save(tmp_path / "wrong")
    cost = {"compile_seconds": 1, "compile_bytes": 1}
    monkeypatch.setattr(Workspace, "program", lambda *_, **__: (tmp_path / "wrong", cost))
    arguments = ["large", "--networks", "lenet", "--folder", str(tmp_path)]
    for _ in range(2):
        assert main(arguments) == 1
        assert "WRONG" in capsys.readouterr().out
        monkeypatch.setattr(Workspace, "program", None)


def test_figures_of_a_right_program(tmp_path):
    net = networks.Layers(seeded_weights())
    net.classifier(net.flat(networks.Tensor("image", 4, 4)), 200)
    onnx.save(net.model("dense", [1, 4, 4, 4], 200), model := tmp_path / "dense.onnx")
    pimdsl.compile(model, cores=1).save(tmp_path / "program")
    figures = probes.run_and_time(tmp_path / "program", model)
    assert figures["error"] < 1e-5
    assert figures["useful_cell_share"] == 64 * 200 / (2 * 128 * 128)


def test_an_integer_program_must_have_the_bits_of_its_model(tmp_path):
    write_samples(samples := tmp_path / "samples.npz", (4, 4, 4), count=4)
    for seed in range(2):
        net = networks.Layers(seeded_weights(seed))
        net.classifier(net.flat(networks.Tensor("image", 4, 4)), 20)
        onnx.save(net.model("dense", [1, 4, 4, 4], 20), tmp_path / f"{seed}.onnx")
    program = pimdsl.compile(tmp_path / "0.onnx", cores=1, values="integer", calibration=samples)
    program.save(tmp_path / "program")
    right, wrong = (
        probes.run_and_time_integers(tmp_path / "program", tmp_path / f"{seed}.onnx", samples)
        for seed in range(2)
    )
    assert right["faults"] == [] and right["db"] > 30
    assert wrong["faults"][0].startswith("bits differ") and wrong["db"] < 10


def test_accuracy_counts_labels_and_agreement_apart():
    reference = np.array([[[3.0, 0]], [[0, 4]], [[0, 0]], [[0, 0]]])
    ours, labels = reference + np.array([[[0, 0]], [[0, 0]], [[0, 0.5]], [[0, 0]]]), np.ones(4)
    result = {"subject": "net", "images": 4, "faults": [], "run_seconds": 2}
    for name, outputs in (("reference", reference), ("ours", ours)):
        result[name] = accuracy.scores(outputs, reference, labels)
    assert tables.accuracy([result])[0][1:] == [
        ["net", "none", "4", "25.0%", "-", "-", "-"],
        ["net", "pimdsl's", "4", "50.0%", "75.0%", "20.0", "2.0"],
    ]


def test_pictures_are_labelled_only_if_every_class_is_there(tmp_path):
    for name in ["n0007_second.JPEG", *(f"n{number:04}_first.JPEG" for number in range(999))]:
        (tmp_path / name).touch()
    with pytest.raises(PimError, match="has those of 999"):
        accuracy.labelled_pictures(tmp_path)
    (tmp_path / "n5000_last.JPEG").touch()
    _, labels = accuracy.labelled_pictures(tmp_path)
    assert labels.tolist() == [*range(8), *range(7, 1000)]


def test_results_are_reused_until_the_source_changes(tmp_path):
    def fail():
        raise PimError("it does not fit")

    workspace = Workspace(tmp_path)
    assert workspace.result("case", lambda: {"figure": 1})["figure"] == 1
    assert workspace.result("case", lambda: {"figure": 2})["figure"] == 1
    workspace.source = "changed"
    assert workspace.result("case", lambda: {"figure": 3})["figure"] == 3
    workspace.source = "broken"
    with pytest.raises(PimError):
        workspace.result("case", fail)
    assert workspace.stored("case") is None


@pytest.mark.parametrize(
    ("period", "margin"),
    [(100, 0.02), (98.5, 0.02), (101.5, 0.02), (97, 0.05), (104, 0.05), (94, None), (106, None)],
)
def test_two_counts_of_rounds_bound_the_period(period, margin):
    assert pimsim.period_margin([500, 600, 700], lambda t: 1 + (t - 500) // period) == margin


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("speed", "there is no suite 'speed'"),
        ("pimsim", "needs --chiptest"),
        ("imagenet", "needs --imagenet"),
        ("accuracy --data docs", "needs --data, a folder with models/cifar10_100.npz"),
        ("timing --data docs", "needs --data, a folder with timing/expected.json"),
        ("--data nowhere", "is not a folder"),
        ("--networks alexnet", "'alexnet' is none of"),
        ("--chiptest nowhere/ChipTest", "is not a program"),
    ],
)
def test_bad_usage(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert message in capsys.readouterr().err


def test_the_page_and_chart_follow_the_results(tmp_path):
    workspace = Workspace(tmp_path)
    sizes = "instructions peak_local_bytes compile_seconds compile_bytes busy_share"
    common = dict.fromkeys([*sizes.split(), "useful_cell_share", "energy_pj", "period_ns"], 1)
    common |= {"error": 1e-6, "faults": [], "source": workspace.source, "machine": "an abacus"}
    common["bound"] = {"latency_ns": 1, "period_ns": 1}
    for name, latency_ns in (("lenet", 340e3 / 2), ("vgg8", 2950e3 / 8)):
        result = common | {"subject": name, "latency_ns": latency_ns}
        (tmp_path / f"networks-{name}.json").write_text(json.dumps(result))
    path = shutil.copy(ROOT / "docs" / "performance.md", tmp_path / "page.md")
    before = path.read_text()
    notes = page.rewrite(path, workspace)
    after = path.read_text()

    assert "| lenet | 0.170 | 0.340 | 2.0x |" in after
    assert "| Geometric mean |  |  | 4.0x |" in after
    assert "an abacus" in after
    assert "Not measured: networks-resnet8," in after
    assert after.partition("<!-- end -->")[2] == before.partition("<!-- end -->")[2]
    assert "memory has no results, and stays as it is" in notes
    labels = {node.text for node in ElementTree.parse(tmp_path / "images/speedups.svg").iter()}
    assert {"lenet", "2.0x", "vgg8", "8.0x", "4.0x"} <= labels


def test_every_suite_lists_its_cases_once():
    keys = [case.key for suite in SUITES.values() for case in suite.cases()]
    assert len(set(keys)) == len(keys) >= len(SUITES)


def test_the_study_has_a_row_for_each_curve():
    columns = "analog.encoding analog.programming_error adc_resolution top1 agreement clipped"
    rows = ["offset 0 7 .4 .5 .001", "offset 0 8 .8 1 0", "offset .01 7 .3 .4 .002"]
    rows.append("offset .01 8 .7 .9 0")
    common = {"snr_db": "12.34", "reference_top1": "0.79"}
    points = [dict(zip(columns.split(), row.split(), strict=True)) | common for row in rows]
    accuracies, clipping = study.converter_tables([{"points": points}])
    assert accuracies[1:3] == [
        ["offset", "0%", "40% (50%)", "80% (100%)", "12.3"],
        ["offset", "1%", "30% (40%)", "70% (90%)", "12.3"],
    ]
    assert clipping[1:] == [["offset", "0.1%", "0%"]]
