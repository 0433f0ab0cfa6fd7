"""`pimdsl sweep --data`, and the choice of the front."""

from concurrent.futures import Future
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import pimdsl
from pimdsl.tools.commands import sweep
from pimdsl.tools.commands.sweep import workers
from tests.evaluation.classifier import DATA, IMAGES, LABELS
from tests.reports.network import rows_of

SWEEP = "sweep net.onnx --cores 2 --values integer --calibration test.npz -o s.csv"


@pytest.fixture
def compiles(monkeypatch):
    """Counts them, for which the workers' tasks run in this process."""
    calls, compile = [], pimdsl.compile

    def submit(self, task, *arguments):
        (future := Future()).set_result(task(*arguments))
        return future

    monkeypatch.setattr(workers._Worker, "submit", submit)
    monkeypatch.setattr(pimdsl, "compile", lambda *a, **k: calls.append(k) or compile(*a, **k))
    return calls


@pytest.mark.filterwarnings("ignore:adc_resolution has no effect")
def test_points_share_a_program_and_get_what_evaluate_gives(command, compiles):
    grid = "--weight-bits 4,8 --set adc_resolution=3,8 --set analog.programming_error=0,0.1"
    line = f"{SWEEP} {grid} --data test.npz --reference net.onnx --seeds 2 --jobs 3"
    assert command(line).status == 0 and len(compiles) == 2
    rows = rows_of(Path("s.csv"))
    fields = {"adc_resolution": 8, "analog.programming_error": 0.1}
    direct = pimdsl.Program.load("net").evaluate(
        DATA, reference="net.onnx", analog=True, seeds=2, chip_fields=fields
    )
    for key in ("top1", "top1_std", "agreement", "snr_db", "reference_top5"):
        assert float(rows[-1][key]) == direct.as_dict()[key]
    assert "and top-1" in Path("s.svg").read_text()

    again = command(f"{line} --pareto adc_resolution,snr_db")
    assert "already has 8 of 8" in again.err
    best = {
        bits: max(
            (x for x in rows if x["adc_resolution"] == bits), key=lambda x: float(x["snr_db"])
        )
        for bits in (3, 8)
    }
    front = [row["point"] for row in rows_of(Path("s.csv")) if row["pareto"]]
    assert front == sorted(row["point"] for row in best.values())
    svg = ElementTree.parse("s.svg")
    assert len(svg.findall(".//{*}circle")) == 8
    assert len(svg.findall(".//{*}polyline")) == 2 * 4, "each curve, and its line in the legend"


def test_physical_rules_price_the_adc_so_each_is_compiled(command, compiles):
    assert command(f"{SWEEP} --target isaac --set adc_resolution=6,8").status == 0
    assert [each["chip_fields"] for each in compiles] == [{"adc_resolution": n} for n in (6, 8)]


def test_other_labels_are_not_resumed(command, compiles):
    np.save("x.npy", IMAGES)
    for labels in (LABELS, LABELS[::-1]):
        np.save("y.npy", labels)
        assert command("sweep net.onnx --cores 2 --data x.npy --labels y.npy -o s.csv").status == 0
    assert len(compiles) == 2


def test_a_cluster_needs_no_files(command, compiles, monkeypatch):
    line = f"{SWEEP} --data test.npz --scale 0.9 --limit 20 --reference net.onnx"
    command(line)
    local = Path("s.csv").read_text()
    Path("s.points.jsonl").unlink()

    def elsewhere(model, points, address):
        Path("test.npz").unlink(), Path("net.onnx").unlink()
        return workers.on_processes(model, points, 1)

    monkeypatch.setattr(sweep, "on_cluster", elsewhere)
    assert command(f"{line} --scheduler unused").status == 0
    assert Path("s.csv").read_text() == local


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pareto energy_pj,latency", "did you mean 'latency_ns'"),
        ("--pareto energy_pj", "two columns or more"),
        ("--pareto energy_pj,top1", "top1 needs --data with labels"),
        ("--data test.npz --pareto top1,snr_db", "snr_db needs --data with --reference"),
        ("--analog", "add --data"),
        ("--reference net.onnx", "applies to the samples of --data"),
        ("--data test.npz --analog", "add --values integer"),
        ("--data test.npz --seeds 2", "add --analog"),
        ("--data test.npz --crop 1", "needs N samples as"),
    ],
)
def test_a_mistake_stops_the_sweep(command, flags, message):
    outcome = command(f"sweep net.onnx {flags} -o s.csv")
    assert outcome.status == 1 and message in outcome.err and not Path("s.csv").exists()
