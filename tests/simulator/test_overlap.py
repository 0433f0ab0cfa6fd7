"""The general engine: overlap within a core, and contention for links."""

import json
import tarfile
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from pimdsl.errors import PimError, PimNote
from pimdsl.program import Program
from pimdsl.reports.page.critical_path import critical_path
from pimdsl.simulator.engines import GeneralEngine, InOrderEngine
from pimdsl.simulator.timeline import Activity
from pimdsl.simulator.timing import Timing, time_program
from pimdsl.simulator.work import PS_PER_NS, Unit
from pimdsl.target.costs import Costs
from pimdsl.target.listing import Listing
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, random_image, shared

REGISTERS = "sldi r0 0; sldi r1 0; sldi r2 1000; sldi r3 2000; sldi r4 3000; sldi r5 2"
PRODUCT = "mvmul r2 r3 8 0 0"
"""It reads the bytes from 2000 to 2008, and writes those from 1000 to 1300."""

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.errors.PimNote")


def chip_with(name="rram144", **fields):
    return resolve_target(name, fields=fields)


def timed(*texts, chip=None):
    texts = [text and f"{REGISTERS}; {text}" for text in texts]
    chip = chip or chip_with(rob_size=8)
    return Program(image_of(*texts, chip=chip, matrices=[np.ones((8, 300))] * 3)).time()


def overlaps(first, second):
    [trace] = timed(f"{first}; {second}").traces
    return trace.starts[1] < trace.ends[0] - 2 * PS_PER_NS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fields",
    [{}, {"name": "mesh64"}, {"core_config.period": 0.7, "flit_latency.base": 0.3}],
    ids=["rram144", "mesh64", "odd clock"],
)
def test_both_engines_agree_without_overlap(seed, fields):
    chip = chip_with(**fields)
    listing = Listing.from_image(random_image(seed, chip))
    fast, general = InOrderEngine(listing, chip), GeneralEngine(listing, chip)
    for expected, found in zip(fast.run_once(), general.run_once(), strict=True):
        for name in ("starts", "ends", "waits", "causes"):
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    np.testing.assert_array_equal(*(list(islice(each.rounds(), 4)) for each in (fast, general)))


@pytest.mark.parametrize("text", ["sldi r0 0", "lldi r0 0 0 64; sldi r0 0; sldi r0 1"])
def test_both_engines_agree_on_scalars_at_the_end(text):
    listing, chip = Listing.from_image(image_of(text, "")), chip_with()
    fast, general = InOrderEngine(listing, chip), GeneralEngine(listing, chip)
    assert general.run_once()[0].end == fast.run_once()[0].end
    np.testing.assert_array_equal(list(general.rounds()), list(fast.rounds()))


@pytest.mark.parametrize(
    ("clashing", "free"),
    [
        pytest.param("lldi r2 0 0 4", "lldi r4 0 0 4", id="write after write"),
        pytest.param("lldi r3 0 7 1", "lldi r3 0 8 1", id="write after read"),
        pytest.param("vmv r4 r2 r5 4", "vmv r4 r3 r5 4", id="vmv reads"),
        pytest.param("vmv r3 r4 r5 4", "vmv r0 r4 r5 4", id="vmv writes"),
        pytest.param("vmv r4 r0 r5 501", "vmv r4 r0 r5 500", id="the stride of vmv"),
        pytest.param("ld r3 r0 0 0 4", "ld r4 r0 2 1000 4", id="the local side of ld"),
        pytest.param("st r0 r2 0 0 4", "st r0 r4 1 1000 4", id="the local side of st"),
        pytest.param("vrelu r4 r0 2 1000 4", "vrelu r4 r2 2 300 4", id="an offset on rs1"),
        pytest.param("vvadd r4 r4 r0 4 1000 4", "vvadd r4 r4 r2 4 300 4", id="an offset on rs2"),
        pytest.param("lmv r4 r2 2 299 1", "lmv r4 r2 2 300 1", id="all that mvmul writes"),
        pytest.param("vrelu r4 r0 0 0 1001", "vrelu r4 r0 0 0 1000", id="adjacent buffers"),
        pytest.param(
            "setbw 16 16; vrelu r4 r0 0 0 501", "setbw 16 16; vrelu r4 r0 0 0 500", id="wide"
        ),
        pytest.param("mvmul r4 r3 8 0 0", "mvmul r4 r3 8 0 1", id="one array group"),
    ],
)
def test_only_a_hazard_holds_an_instruction_up(clashing, free):
    assert not overlaps(PRODUCT, clashing)
    assert not overlaps(clashing, f"setbw 8 8; {PRODUCT}")
    assert overlaps(PRODUCT, free)


def test_a_unit_runs_one_instruction_at_a_time():
    assert not overlaps("vrelu r2 r2 0 0 500", "vrelu r3 r3 0 0 500")
    assert not overlaps("lldi r2 0 0 500", "ld r3 r0 0 0 500")
    assert overlaps("vrelu r2 r2 0 0 500", "ld r3 r0 0 0 500")


@pytest.mark.parametrize("entries", [2, 3, 5, 10**6])
def test_instructions_retire_in_order(entries):
    """The product keeps the entries of the short instructions behind it."""
    timing = timed("; ".join([PRODUCT, *["lldi r4 0 0 1"] * 6]), chip=chip_with(rob_size=entries))
    [trace] = timing.traces
    assert (trace.starts < trace.ends[0]).sum() == min(entries, 7)


def test_local_memory_serves_one_request_at_a_time():
    costs = Costs(chip_with())
    two = timed(f"{PRODUCT}; mvmul r4 r3 8 0 1").latency_ns
    assert two == timed(PRODUCT).latency_ns + costs.mvmul_stages(3).read


