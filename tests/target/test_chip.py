from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from pimdsl.dialects.pim.target import TargetAttr
from pimdsl.errors import PimError, PimNote
from pimdsl.target import presets
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.target.network import LinkCost
from pimdsl.target.resolve import resolve_target

TABLE = np.array([[0, 4, 9, 20], [5, 0, 2, 30], [7, 3, 0, 40]], float)
IRREGULAR = Chip(name="odd", flit_energy=LinkCost(1)).with_fields(
    {"cores": 3, "flit_latency.table": LinkCost.from_matrix(TABLE, 2).table}
)


def parse(text):
    context = Context()
    context.load_attr_or_type(TargetAttr)
    return Parser(context, text).parse_attribute().chip


def test_flags_keep_the_converters_and_the_layout_valid():
    chip = resolve_target(cores=5, crossbar_size=(32, 8), crossbar_count=3, local_memory=4096)
    assert (chip.cores, chip.crossbars_per_core, chip.local_memory_bytes) == (5, 3, 4096)
    assert (chip.matrix_config.dac_count, chip.matrix_config.adc_count) == (32, 8)
    assert chip.network_config.layout == (2, 3)


def test_a_field_is_set_by_any_unique_end_of_its_key():
    chip = resolve_target(fields={"adc_count": 4.0, "global_memory_config.period": 2})
    assert (chip.matrix_config.adc_count, chip.global_memory_config.period) == (4, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "rram14"}, "did you mean 'rram144'"),
        ({"target": "absent.json"}, "cannot read chip file absent.json"),
        ({"cores": 0}, "at least 1"),
        ({"cores": 10**6}, "at most 65536"),
        ({"local_memory": 2**40}, "at most 2147483647"),
        ({"fields": {"adc_cont": 1}}, "did you mean 'adc_count'"),
        ({"fields": {"period": 1}}, "ambiguous.*matrix_config.period"),
        ({"fields": {"adc_count": 129}}, "at most the crossbar's columns"),
        ({"fields": {"adc_count": 1.5}}, "whole number"),
        ({"fields": {"xbar_latency": float("nan")}}, "out of range"),
        ({"fields": {"layout": (2, 2)}}, "no room for 144"),
        ({"cores": 4, "fields": {"core_cnt": 5}}, "same chip field"),
        ({"target": IRREGULAR, "fields": {"flit_latency.base": 1}}, "is a table"),
    ],
)
def test_bad_targets(arguments, message):
    with pytest.raises(PimError, match=message):
        resolve_target(**arguments)


@pytest.mark.parametrize("cores", [2, 7, 64])
def test_mesh_rule(cores):
    network = resolve_target("mesh64", cores=cores).network
    table = np.array([network.latencies_from(core) for core in range(cores)])
    assert network.latency(0, 1) == 3 and network.latency(1, 1) == 0
    assert table.max() == {2: 3, 7: 6, 64: 16}[cores]
    assert network.mean_latency == pytest.approx(table.sum() / cores / (cores - 1))


def test_growing_a_table_gives_new_links_its_mean():
    with pytest.warns(PimNote, match="covers 3 cores"):
        network = IRREGULAR.with_cores(4).network
    assert network.latencies_from(1).tolist() == [5, 0, 2, 5]
    assert network.global_latencies.tolist() == [20, 30, 40, 30]


def test_another_package_can_add_a_preset(monkeypatch):
    entries = EntryPoints(
        EntryPoint(name, f"pimdsl.target.presets:{value}", presets.ENTRY_POINT_GROUP)
        for name, value in (("theirs", "MESH64"), ("broken", "preset"))
    )
    monkeypatch.setattr("pimdsl.plugins.entry_points", lambda group: entries)
    assert resolve_target("theirs").differences_from(presets.MESH64) == {"name": "theirs"}
    assert list(presets.PRESETS) == ["rram144", "mesh64", "isaac", "sram", "broken", "theirs"]
    with pytest.raises(PimError, match="must name a Chip"):
        resolve_target("broken")


def test_costs_of_rram144():
    costs = Costs(resolve_target())
    assert costs.mvmul(1) == 3 + 16 * 20 + (9 + 8 * 162) + 30
    assert costs.vector(65, 2) == 2 + 2 * 40 + 3 * 4 + 60
    assert (costs.copy(64), costs.fill(65)) == (52, 62)
    assert (costs.load(64), costs.store(64)) == (2 + 100 + 80 + 30, 2 + 20 + 200 + 100)
    assert (costs.send(64, 10), costs.receive(64, 10)) == (42, 92)
    assert costs.crossbar_energy == pytest.approx(8 * (22.24 * 7 + 8 * 1.135 * 20 * 16))
    assert costs.flits(np.array([0, 32, 33])).tolist() == [0, 1, 2]
    assert Costs(resolve_target(fields={"activation_bits": 16})).flits(33) == 3


def test_attribute_is_short():
    assert str(TargetAttr.from_chip(resolve_target())) == '#pim.target<"rram144">'
    chip = resolve_target(cores=4, crossbar_size=(32, 8))
    text = '#pim.target<"rram144", cores = 4, crossbar_size = [32, 8]>'
    assert str(TargetAttr.from_chip(chip)) == text


@pytest.mark.parametrize(
    "chip",
    [
        Chip(),
        IRREGULAR,
        IRREGULAR.with_cores(2),
        IRREGULAR.with_fields({"name": "mesh64"}),
        resolve_target(cores=6, fields={"layout": (12, 12), "name": 'é">\n'}),
        resolve_target(crossbar_size=(8, 8)).with_fields({"crossbar_size": (64, 64)}),
        resolve_target(
            fields={"pipeline_mode": False, "xbar_latency": 1e-7, "sim_time": 0.1 + 0.2}
        ),
    ],
)
def test_attribute_round_trips(chip):
    assert parse(str(TargetAttr.from_chip(chip))) == chip


@pytest.mark.parametrize(
    "contents",
    [
        "",
        '"nothing"',
        '"rram144", corez = 4',
        '"rram144", cores = -1',
        '"rram144", cores = "4"',
        '"rram144", cores = 4, core_cnt = 5',
        '"rram144", crossbar_size = [1, 2, 3]',
        'flit_latency.table = "AAAA"',
        f'cores = 5, flit_latency.table = "{IRREGULAR.flit_latency.table}"',
    ],
)
def test_bad_attribute_is_a_parse_error(contents):
    with pytest.raises(ParseError):
        parse(f"#pim.target<{contents}>")
