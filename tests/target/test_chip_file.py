import json

import pytest

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import Chip
from pimdsl.target.chip_file import chip_document, network_text
from pimdsl.target.resolve import resolve_target
from tests.assembler import shared

CHIP = resolve_target("mesh64", cores=7, fields={"name": "mine"})
TEXT = json.dumps(chip_document(CHIP), indent=1)
NETWORK = "".join(network_text(CHIP))


def read(folder, text=TEXT, network=NETWORK, encoding="utf-8"):
    (folder / "mine.json").write_bytes(text.encode(encoding))
    (folder / "network.json").write_bytes(network.encode(encoding))
    return resolve_target(folder / "mine.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_written_mesh_comes_back_as_its_rule(tmp_path, encoding):
    text = TEXT.replace("\n", "\r\n").replace("128", "128.0")
    assert read(tmp_path, text, encoding=encoding) == CHIP


def test_one_odd_link_makes_a_table(tmp_path):
    with pytest.warns(PimNote, match="flit_latency has no effect, as network.json gives other"):
        chip = read(tmp_path, network=NETWORK.replace('"6":4', '"6":99', 1))
    assert chip.network.latencies_from(0).tolist() == [0, 3, 4, 3, 4, 5, 99]
    assert chip.flit_latency.table and not chip.flit_energy.table


def test_missing_links_cost_nothing_with_a_note(tmp_path):
    with pytest.warns(PimNote, match="latency leaves out 1 links"):
        assert read(tmp_path, network=NETWORK.replace('"1":3,', "", 1)).network.latency(0, 1) == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"adc_count"', '"adc_cuont"', "in chip_config.core_config.matrix_config; did you mean"),
        ('"vector_width"', '"adc_count"', "belongs at core_config.matrix_config.adc_count"),
        ('"vector_width"', '"weight_bits"', "belongs at pimdsl.weight_bits"),
        ('"adc_count": 2', '"adc_count": 0', "adc_count must be at least 1"),
        ('"adc_count": 2', '"adc_count": "2"', "adc_count must be a whole number"),
        ('"adc_count": 2', '"adc_count": true', "adc_count must be a whole number"),
        ('"adc_count": 2', '"adc_count": 2, "adc_count": 4', "'adc_count' twice"),
        ('"xbar_latency": 30', '"xbar_latency": -1', "xbar_latency must be at least 0"),
        ('"core_cnt": 7', '"core_cnt": 1e9', "at most 65536"),
        ('"network.json"', '""', "must name the network file"),
        ('"network.json"', '"gone.json"', "cannot read network file .*gone.json"),
        ('"adc_count": 2', '"adc_count": 2 // two', "line .*delete the comment"),
        ('"network.json"', '"network.json",', "(?i)delete the comma|trailing comma"),
        (TEXT, f"```json\n{TEXT}```", "delete the lines of backquotes"),
        (TEXT, "", "it is empty"),
        (TEXT, TEXT[:200], "not valid JSON.*line"),
        (TEXT, "[" * 10**5, "nested too deeply"),
        (TEXT, NETWORK, "not a pimsim-nn chip file"),
        (TEXT, "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_chip_file(tmp_path, old, new, message):
    with pytest.raises(PimError, match=message):
        read(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"1":3', '"1":-3', "latency from 0 to 1 must be a number"),
        ('"1":3', '"one":3', "node 'one'"),
        ("energy", "power", "two tables"),
    ],
)
def test_bad_network_file(tmp_path, old, new, message):
    with pytest.raises(PimError, match=message):
        read(tmp_path, network=NETWORK.replace(old, new, 1))


def test_presets_have_the_figures_of_their_files():
    pimcomp = resolve_target(shared("chips/pimcomp.json"))
    no_writes = {"xbar_write_latency": 0, "xbar_write_energy": 0}  # pimsim-nn has no such fields
    assert pimcomp.differences_from(resolve_target()) == {"name": "pimcomp", **no_writes}
    example = resolve_target(shared("chips/pimsim-example.json"))
    differences = example.differences_from(resolve_target("mesh64"))
    assert {key.split(".")[0] for key in differences} == {"name", "flit_latency", *no_writes}


def test_defaults_are_those_of_pimsim():
    ours = json.loads(json.dumps(chip_document(Chip())))
    ours["chip_config"]["network_config"] |= {"layout": [0, 0], "net_config_file_path": ""}
    ours["sim_config"]["sim_mode"] = 0
    del ours["pimdsl"]
    assert ours == json.loads(shared("chips/defaults.json").read_text())
