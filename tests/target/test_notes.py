"""Every chip field changes a figure, or else its user is told that it does not."""

import json
import warnings
from dataclasses import replace

import pytest

from pimdsl.errors import PimError, PimNote
from pimdsl.program import Program
from pimdsl.target.chip import FIELD_TYPES, short_key
from pimdsl.target.config import WRITE_COSTS
from pimdsl.target.fields import flatten
from pimdsl.target.network import LinkCost
from pimdsl.target.resolve import resolve_target
from tests.assembler import random_image
from tests.target.test_chip import parse

CHIPS = {name: resolve_target(name, cores=4) for name in ("rram144", "mesh64", "isaac")}
PROGRAMS = {
    name: Program(replace(random_image(1, chip, cores=3, steps=60), peak_local_bytes=(2048,) * 3))
    for name, chip in CHIPS.items()
}
SWITCHES = {"global_memory_switch_id": -3, "core_config.global_memory_switch_id": -3}


def notes_of(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PimNote)
        result = action()
    return result, " | ".join(str(each.message) for each in caught)


def figures(program, changes):
    try:
        timing = program.time(chip_fields=changes)
    except PimError as error:
        assert "does not fit" in str(error) or "choose a larger target" in str(error)
        return "refused"
    area = timing.efficiency.area_mm2
    return timing.chip.name, timing.latency_ns, timing.energy_pj, timing.busy_share, area


def another_value(chip, key):
    value, name = flatten(chip)[key], short_key(key)
    if key.endswith(".table"):
        links = key.removesuffix("table")
        costs = chip.network.time_links.row(0)[None].repeat(chip.cores, axis=0) + 1
        costs[0, 1] = 99
        zeros = {links + part: 0 for part in ("base", "per_hop", "global_memory")}
        return zeros | {key: LinkCost.from_matrix(costs, 2).table}
    if key == "rules":
        return {key: "pimsim" if chip.is_physical else "physical"}
    if key in SWITCHES:
        return SWITCHES
    special = {"layout": (1, 4), "crossbar_size": (256, 256), "crossbar_count": 2, "dac_count": 64}
    special |= {"local_memory": 1024, "rob_size": 2}
    if name in special:
        return {key: special[name]}
    return {key: not value if isinstance(value, bool) else value * 2 or 1}


@pytest.mark.parametrize("preset", CHIPS)
def test_each_field_changes_a_figure_or_gets_a_note(preset):
    program = PROGRAMS[preset]
    usual, quiet = notes_of(lambda: figures(program, {}))
    assert not quiet
    faults = []
    for key in FIELD_TYPES:
        if key.startswith("analog."):  # which are about values, and not about costs
            continue
        if short_key(key) in WRITE_COSTS:  # these programs write no crossbar; see tests/rewriting
            continue
        changes = another_value(CHIPS[preset], key)
        changed, notes = notes_of(lambda changes=changes: figures(program, changes))
        if changed == usual and short_key(key) not in notes:
            faults.append(f"{key} silently has no effect")
        if changed != usual and "no effect" in notes:
            faults.append(f"{key} has an effect after all")
    assert not faults


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"adc_count": 65}, "adc_count 65 does not divide the 128 columns.*down to 1"),
        ({"crossbar_size": (200, 128)}, "dac_count 128 does not divide the 200 rows"),
        ({"dac_resolution": 3}, "the 8 activation bits.*passes are rounded down to 2"),
        ({"weight_bits": 6}, "256 bits in a crossbar's row.*down to 42"),
        ({"flit_latency.base": 0.5}, "rounded down to whole ns"),
        ({"core_config.period": 2}, "vector_latency_cycle counts as ns"),
        ({"adc_dynamic_power": 2, "adc_latency_cycle": 0}, "while adc_latency_cycle is 0"),
    ],
)
def test_odd_rules_get_a_note(fields, note):
    with pytest.warns(PimNote, match=note):
        chip = resolve_target(fields=fields)
    assert notes_of(lambda: resolve_target(chip, cores=3))[1] == ""


def test_ir_gets_notes_on_the_fields_that_it_spells():
    assert notes_of(lambda: parse('#pim.target<"rram144", cores = 4>'))[1] == ""
    with pytest.warns(PimNote, match="adc_resolution has no effect"):
        parse('#pim.target<"rram144", adc_resolution = 4>')


def test_a_programs_chip_file_is_quiet_until_it_is_edited(tmp_path):
    with pytest.warns(PimNote):
        chip = resolve_target(cores=4, fields={"adc_count": 65})
    Program(random_image(0, chip, cores=2, steps=1)).save(tmp_path)
    path = tmp_path / "chip.json"
    readers = (lambda: resolve_target(path), lambda: Program.load(tmp_path).image.chip)
    assert [notes_of(read) for read in readers] == [(chip, "")] * 2
    document = json.loads(path.read_text())
    document["chip_config"]["core_config"]["transfer_dynamic_power"] = 3
    path.write_text(json.dumps(document))
    for read in readers:
        assert "chip.json: transfer_dynamic_power has no effect" in notes_of(read)[1]
