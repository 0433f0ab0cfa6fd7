"""Chip files in TOML."""

from dataclasses import replace

import pytest

from pimdsl.dialects.pim.target import TargetAttr
from pimdsl.errors import PimError, PimNote
from pimdsl.target.load import load_chip
from pimdsl.target.resolve import resolve_target
from pimdsl.target.save import save_program
from pimdsl.target.toml_file import toml_text
from tests.assembler import image_of
from tests.target.test_chip import parse
from tests.target.test_one_chip import random_chip

TEXT = """\
# Areas are in µm².
base = "isaac"
cores = 6
crossbar_size = "256x64"
flit_latency = { base = 3, per_hop = 0.5 }

[parts.adc]
energy_pj = 1e-1
"""
FIELDS = {"name": "mine", "cores": 6, "crossbar_size": (256, 64), "adc.energy_pj": 0.1}
MINE = resolve_target(
    "isaac", fields=FIELDS | {"flit_latency.base": 3, "flit_latency.per_hop": 0.5}
)


def read(folder, contents, name="mine.toml"):
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return resolve_target(folder / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["mine.toml", "mine.txt"])
def test_a_file_gives_only_what_differs(encoding, name, tmp_path):
    assert read(tmp_path, TEXT.replace("\n", "\r\n").encode(encoding), name) == MINE


def test_its_chip_survives_in_ir_and_in_a_program(tmp_path, recwarn):
    assert parse(str(TargetAttr.from_chip(MINE))) == MINE
    save_program(image_of("", chip=MINE), tmp_path)
    assert load_chip(tmp_path) == resolve_target(tmp_path / "chip.json") == MINE
    assert not recwarn


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("seed", range(8))
def test_any_chip_can_be_written(seed, tmp_path):
    chip = replace(random_chip(seed), name="mine", rules=["pimsim", "physical"][seed % 2])
    assert read(tmp_path, toml_text(chip)) == chip


@pytest.mark.parametrize("name", ["isaac", "sram"])
def test_the_command_writes_a_file_to_start_from(name, pimdsl_cli, tmp_path, recwarn):
    text = pimdsl_cli("chip", name, "--toml", "--set", "cores=5").out
    assert read(tmp_path, text) == resolve_target(name, fields={"name": "mine", "cores": 5})
    assert read(tmp_path, text.replace("cores = 5", "cores = 50")).cores == 50
    assert not recwarn


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("adc_cont = 2", "did you mean 'adc_count'"),
        ('bsae = "isaac"', "did you mean 'base'"),
        ('base = "issac"', "did you mean 'isaac'"),
        ("base = 1", "base must name a preset"),
        ("base = isaac", "line 1.*'base = isaac'; text needs straight quotes"),
        ("[parts.adc]\narea = 3", "did you mean 'parts.adc.area_um2'"),
        ("[flit_latncy]\nbase = 3", "did you mean 'flit_latency.base'"),
        ("[flit_latency]\nbase = 3\ncores = 4", r"cores is under \[flit_latency\]; move it"),
        ("cores = 4\ncore_cnt = 4", "set the same field"),
        ('"adc.at_bits" = 4\nadc.at_bits = 5', "twice"),
        ("period = 2", "ambiguous"),
        ('cores = "4"', "must be a whole number"),
        ("xbar_latency = 1,5", "line 1"),
        ("parts.cell.area_um2 = -1", "at least 0"),
        ('rules = "real"', "pimsim or physical"),
        ("# nothing", "it is empty"),
    ],
)
def test_a_bad_file(text, message, tmp_path):
    with pytest.raises(PimError, match=f"chip file .*mine.toml: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("parts.adc.area_um2 = 9", "no effect on time or energy unless rules=physical"),
        ('base = "isaac"\nadc_dynamic_power = 9', "physical rules use the figures in `parts`"),
    ],
)
def test_a_figure_of_the_other_rules_gets_a_note(text, note, tmp_path):
    with pytest.warns(PimNote, match=note):
        read(tmp_path, text)
