import json
import tarfile

import numpy as np
import pytest

from pimdsl.errors import PimError, PimNote
from pimdsl.program import Program
from pimdsl.simulator.timeline import GLOBAL_MEMORY, Activity, write_chrome_trace
from pimdsl.simulator.timing import time_program
from pimdsl.target.costs import Costs
from pimdsl.target.resolve import resolve_target
from tests.assembler import image_of, random_image, shared

COSTS = Costs(resolve_target())
START = 3  # two cycles to fill the pipeline, and setbw
SEND, RECEIVE, LOAD = "send r0 1 0 640", "recv r0 0 0 640", "ld r0 r0 0 0 64"
SLOW = "lldi r0 0 0 6400"


def timed(*texts, **options):
    return Program(image_of(*texts, matrices=[np.ones((8, 300))], **options)).time()


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("mvmul r0 r0 8 0 0", COSTS.mvmul(3)),
        ("sldi r0 0; vvadd r0 r0 r0 0 0 100", 1 + COSTS.vector(100, 2)),
        ("vexp r0 r0 0 0 100", COSTS.vector(100, 1)),
        ("vsoftmax r0 r0 0 0 100", 2 + 4 * (COSTS.vector(100, 1) - 2)),
        ("setbw 8 16; vtanh r0 r0 0 0 64", 1 + COSTS.vector(64, 1) + 30),
        ("lmv r0 r0 0 0 100; lldi r0 0 0 100", COSTS.copy(100) + COSTS.fill(100)),
        ("ld r0 r0 0 0 100", COSTS.load(100)),
        ("st r0 r0 0 0 100", COSTS.store(100) + 1),
    ],
)
def test_one_core_follows_the_cost_rules(text, time):
    timing = timed(text)
    assert timing.latency_ns == START + time
    assert timing.period_ns == 1 + time
    assert timing.total.waiting_ns == 0


def test_a_transfer():
    timing = timed(SEND, RECEIVE)
    assert timing.by_core[0].busy_ns == START + COSTS.send(640, 10)
    assert timing.latency_ns == START + COSTS.receive(640, 10)
    assert timing.energy_pj == (2 + 20) * 100 + 3 * timing.latency_ns


def test_a_sender_waits_for_its_receiver():
    assert timed(SEND, f"{SLOW}; {RECEIVE}").by_core[0].waiting_ns == COSTS.fill(6400) - 10


def test_a_busy_port_holds_up_the_next_transfer():
    assert timed(f"{SEND}; {LOAD}", RECEIVE).by_core[0].waiting_ns == 20 * 10 - 2


def test_global_memory_serves_one_request_at_a_time():
    waits = [usage.waiting_ns for usage in timed(f"sldi r0 0; {LOAD}", LOAD, LOAD).by_core]
    assert waits == [2 * 80 - 1, 80, 0]


def test_a_wait_ends_with_the_last_sync_that_it_needs():
    timing = timed("wait 0 2", f"{SLOW}; sync 0 0", "sync 0 0")
    assert timing.by_core[0].waiting_ns == COSTS.fill(6400) + 10


def test_looping_overlaps_the_stages_of_a_pipeline():
    timing = timed(f"{SLOW}; {SEND}", f"{RECEIVE}; {SLOW}")
    assert timing.latency_ns == START + 2 * COSTS.fill(6400) + COSTS.receive(640, 10)
    assert timing.period_ns == 1 + COSTS.receive(640, 10) - 10 + COSTS.fill(6400)


def test_global_memory_can_set_the_period():
    assert timed(*[LOAD] * 8).period_ns == 8 * COSTS.global_read(64)


def test_a_tiny_core_does_not_hold_up_the_period():
    assert timed("lldi r0 0 0 2000000000", "lldi r0 0 0 1").period_ns == 1 + COSTS.fill(2 * 10**9)


def test_breakdowns_and_timeline_add_up(tmp_path):
    timing = Program(random_image(1, resolve_target("rram144", cores=6))).time()
    for usages in (timing.by_core, timing.by_layer.values()):
        assert sum(usage.busy_ns for usage in usages) == pytest.approx(timing.total.busy_ns)
        energy = sum(sum(usage.energy_pj.values()) for usage in usages)
        assert energy == pytest.approx(timing.dynamic_energy_pj)
    assert list(json.loads(json.dumps(timing.as_dict()))["by_layer"]) == ["", "first", "second"]
    timeline = timing.timeline()
    assert max(spans["end_ns"][-1] for spans in timeline.spans) == timing.latency_ns
    for spans, usage in zip(timeline.spans, timing.by_core, strict=True):
        lengths = spans["end_ns"] - spans["start_ns"]
        assert lengths.min() > 0 and lengths.sum() == usage.busy_ns + usage.waiting_ns
        assert lengths[spans["activity"] == Activity.WAITING].sum() == usage.waiting_ns
    write_chrome_trace(timeline, tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == 6 + sum(map(len, timeline.spans))


def test_traffic():
    traffic = timed(f"{LOAD}; {SEND}; {SEND}", f"{RECEIVE}; {RECEIVE}", "").timeline().traffic
    assert traffic.tolist() == [(0, 1, 2, 1280), (GLOBAL_MEMORY, 0, 1, 64)]


def test_a_known_difference_from_pimsim_gets_a_note():
    with pytest.warns(PimNote, match="scalar_dynamic_power"):
        timed(LOAD, chip=resolve_target(fields={"scalar_dynamic_power": 4}))


def test_another_target_must_fit(tmp_path):
    program = Program(image_of(SEND, RECEIVE, matrices=[np.ones((8, 300))]))
    program.save(tmp_path)
    assert time_program(tmp_path).latency_ns == program.time().latency_ns
    assert time_program(tmp_path, "mesh64").latency_ns == START + 2 + 2 * 3 + 10 + 80 * 3 + 10
    with pytest.raises(PimError, match="uses 2 cores"):
        program.time(resolve_target(cores=1))
    with pytest.raises(PimError, match="uses 3 crossbars"):
        program.time(resolve_target(crossbar_count=2))


def test_agrees_with_pimsim(tmp_path):
    with tarfile.open(shared("timing/programs.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for expected in json.loads(shared("timing/expected.json").read_text()):
        timing = time_program(tmp_path / expected["program"], shared(expected["chip"]))
        assert timing.latency_ns == pytest.approx(expected["latency_ns"], rel=0.01)
        assert timing.energy_pj == pytest.approx(expected["energy_pj"], rel=0.01)
        if "rounds_in_30_ms" in expected:
            rounds = 1 + (30e6 - timing.latency_ns) // timing.period_ns
            assert rounds == expected["rounds_in_30_ms"]
    with pytest.raises(PimError, match="--target"):
        time_program(tmp_path / "lenet-rows")