def test_a_hazard_reaches_into_the_next_round():
    products = f"{PRODUCT}; mvmul r4 r3 8 0 1"
    once = timed(PRODUCT).period_ns
    assert timed(f"{products}; mvmul r0 r3 8 0 2").period_ns < 1.1 * once
    assert timed(f"{products}; mvmul r3 r0 8 0 2").period_ns > 1.9 * once


def test_a_core_that_works_meanwhile_is_not_waiting():
    timing = timed(f"recv r4 1 0 64; {PRODUCT}", "lldi r0 0 0 640; send r0 0 0 64")
    assert timing.traces[0].waits[0] > 0
    assert timing.by_core[0].waiting_ns < 20
    assert timing.by_core[0].time_ns["matrix"] >= Costs(timing.chip).mvmul(3)


def test_the_critical_path_leaves_out_what_is_hidden():
    timing = timed(f"{PRODUCT}; lldi r4 0 0 64; vrelu r2 r2 0 0 300")
    by_unit = critical_path(timing).time_ns.sum(axis=0)
    assert by_unit[Unit.LOCAL_COPY] == 0 and by_unit[Unit.MATRIX] > by_unit[Unit.VECTOR] > 0


@pytest.mark.parametrize("rules", ["pimsim", "physical"])
@pytest.mark.parametrize("seed", range(3))
def test_the_figures_of_overlapping_instructions_add_up(seed, rules):
    image = random_image(seed, chip_with("mesh64", rules=rules, rob_size=4))
    timing = Program(image).time()
    in_order = Timing(timing.listing, image.chip.with_fields({"rob_size": 1}))
    assert timing.latency_ns < in_order.latency_ns
    assert timing.dynamic_energy_pj == in_order.dynamic_energy_pj
    spans = timing.timeline().spans
    for own, usage, trace in zip(spans, timing.by_core, timing.traces, strict=True):
        lengths = own["end_ns"] - own["start_ns"]
        assert lengths.min() > 0 and own["end_ns"][-1] == trace.end / PS_PER_NS
        assert usage.busy_ns + usage.waiting_ns == pytest.approx(lengths.sum())
        assert usage.waiting_ns == pytest.approx(lengths[own["activity"] == Activity.WAITING].sum())
        assert min(usage.time_ns.values()) >= 0
    path = critical_path(timing)
    assert path.time_ns.min() >= 0 and path.time_ns.sum() == pytest.approx(timing.latency_ns)
    assert [leg[1] for leg in path.legs] == [0, *(leg[2] for leg in path.legs[:-1])]


def test_a_deadlock_names_the_transfer():
    with pytest.raises(PimError, match=r"core 0 waits at instruction 7 \(recv"):
        timed(f"recv r4 1 0 64; {PRODUCT}", "lldi r0 0 0 1")


def test_addresses_that_are_not_known_forbid_overlap():
    text = f"sld r4 r0 0; {PRODUCT}; lldi r4 0 0 640"
    with pytest.warns(PimNote, match="core 0 is timed without overlap"):
        assert timed(text).latency_ns == timed(text, chip=chip_with()).latency_ns


def test_a_program_without_its_matrices_fills_its_crossbars():
    def latency(offset):
        image = image_of(
            f"sldi r2 1000; {PRODUCT}; lldi r2 0 {offset} 1", matrices=[np.ones((8, 9))]
        )
        [core] = Listing.from_image(image).cores
        return Timing(Listing((replace(core, shapes=None, layers=None),)), chip_with(rob_size=2))

    assert latency(127).latency_ns > latency(128).latency_ns


def exchange(*pairs, rules="physical"):
    """On a mesh of 3x3, each pair sends 8,000 bytes at the same time."""
    texts = [""] * 9
    for source, destination in pairs:
        texts[source], texts[destination] = (
            f"send r0 {destination} 0 8000",
            f"recv r0 {source} 0 8000",
        )
    return timed(*texts, chip=chip_with("mesh64", rules=rules, cores=9, layout=(3, 3)))


def test_messages_on_one_link_take_turns():
    """0 to 5 goes by way of 1 and 2, and 1 to 8 by way of 2 and 5."""
    alone, both = exchange((0, 5)), exchange((0, 5), (1, 8))
    turn = alone.link_loads["busy_ns"][0]
    assert turn >= 1000 and both.latency_ns == pytest.approx(alone.latency_ns + turn, abs=1)
    assert both.total.waiting_ns >= turn
    loads = both.link_loads[["source", "destination", "messages", "bytes"]].tolist()
    assert loads == [(1, 2, 2, 16000), (2, 5, 2, 16000), (0, 1, 1, 8000), (5, 8, 1, 8000)]


@pytest.mark.parametrize(
    ("other", "rules"),
    [((2, 3), "physical"), ((3, 8), "physical"), ((1, 8), "pimsim")],
    ids=["the other way", "x before y", "pimsim's rules"],
)
def test_other_messages_pass_each_other(other, rules):
    apart = max(exchange(pair, rules=rules).latency_ns for pair in ((0, 5), other))
    assert exchange((0, 5), other, rules=rules).latency_ns == apart


def test_overlap_agrees_with_pimsim(tmp_path):
    with tarfile.open(shared("timing/overlap.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for expected in json.loads(shared("timing/overlap.json").read_text()):
        fields = {"rob_size": expected["rob_size"]}
        timing = time_program(tmp_path / "overlap", shared(expected["chip"]), chip_fields=fields)
        assert timing.latency_ns == pytest.approx(expected["latency_ns"], rel=0.05)
        assert timing.energy_pj == pytest.approx(expected["energy_pj"], rel=0.05)
