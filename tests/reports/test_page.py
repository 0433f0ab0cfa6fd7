"""`pimdsl report`: its figures, and the page in a browser."""

import base64
import json
import re
import shutil
import zlib

import numpy as np
import pytest

import pimdsl
from pimdsl.reports.page import packing
from pimdsl.reports.page.critical_path import critical_path
from pimdsl.simulator.timeline import SPAN, Activity
from pimdsl.tools import cli
from tests.reports.browser import CHROMIUM, chromium
from tests.reports.network import AWKWARD

PICTURE = "document.getElementById('timeline').toDataURL()"


@pytest.fixture(scope="module")
def page(compiled, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "small.html"
    assert cli.main(["report", str(compiled), "-o", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("needs chromium on the PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(running_browser, page):
    """Shows the page, which must neither complain nor ask for anything."""
    running_browser.open(page)
    yield running_browser
    assert running_browser.complaints() == []
    assert len(running_browser.requests()) == 1


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page.read_text())[1])


def amount(text):
    """Of a duration in ns, or of an energy in pJ."""
    number, unit = text.split()
    units = ["ns", "µs", "ms"] if unit.endswith("s") else ["pJ", "nJ", "µJ", "mJ"]
    return float(number) * 1000 ** units.index(unit)


def view(browser):
    return [amount(end) for end in browser.texts("#range")[0].rstrip(".").split(" to ")]


def test_totals_are_those_of_pimdsl_time(page, compiled, pimdsl_cli):
    data, timed = data_of(page), json.loads(pimdsl_cli("time", compiled, "--json").out)
    assert data["totals"] == {k: v for k, v in timed.items() if not k.startswith("by_")}
    for parts in (data["cores"], data["layers"]):
        assert sum(p["energy_pj"] for p in parts) == pytest.approx(timed["dynamic_energy_pj"])
        for key in ("busy_ns", "waiting_ns"):
            assert sum(part[key] for part in parts) == pytest.approx(timed["total"][key])
    crossbars = json.loads((compiled / "config.json").read_text())["array_group_map"].values()
    assert sum(layer["crossbars"] for layer in data["layers"]) == sum(map(sum, crossbars))
    assert sum(x["critical_ns"] for x in data["layers"]) == pytest.approx(timed["latency_ns"])


def test_the_critical_path_covers_the_run_and_avoids_waiting_cores(compiled):
    timing = pimdsl.Program.load(compiled).time()
    cores, starts, ends = zip(*critical_path(timing).legs, strict=True)
    assert (0, *ends) == (*starts, timing.latency_ns) and len(set(cores)) > 1
    waited = 0
    for core, start, end in zip(cores, starts, ends, strict=True):
        spans = timing.timeline().spans[core]
        spans = spans[spans["activity"] == Activity.WAITING]
        waited += (spans["end_ns"].clip(start, end) - spans["start_ns"].clip(start, end)).sum()
    least_waiting = min(usage.waiting_ns for usage in timing.by_core if usage.busy_ns)
    assert waited < least_waiting


def test_a_long_timeline_is_merged_to_fit_and_keeps_its_sums(monkeypatch):
    monkeypatch.setattr(packing, "MOST_BYTES", 20_000)
    random, spans = np.random.default_rng(0), np.zeros(50_000, SPAN)
    lengths = random.exponential(100, len(spans))
    spans["end_ns"], spans["activity"] = lengths.cumsum(), random.integers(0, 3, len(spans))
    spans["start_ns"][1:], spans["layer"] = spans["end_ns"][:-1], np.arange(len(spans)) // 10_000
    packed = packing.packed_timeline([spans, spans[:0]])
    deflated, (count, none) = base64.b64decode(packed["data"]), packed["counts"]
    assert len(deflated) <= 20_000 and packed["grain_ns"] > 0 and none == 0
    raw = zlib.decompress(deflated)
    times, layers = np.frombuffer(raw, "<f4", count), np.frombuffer(raw, "<i4", count, 4 * count)
    computing = np.frombuffer(raw, "u1", count, 8 * count) / 255
    assert times.sum() == pytest.approx(lengths.sum())
    assert times @ computing == pytest.approx(lengths[spans["activity"] == 0].sum(), rel=1e-3)
    assert layers.tolist() == sorted(layers) and set(layers) == set(range(5))


def test_a_name_like_markup_stays_text_in_the_file_and_the_trace(
    page, compiled, pimdsl_cli, tmp_path
):
    assert "<script>alert" not in page.read_text()
    assert data_of(page)["layers"][0]["name"] == AWKWARD
    pimdsl_cli("time", compiled, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert f"{AWKWARD} (computing)" in {event["name"] for event in events}


def test_bad_input_keeps_the_output(compiled, pimdsl_cli, tmp_path):
    (output := tmp_path / "old.html").write_text("old")
    assert pimdsl_cli("report", tmp_path / "none", "-o", output).status == 1
    assert "no .html file" in pimdsl_cli("report", compiled, "-o", compiled / "chip.json").err
    assert output.read_text() == "old"


def test_the_page_shows_the_totals_and_the_names(browser, compiled):
    timing = pimdsl.Program.load(compiled).time()
    shown = list(map(amount, browser.texts("#latency, #period, #energy")))
    assert shown == pytest.approx([timing.latency_ns, timing.period_ns, timing.energy_pj], rel=1e-3)
    assert browser.texts("#layers tbody td:first-child")[0] == f"{AWKWARD} + relu"
    assert browser.evaluate("document.scripts.length") == 2
    assert "% of the latency" in browser.texts("#headline")[0]
    assert len(browser.texts("#grid button")) == 6


def test_the_timeline_zooms_moves_and_explains(browser):
    whole, picture = view(browser), browser.evaluate(PICTURE)
    browser.click("#zoom-in")
    assert view(browser) == pytest.approx([whole[1] / 4, whole[1] * 3 / 4], rel=2e-3)
    assert browser.evaluate(PICTURE) != picture
    for zoom in (lambda: browser.drag("#timeline", 0.4, 0.6), lambda: browser.pinch("#timeline")):
        before = view(browser)
        zoom()
        assert before[0] < view(browser)[0] < view(browser)[1] < before[1]
    before = view(browser)
    browser.mouse("mouseWheel", "#timeline", deltaX=200, deltaY=0)
    assert view(browser)[0] > before[0]
    browser.click("#zoom-all")
    assert (view(browser), browser.evaluate(PICTURE)) == (whole, picture)
    browser.mouse("mouseMoved", "#timeline", 0.1, 0.9)
    assert re.match(
        r"(?s)Core \d at .*% (computing|transferring|waiting)", browser.texts("#tip")[0]
    )


def test_the_table_sorts_and_finds_a_layer(browser):
    column = browser.texts("#layers th").index("Busy") + 1
    for descends in (True, False):
        browser.click(f"#layers th:nth-child({column}) button")
        busy = list(map(amount, browser.texts(f"#layers tbody td:nth-child({column})")))
        assert busy == sorted(busy, reverse=descends) and len(set(busy)) > 1
    picture, row = browser.evaluate(PICTURE), "#layers tbody tr:first-child"
    cores = browser.texts(f"{row} td")[browser.texts("#layers th").index("Cores")]
    browser.click(row)
    assert len(browser.texts("#grid button:enabled:not(.dimmed)")) == int(cores)
    assert browser.evaluate(PICTURE) != picture
    browser.click("#grid button:nth-child(2)")
    assert browser.texts("#core h2") == ["Core 1"]


def test_the_theme_follows_the_system_and_the_button(browser, page):
    def brightness():
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    light, picture = brightness(), browser.evaluate(PICTURE)
    browser.open(page, "dark")
    assert brightness() < 50 < 200 < light and browser.evaluate(PICTURE) != picture
    browser.click("#theme")
    assert (brightness(), browser.evaluate(PICTURE)) == (light, picture)


def test_a_program_of_another_compiler_has_a_page(browser, compiled, pimdsl_cli, tmp_path):
    bare = shutil.copytree(compiled, tmp_path / "bare", ignore=lambda *_: ["manifest.json"])
    assert pimdsl_cli("report", bare, "--target", "mesh64", "-o", tmp_path / "x.html").status == 0
    browser.open(tmp_path / "x.html")
    assert browser.texts("#layers tbody td:first-child") == ["(no layer)"]
    assert len(browser.texts("#grid button")) == 64
