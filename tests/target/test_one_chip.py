"""A chip is the same however it is given, and a program is timed only on chips that it fits."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pimdsl
from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.timing import time_program
from pimdsl.target.chip import FIELD_TYPES, short_key
from pimdsl.target.load import load_chip
from pimdsl.target.network import LinkCost
from pimdsl.target.resolve import resolve_target
from pimdsl.target.save import save_program
from pimdsl.tools import cli
from tests.assembler import image_of

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

SMALL_CONV = Path(__file__).parents[2] / "examples" / "small_conv.mlir"


def random_chip(seed):
    random = np.random.default_rng(seed)
    cores = int(random.integers(1, 9))
    fields = {"name": ["mesh64", 'a "b" é'][seed % 2], "cores": cores, "layout": (cores, 3)}
    fields |= {"activation_bits": random.integers(8, 33), "crossbar_size": (256, 64)}
    if seed % 3:
        fields |= {"analog.adc_range": ["full", 41.3][seed % 2], "analog.on_off_ratio": 10}
    for key, kind in FIELD_TYPES.items():
        if key.startswith("analog."):
            continue
        if short_key(key) not in fields and "switch" not in key and random.random() < 0.5:
            values = {float: random.uniform(0.1, 9), int: random.integers(1, 9), bool: False}
            fields |= {key: values[kind]} if kind in values else {}
    chip = resolve_target(["rram144", "mesh64"][seed % 3 % 2], fields=fields)
    if seed % 4 == 0:
        chip = replace(chip, flit_energy=LinkCost.from_matrix(random.random((cores, cores + 1)), 3))
    return chip


@pytest.mark.parametrize("seed", range(24))
def test_a_programs_chip_file_gives_back_its_chip(seed, tmp_path):
    chip = random_chip(seed)
    save_program(image_of("", chip=chip), tmp_path)
    assert load_chip(tmp_path) == chip
    (tmp_path / "manifest.json").unlink()
    assert resolve_target((tmp_path / "chip.json").rename(tmp_path / "copy.json")) == chip


def test_a_chip_file_of_version_0_1_takes_its_widths_from_the_manifest(tmp_path, recwarn):
    chip = resolve_target("mesh64", cores=2, fields={"activation_bits": 16, "weight_bits": 4})
    save_program(image_of("", chip=chip), tmp_path)
    path = tmp_path / "chip.json"
    document = json.loads(path.read_text())
    del document["pimdsl"]
    path.write_text(json.dumps(document))
    assert resolve_target(path) == load_chip(tmp_path) == chip
    assert resolve_target(shutil.copy(path, tmp_path / "copy.json")) == chip
    assert not recwarn
    (tmp_path / "manifest.json").unlink()
    with pytest.warns(PimNote, match="they are 8 bits unless"):
        resolve_target(path)


def test_set_gives_the_same_chip_everywhere(pimdsl_cli, pimdsl_opt, tmp_path):
    texts = ["cores=2", "adc_count=4", "pipeline_mode=false", "layout=2x1", "name=mine"]
    fields = {"cores": 2, "adc_count": 4, "pipeline_mode": False, "layout": (2, 1), "name": "mine"}
    flags, chip = [f"--set={text}" for text in texts], resolve_target(fields=fields)
    for command in ("compile", "check"):
        assert pimdsl_cli(command, SMALL_CONV, *flags, "-o", tmp_path / command).status == 0
        assert load_chip(tmp_path / command) == chip
    for name in ("pim-set-target", "onnx-to-pim"):
        spec = f"{name}{{set={','.join(map(json.dumps, texts))}}}"
        assert pimdsl_opt(SMALL_CONV, "-p", spec, "-o", tmp_path / "out.mlir").status == 0
        assert pimdsl.compile(tmp_path / "out.mlir").image.chip == chip
    program = pimdsl.Program.load(tmp_path / "compile")
    timed = json.loads(pimdsl_cli("time", tmp_path / "compile", "--set=adc_count=1", "--json").out)
    assert timed["latency_ns"] == program.time(chip_fields={"adc_count": 1}).latency_ns
    assert timed["latency_ns"] > program.time().latency_ns
    pimdsl_cli("report", tmp_path / "compile", "--set=name=another", "-o", tmp_path / "page.html")
    assert '"another"' in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set adc_count", "expected KEY=VALUE"),
        ("--set adc_cont=1", "did you mean 'adc_count'"),
        ("--set adc_count=1,2", "a whole number, not '1,2'"),
        ("--set pipeline_mode=1", "true or false"),
        ("--set layout=2,2", "such as 4x8"),
        ("--set xbar_latency=nan", "out of range"),
        ("--set cores=1 --set core_cnt=2", "given twice"),
        ("--set cores=1 --cores 2", "the same chip field"),
    ],
)
def test_a_bad_setting(flags, message, pimdsl_cli, tmp_path):
    outcome = pimdsl_cli("compile", SMALL_CONV, *flags.split(), "-o", tmp_path)
    assert outcome.status and message in outcome.err


WIDE = resolve_target(cores=2, fields={"activation_bits": 16})
LEAST = {"crossbar_size": (40, 100), "local_memory": 600, "crossbar_count": 3, "cores": 2}


@pytest.fixture(params=["in memory", "on disk"])
def time_on(request, tmp_path):
    image = image_of("mvmul r0 r0 8 0 0", "", chip=WIDE, matrices=[np.ones((40, 300))])
    program = pimdsl.Program(replace(image, peak_local_bytes=(600, 0)))
    if request.param == "in memory":
        return program.time
    program.save(tmp_path)
    return lambda *target, **options: time_program(tmp_path, *target, **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"crossbar_size": (39, 100)}, "needs crossbar_size 40x100, and that chip has 39x100"),
        ({"crossbar_size": (40, 99)}, "--set crossbar_size=40x100"),
        ({"crossbar_count": 2}, "uses 3 crossbars"),
        ({"cores": 1}, "uses 2 cores"),
        ({"local_memory": 599}, "--set local_memory=600"),
        ({"activation_bits": 8}, "--set activation_bits=16"),
        ({"weight_bits": 4}, "--set weight_bits=8"),
    ],
)
def test_a_chip_that_is_too_small_is_refused(time_on, fields, message):
    assert time_on(chip_fields=LEAST).latency_ns > 0
    with pytest.raises(PimError, match=message):
        time_on(chip_fields=LEAST | fields)
    with pytest.raises(PimError, match=message):
        time_on(WIDE.with_fields(LEAST | fields))


def test_a_wider_chip_runs_the_program_at_its_own_width(time_on):
    with pytest.warns(PimNote, match="set activation_bits to 16, so it is timed at that"):
        assert time_on(chip_fields={"activation_bits": 32}).latency_ns == time_on().latency_ns


def test_a_program_without_its_data_needs_the_crossbars_that_it_names(tmp_path):
    save_program(image_of("mvmul r0 r0 8 0 0", matrices=[np.ones((4, 4))]), tmp_path)
    (tmp_path / "manifest.json").unlink()
    assert time_program(tmp_path, "mesh64").latency_ns > 0
    with pytest.raises(PimError, match="needs crossbar_size 128x128"):
        time_program(tmp_path, resolve_target(crossbar_size=(32, 32)))


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    save_program(image_of("lldi r0 0 0 1"), tmp_path)
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    assert cli.main(["time", str(tmp_path), "--set", "name=Zoë"]) == 0
    assert rb"Zo\xeb" in printed.getvalue()
