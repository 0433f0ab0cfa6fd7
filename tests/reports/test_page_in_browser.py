"""The page of `pimdsl report`, used in Chromium with the mouse and the keyboard."""

import json
import re
from collections import Counter

import pytest

import pimdsl
from pimdsl.reports.page import packing
from pimdsl.simulator.timing import time_program
from pimdsl.target.isa import Opcode
from tests.reports.browser import ALT, CHROMIUM, CTRL, chromium
from tests.reports.network import AWKWARD, long_name, write_page

PICTURE = "document.getElementById('timeline').toDataURL()"

# What reaches past its section, is cut off or scrolls sideways. Some text ends in "…" by
# design, and the numbers under the memory bars are wider than their bars.
OVERFLOWING = """[...document.querySelectorAll('html, header *, main *')].filter(e => {
  if (!e.checkVisibility() || e.closest('.ids')) return false;
  const box = e.getBoundingClientRect();
  const frame = e.parentElement?.closest('section') ?? document.documentElement;
  const room = frame.getBoundingClientRect();
  const isCut = e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).textOverflow != 'ellipsis';
  return box.width && (isCut || box.left < room.left || box.right > room.right);
}).map(e => e.outerHTML.slice(0, 120))"""

# Whether the middle of `e` is in the window, and nothing covers it.
IS_SEEN = """(({x, y, width, height}) =>
  e.contains(document.elementFromPoint(x + width / 2, y + height / 2))
)(e.getBoundingClientRect())"""


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("needs chromium on the PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(running_browser):
    """The last page that it shows must neither complain nor ask for anything but its own file."""
    yield running_browser
    assert running_browser.complaints() == []
    assert [url[:7] for url in running_browser.requests()] == ["file://"]


def amount(text):
    """Of a duration in ns, or of an energy in pJ."""
    number, unit = text.split()
    units = ["ns", "µs", "ms"] if unit.endswith("s") else ["pJ", "nJ", "µJ", "mJ"]
    return float(number) * 1000 ** units.index(unit)


def view(browser):
    return [amount(end) for end in browser.texts("#range")[0].split(" to ")]


def rows_in_view(browser):
    return int(browser.texts("#rows")[0].split()[0])


def tip(browser):
    return "".join(browser.texts("#tip:not([hidden])"))


def focus(browser, selector):
    browser.press("Escape")  # after a key, the browser takes focus to come from the keyboard
    browser.evaluate(f"document.querySelector({selector!r}).focus()")


def chosen_core(browser):
    """On which all panels must agree."""
    texts = browser.texts("#core h2, #memory-core h2, #timeline-core")
    texts += browser.each(":is(#grid, #memory) .chosen", "e.ariaLabel")
    (core,) = {int(re.match(r"Core (\d+)", text)[1]) for text in texts}
    return core


def choose_option(browser, selector):
    focus(browser, selector)
    browser.press("ArrowDown")


def test_the_page_shows_the_totals_and_the_names(browser, page, compiled):
    browser.open(page)
    timing = pimdsl.Program.load(compiled).time()
    shown = list(map(amount, browser.texts("#latency, #period, #energy")))
    assert shown == pytest.approx([timing.latency_ns, timing.period_ns, timing.energy_pj], rel=1e-3)
    assert browser.texts("#layers tbody td:first-child")[0] == f"{AWKWARD} + relu"
    assert browser.evaluate("document.scripts.length") == 2
    assert "% of the latency" in browser.texts("#headline")[0]
    assert len(browser.texts("#grid button")) == 6


def test_long_names_are_short_and_differ_until_their_row_opens(browser, large_page):
    browser.open(large_page)
    labels = browser.texts("#layers .name")
    assert len(set(labels)) == len(labels) > 3 and max(map(len, labels)) < 60
    assert max(map(len, browser.texts("#findings dd"))) < 400
    browser.click("#layers tbody tr:first-child")
    assert browser.texts(".details h3") == [long_name("first")]


def test_one_core_is_singular(browser, network, pimdsl_cli, tmp_path):
    assert pimdsl_cli("compile", network, "--cores", 1, "-o", tmp_path / "one").status == 0
    browser.open(write_page(tmp_path / "one", tmp_path / "one.html"))
    browser.click("#layers tbody tr:first-child")
    text = browser.evaluate("document.body.innerText")
    assert "1 core " in text and not re.search(r"(?<![\d,.])1 [a-z]+s\b", text)


@pytest.mark.parametrize("width", [900, 1280])
@pytest.mark.parametrize("which", ["page", "large_page"])
def test_nothing_overflows(browser, which, width, request):
    browser.open(request.getfixturevalue(which), width=width)
    assert browser.evaluate(OVERFLOWING) == []
    browser.click("#layers tbody tr:first-child")
    choose_option(browser, "#colour-by")
    browser.each(".links button", "e.click()")
    assert browser.evaluate(OVERFLOWING) == []


def test_the_layer_that_loses_most_to_rounding_stands_out(browser, integer_compiled, tmp_path):
    browser.open(write_page(integer_compiled, tmp_path / "x.html"), width=900)
    [worst] = browser.texts("#quantization .worst td:first-child")
    assert browser.texts("#quantization p")[0].startswith(f"{worst} loses most")
    assert AWKWARD in browser.texts("#quantization td:first-child")
    assert browser.evaluate(OVERFLOWING) == []


def test_a_table_too_wide_for_its_window_scrolls_and_keeps_its_names(browser, page):
    browser.open(page, width=600)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 600
    focus(browser, "#layers .name")
    assert browser.each("#layers-frame", "(e.scrollLeft = 999, e.scrollLeft > 0)") == [True]
    assert browser.each(":focus", IS_SEEN) == [True]


def test_tab_goes_through_the_whole_report_and_shows_each_stop(browser, large_page):
    browser.open(large_page, width=900, height=600)
    browser.evaluate("document.querySelector('#layers tbody tr').click()")
    browser.evaluate(
        "(e => (e.value = 'layer', e.onchange()))(document.querySelector('#colour-by'))"
    )
    stops = []
    for _ in range(60):
        browser.press("Tab")
        stop = browser.each(":focus", f"[e.closest('[id]')?.id, {IS_SEEN}]")
        if not stop or (stops and stop[0][0] == "theme"):
            break
        stops.append(stop[0][0])
        assert stop[0][1], stops
    else:
        pytest.fail(f"the focus never leaves the page: {stops}")
    panels = ["theme", "layer-key", "timeline", "grid", "layers", "memory", "traffic", "core-links"]
    assert [name for name in dict.fromkeys(stops) if name in panels] == panels
    assert [stops.count(name) for name in ("layer-key", "grid", "memory")] == [1, 1, 1]


@pytest.mark.parametrize("selector", ["#layers .name", "#timeline", "#grid button", "#traffic"])
def test_other_keys_stay_the_browsers(browser, page, selector):
    browser.open(page)
    browser.evaluate("taken = []; onkeydown = e => { if (e.defaultPrevented) taken.push(e.key) }")
    focus(browser, selector)
    browser.press("f", "0", "+", modifiers=CTRL)
    browser.press("f", "ArrowDown", "Tab")
    assert browser.evaluate("taken") == ["ArrowDown"]


def test_the_keyboard_reads_what_the_pointer_does(browser, large_page):
    browser.open(large_page)
    for selector, key, pattern in (
        ("#timeline", "ArrowLeft", r"Core \d+ at"),
        ("#grid button:enabled", "ArrowRight", r"Core \d+\n.* busy"),
        ("#memory button", "ArrowRight", "of local memory"),
        ("#traffic", "ArrowDown", r"From .* to .*\n.*B, and .* back"),
    ):
        focus(browser, selector)
        if key == "ArrowDown":
            browser.press("ArrowUp")  # The heaviest link may be in the last row.
        before = tip(browser)
        browser.press(key)
        assert re.search(pattern, before) and re.search(pattern, tip(browser))
        assert tip(browser) != before
    focus(browser, "#grid button:enabled")
    browser.press("ArrowDown", "Enter")
    assert chosen_core(browser) == 12
    focus(browser, "#layers .name")
    browser.press("ArrowDown", " ")
    assert browser.texts(".details h3") == [long_name("second")]


def test_the_busiest_link_of_the_mesh_is_listed_first(browser, page, compiled):
    browser.open(page)
    source, destination, messages, *_ = time_program(compiled).link_loads[0].tolist()
    cores, _, listed, _ = browser.texts("#mesh-links tbody tr:first-child td")
    assert (cores, listed) == (f"{source} → {destination}", f"{messages:,}")


def test_the_timeline_zooms_and_moves_in_time(browser, page):
    browser.open(page)
    whole, picture = view(browser), browser.evaluate(PICTURE)
    browser.click("#zoom-in")
    assert view(browser) == pytest.approx([whole[1] / 4, whole[1] * 3 / 4], rel=2e-3)
    assert browser.evaluate(PICTURE) != picture
    for zoom in (
        lambda: browser.drag("#timeline", (0.4, 0.6), (0.6, 0.61)),
        lambda: browser.wheel("#timeline", down=-100, modifiers=CTRL),
    ):
        before = view(browser)
        zoom()
        assert before[0] < view(browser)[0] < view(browser)[1] < before[1]
    assert " of " not in browser.texts("#rows")[0]
    for move in (
        lambda: browser.wheel("#timeline", right=200),
        lambda: browser.press("ArrowRight"),
    ):
        before, told = view(browser), tip(browser)
        move()
        assert view(browser)[0] > before[0]
        assert tip(browser) != told
        assert view(browser)[0] < amount(re.search("at (.*)", tip(browser))[1]) < view(browser)[1]
    browser.click("#zoom-all")
    assert (view(browser), browser.evaluate(PICTURE)) == (whole, picture)


def test_the_timeline_zooms_to_one_core_and_marks_the_chosen_one(browser, large_page):
    browser.open(large_page)
    rows, picture, first = rows_in_view(browser), browser.evaluate(PICTURE), chosen_core(browser)
    browser.click(f"#grid button:nth-child({2 - min(first, 1)})")
    assert chosen_core(browser) != first and browser.evaluate(PICTURE) != picture
    for zoom in (
        lambda: browser.drag("#timeline", (0.3, 0.3), (0.6, 0.9)),
        lambda: browser.wheel("#timeline", down=-100, modifiers=ALT),
        lambda: browser.click("#rows-in"),
    ):
        before = rows_in_view(browser)
        zoom()
        assert rows_in_view(browser) < before
    browser.click("#timeline", 0.5, 0.9)
    assert tip(browser).startswith(f"Core {chosen_core(browser)} at")
    browser.press(*"]]]]]]", "ArrowUp")
    assert rows_in_view(browser) == 1
    assert tip(browser).startswith(f"Core {chosen_core(browser)} at")
    browser.press("0")
    assert rows_in_view(browser) == rows


def test_colouring_by_layer_has_a_key(browser, page):
    browser.open(page)
    choose_option(browser, "#colour-by")
    assert all(browser.each("#layer-key button", IS_SEEN))
    colours = [browser.each(f"{at} i", "e.style.background") for at in ("#layer-key", "#layers")]
    assert colours[0] == colours[1] and len(set(colours[0])) > 2


def test_the_table_sorts_and_finds_a_layer(browser, page):
    browser.open(page)
    column = browser.texts("#layers th").index("Busy") + 1
    for descends in (True, False):
        browser.click(f"#layers th:nth-child({column}) button")
        busy = list(map(amount, browser.texts(f"#layers tbody td:nth-child({column})")))
        assert busy == sorted(busy, reverse=descends) and len(set(busy)) > 1
    picture, row = browser.evaluate(PICTURE), "#layers tbody tr:first-child"
    cores = int(browser.texts(f"{row} td")[browser.texts("#layers th").index("Cores")])
    browser.click(row)
    assert len(browser.texts("#grid button:enabled:not(.dimmed)")) == cores
    assert len(browser.texts(".map .computes")) == cores
    assert browser.evaluate(PICTURE) != picture


@pytest.mark.parametrize("width", [700, 1280])
def test_a_click_shows_its_result_in_the_window(browser, large_page, width):
    """Even if what is clicked lies at the window's lower edge."""
    browser.open(large_page, width=width, height=700)
    for clicked, result in (
        ("#layers tbody tr:last-child .name", ".details h3"),
        (".details button", "#timeline"),
        ("#memory button:nth-of-type(3)", "#memory-core h2"),
        ("#memory-core button", "#timeline"),
        ("#grid button:nth-child(2)", "#core h2"),
    ):
        browser.click(clicked, scroll="end")
        assert browser.each(result, IS_SEEN) == [True], clicked
    assert chosen_core(browser) == 1


def test_all_links_can_be_listed(browser, large_page):
    pairs, memory = Counter(), Counter()
    for index, core in enumerate(pimdsl.Program.load(large_page.with_suffix("")).image.cores):
        for opcode, peer, size in core.code[["opcode", "r2", "g3"]].tolist():
            if opcode == Opcode.SEND:
                pairs[f"{min(index, peer)} ↔ {max(index, peer)}"] += size
            elif opcode in (Opcode.LD, Opcode.ST):
                memory[str(index)] += size
    browser.open(large_page)
    for table, expected in (("#core-links", pairs), ("#memory-links", memory)):
        while any("more" in text for text in browser.texts(f"{table} button")):
            browser.click(f"{table} button")
        rows = browser.each(f"{table} tbody tr", "[0, 3].map(i => e.cells[i].textContent)")
        assert dict(rows) == {name: f"{size} B" for name, size in expected.items()}


def test_an_averaged_timeline_says_so_and_shows_mixed_shares(
    browser, compiled, page, tmp_path, monkeypatch
):
    browser.open(page)
    assert browser.texts("#grain") == [""]
    monkeypatch.setattr(packing, "MOST_SEGMENTS", 24)
    browser.open(write_page(compiled, tmp_path / "averaged.html"))
    assert re.fullmatch(r"Activity within .*s is averaged\.", browser.texts("#grain")[0])
    focus(browser, "#timeline")
    browser.press(*"+" * 12)  # one pixel is now far less than any instruction
    told = []
    for key in ["ArrowUp"] * 5 + ["ArrowDown"] * 5:
        browser.press(key)
        told.append(tip(browser))
    assert any(re.search(r"% computing, .*% (transferring|waiting)", text) for text in told)


def test_the_theme_follows_the_system_and_the_button(browser, page):
    def brightness():
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    browser.open(page)
    light, picture = brightness(), browser.evaluate(PICTURE)
    browser.open(page, "dark")
    assert brightness() < 50 < 200 < light and browser.evaluate(PICTURE) != picture
    browser.click("#theme")
    assert (brightness(), browser.evaluate(PICTURE)) == (light, picture)


def write_foreign_program(directory, cores):
    """As pimsim-nn takes it: instructions as JSON, and no manifest."""
    directory.mkdir()
    groups = {f"core{index}": [2] for index in range(len(cores))}
    config = {"core_cnt": len(cores), "array_group_map": groups}
    (directory / "config.json").write_text(json.dumps(config))
    for index, code in enumerate(cores):
        (directory / f"core_{index}.json").write_text(json.dumps(code))
    return directory


def transfer(op, core, size):
    offset = {"offset_value": 0, "offset_select": 0}
    return {"op": op, "rd": 0, "core": core, "size": size, "offset": offset}


def test_a_program_of_another_compiler_has_a_page(browser, tmp_path):
    widths = {"op": "setbw", "ibiw": 8, "obiw": 8}
    product = {"op": "mvmul", "rd": 0, "rs1": 0, "mbiw": 8, "relu": 0, "group": 0}
    cores = [
        [widths, product, transfer("send", 1, 64), transfer("recv", 1, 16)],
        [widths, transfer("recv", 0, 64), transfer("send", 0, 16)],
        [widths],
        [],
    ]
    program = write_foreign_program(tmp_path / "foreign", cores)
    browser.open(write_page(program, tmp_path / "x.html", "--target", "mesh64"), width=900)
    assert browser.texts("#layers .name") == ["(no layer)"]
    assert len(browser.texts("#grid button")) == 64
    assert "does not say" in browser.texts("#memory-note")[0]
    assert browser.texts("#core-links td") == ["0 ↔ 1", "64 B", "16 B", "80 B", "2"]
    for clicked in ("#layers tbody tr", ".details button", "#grid :nth-child(3 of button)"):
        browser.click(clicked)
    assert "Computed on 1 core: 0." in browser.texts(".details p")
    assert chosen_core(browser) == 2
    assert browser.evaluate(OVERFLOWING) == []


def test_a_program_without_instructions_has_a_page(browser, tmp_path):
    program = write_foreign_program(tmp_path / "empty", [[]])
    browser.open(write_page(program, tmp_path / "x.html", "--target", "mesh64"))
    assert browser.texts("#headline") == ["The program has no instructions"]
    for selector in ("#timeline", "#traffic"):
        browser.click(selector)
        browser.press("ArrowDown", "ArrowRight", "]", "+")
