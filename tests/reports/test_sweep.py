"""`pimdsl sweep`: its rows, and that they are the same however they come about."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import pytest

import pimdsl
from pimdsl.reports.pareto import Design, Goal, pareto_front
from pimdsl.reports.pareto_plot import pareto_plot
from pimdsl.tools import cli
from pimdsl.tools.commands import sweep
from pimdsl.tools.commands.sweep.grid import read_grid
from tests.reports.network import AWKWARD, rows_of

EXAMPLES = Path(__file__).parents[2] / "examples"
GRID = ["--cores=1,3", "--crossbar-size=16", "--crossbar-count=4,32", "--set", "adc_count=1,4"]


@pytest.fixture(scope="module")
def table(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "local.csv"
    assert cli.main(["sweep", str(network), *GRID, "--jobs", "2", "-o", str(path)]) == 0
    return path


def dots(svg):
    return [dot.get("class") for dot in ElementTree.fromstring(svg).findall(".//{*}circle")]


def test_each_point_is_a_row_with_figures_or_a_reason(table, network):
    rows = rows_of(table)
    settings = [(row["cores"], row["crossbar_count"], row["adc_count"]) for row in rows]
    assert settings == list(product((1, 3), (4, 32), (1, 4)))
    assert (rows[0]["status"], rows[0]["latency_ns"], rows[0]["pareto"]) == ("refused", "", 0)
    assert "crossbar" in rows[0]["reason"]
    chip = {"cores": 3, "crossbar_size": 16, "crossbar_count": 32, "chip_fields": {"adc_count": 4}}
    timing = pimdsl.compile(network, **chip).time()
    figures = [float(rows[-1][key]) for key in ("latency_ns", "period_ns", "energy_pj")]
    assert figures == pytest.approx([timing.latency_ns, timing.period_ns, timing.energy_pj])
    plotted = dots(table.with_suffix(".svg").read_text())
    assert len(plotted) == 2 * sum(row["status"] == "ok" for row in rows)
    assert plotted.count("front") == 2 * sum(row["pareto"] for row in rows) > 0


def test_the_front_uses_area_where_every_chip_has_one(pimdsl_cli, tmp_path):
    path, flags = tmp_path / "area.csv", ["--cores=2", "--jobs=1", EXAMPLES / "small_conv.mlir"]
    physical = pimdsl_cli("sweep", *flags, "--target=isaac", "-o", path).out
    assert "area" in physical.splitlines()[1] and "crossbars" not in physical
    mixed = pimdsl_cli("sweep", *flags, "--target=isaac,rram144", "-o", path).out
    assert "crossbars" in mixed.splitlines()[1]
    isaac, rram144 = rows_of(path)
    assert float(isaac["area_mm2"]) == pytest.approx(22.88 + 2 * 0.3733, rel=1e-3)
    assert rram144["area_mm2"] == rram144["vector_energy_pj"] == ""


def local_cluster(workers):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_rows(table, network, pimdsl_cli, tmp_path):
    with local_cluster(2) as cluster:
        flags = ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "dask.csv"]
        assert pimdsl_cli("sweep", network, *GRID, *flags).status == 0
    assert (tmp_path / "dask.csv").read_bytes() == table.read_bytes()


def test_a_dask_cluster_shares_a_program_among_points(network, samples, pimdsl_cli, tmp_path):
    flags = ["--cores=2", "--values=integer", f"--calibration={samples}", f"--data={samples}"]
    flags += [f"--reference={network}", "--scores=scores", "--set=analog.read_noise=0,0.1"]
    with local_cluster(1) as cluster:
        where = ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "x.csv"]
        assert pimdsl_cli("sweep", network, *flags, *where).status == 0
    exact, noisy = (float(row["snr_db"]) for row in rows_of(tmp_path / "x.csv"))
    assert exact > noisy + 6


class Deadly:
    """As an option of a point, it kills the worker that checks it, as lack of memory would."""

    def __init__(self):
        self.sweep = os.getpid()

    def __repr__(self):
        if os.getpid() != self.sweep:
            os.kill(os.getpid(), signal.SIGKILL)
        return "Deadly()"


@pytest.mark.parametrize("on_dask", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_point_that_kills_its_worker_is_a_row(on_dask, pimdsl_cli, tmp_path, monkeypatch):
    def read_deadly_grid(args):
        grid = read_grid(args)
        grid.points[1].options["verify_each"] = Deadly()
        return grid

    output = tmp_path / "x.csv"
    with local_cluster(1) if on_dask else nullcontext() as cluster:
        where = f"--scheduler={cluster.scheduler_address}" if on_dask else "--jobs=1"
        arguments = ["sweep", EXAMPLES / "small_conv.mlir", "--cores=1,2,3", where, "-o", output]
        with monkeypatch.context() as patch:
            patch.setattr(sweep, "read_grid", read_deadly_grid)
            assert pimdsl_cli(*arguments).status == 1
        assert [row["status"] for row in rows_of(output)] == ["ok", "error", "ok"]
        assert "its worker died" in rows_of(output)[1]["reason"]
        resumed = pimdsl_cli(*arguments)
    assert resumed.status == 0 and "already has 2 of 3" in resumed.err
    assert [row["status"] for row in rows_of(output)] == ["ok"] * 3


def test_a_cluster_without_workers_is_said_to_have_none(pimdsl_cli, tmp_path, monkeypatch):
    told = []

    def interrupt(message):
        told.append(message)
        raise KeyboardInterrupt

    monkeypatch.setattr(sweep.cluster, "tell", interrupt)
    monkeypatch.setattr(sweep.cluster, "_PATIENCE_SECONDS", 0.01)
    with local_cluster(0) as cluster:
        address = cluster.scheduler_address
        flags = ["--scheduler", address, "-o", tmp_path / "x.csv"]
        assert pimdsl_cli("sweep", EXAMPLES / "small_conv.mlir", *flags).status == 130
    assert "waiting for a worker" in told[0] and f"dask worker {address}" in told[0]


def test_linalg_is_swept(pimdsl_cli, tmp_path):
    model, output = EXAMPLES / "linalg_cnn.mlir", tmp_path / "x.csv"
    assert "apply to ONNX" in pimdsl_cli("sweep", model, "--outputs=y", "-o", output).err
    assert pimdsl_cli("sweep", model, "--cores=2", "-o", output).status == 0
    [row] = rows_of(output)
    assert float(row["latency_ns"]) == pimdsl.compile(model, cores=2).time().latency_ns


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_rows(table, network, pimdsl_cli, tmp_path):
    output, journal = tmp_path / "killed.csv", tmp_path / "killed.points.jsonl"
    arguments = ["sweep", network, *GRID, "--jobs", "1", "-o", output]
    command = [Path(sys.executable).with_name("pimdsl"), *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as killed:
        next(line for line in killed.stderr if line.startswith("[4/8]"))
        killed.kill()
        killed.communicate(timeout=60)  # the pipe ends once the worker has gone too
    assert killed.returncode == -signal.SIGKILL and not output.exists()
    kept = len(journal.read_text().splitlines())
    journal.write_text(journal.read_text() + '["torn", {"stat')
    resumed = pimdsl_cli(*arguments)
    assert kept >= 4 and f"already has {kept} of 8" in resumed.err
    assert resumed.err.count("/8] ") == 8 - kept
    assert output.read_bytes() == table.read_bytes()
    assert "already has 8 of 8" in pimdsl_cli(*arguments).err


@pytest.mark.slow
def test_points_are_reused_only_for_the_same_model_and_chip(network, pimdsl_cli, tmp_path):
    text, output = tmp_path / "net.mlir", tmp_path / "x.csv"
    pimdsl_cli("compile", network, "--emit", "onnx", "-o", text)
    seen = []
    for model, cores in ((network, "1"), (text, "1"), (text, "2,1")):
        outcome = pimdsl_cli("sweep", model, "--cores", cores, "-o", output)
        seen.append(("already has 1" in outcome.err, rows_of(output)[-1]["latency_ns"]))
    assert seen == [(reused, seen[0][1]) for reused in (False, False, True)]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--cores 4,,8", 2, "expected a value"),
        ("--objective latency,speed", 2, "throughput or energy, not 'speed'"),
        ("--set adc_cont=1", 2, "did you mean 'adc_count'"),
        ("--set adc_count=1,many", 2, "a whole number"),
        ("--set adc_count", 2, "KEY=V1,V2"),
        ("--set core_cnt=1 --cores 2", 2, "both give cores"),
        ("--jobs 2 --scheduler x", 2, "not allowed with"),
        ("--conv-lowering auto,fast", 1, "unknown convolution strategy 'fast'"),
        ("--placer peft,best", 1, "unknown placer 'best'"),
        ("--target rram144,chip9", 1, "chip9"),
        ("--outputs nothing", 1, "nothing"),
    ],
)
def test_a_mistake_in_every_point_stops_the_sweep(
    flags, status, message, network, pimdsl_cli, tmp_path
):
    outcome = pimdsl_cli("sweep", network, *flags.split(), "-o", tmp_path / "x.csv")
    assert outcome.status == status and message in outcome.err
    assert not list(tmp_path.iterdir())


def test_the_front_keeps_ties_and_any_design_that_is_best_at_something():
    figures = [(5, 5, 5), (1, 9, 9), (5, 5, 6), (9, 9, 0), (5, 5, 5), (9, 1, 9), (6, 6, 6)]
    designs = [Design(number, AWKWARD + "\0", each) for number, each in enumerate(figures)]
    goals = [Goal(AWKWARD, str)] * 3
    assert [design.number for design in pareto_front(designs, goals)] == [1, 0, 4, 5, 3]
    for some, count in ((designs, 14), (designs[3:4], 2), ([], 0)):
        svg = pareto_plot(AWKWARD, some, goals)
        assert len(dots(svg)) == count and "<script>" not in svg
