// One core: its tooltip, and the panels that show the chosen one.

const LAYERS_IN_TIP = 6;
const LINKS_OF_CORE = 4;

const fillOf = (core) => core.crossbars / chip.crossbars_per_core;

function describeCore(core) {
  const labels = core.shares.filter((share) => share.computes).map(({ layer }) => layer.label);
  const rest = labels.length - LAYERS_IN_TIP;
  return [
    `Core ${core.id}`,
    `${percent(core.busy_ns / latency)} busy, ` +
      `${core.crossbars} of ${counted(chip.crossbars_per_core, "crossbar")}`,
    core.peak_bytes === null ? "" : `${size(core.peak_bytes)} of local memory`,
    labels.slice(0, LAYERS_IN_TIP).join(", ") + (rest > 0 ? ` and ${rest} more` : ""),
  ]
    .filter(Boolean)
    .join("\n");
}

/**
 * A button that chooses a core, whose figures then appear in `panel`.
 * It fades while a layer is chosen that the core does not compute.
 */
function coreButton(core, panel, ...content) {
  const element = make("button", { ariaLabel: describeCore(core) }, ...content);
  element.onclick = () => {
    choose({ core });
    reveal(panel.firstChild);
  };
  painters.push(() => {
    markChosen(element, core === chosen.core);
    element.classList.toggle("dimmed", !!chosen.layer && !shareOf(core, chosen.layer)?.computes);
  });
  return explain(element, () => describeCore(core));
}

function coreSummary(core) {
  const gauge = (label, share, colour, text) => [
    span("muted", label),
    meter(share, themed(colour)),
    span("", text),
  ];
  const time = (label, ns, colour) =>
    gauge(label, ns / latency, colour, `${duration(ns)} · ${percent(ns / latency)}`);
  const { peak_bytes: peak } = core;
  const gauges = [
    time("Busy", core.busy_ns, "computing"),
    time("Waiting", core.waiting_ns, "static"),
    gauge("Crossbars", fillOf(core), "filled", `${core.crossbars} of ${chip.crossbars_per_core}`),
    peak === null ? [] : gauge("Memory", peak / chip.local_memory_bytes, "local_copy", size(peak)),
  ];
  const toTimeline = button("Show in the timeline", () => timeline.showCore(core));
  return div(
    "summary",
    div("bar", make("h2", {}, `Core ${core.id}`), span("controls", toTimeline)),
    note(`${counted(core.instructions, "instruction")} · ${energy(core.energy_pj)}`),
    div("gauges", gauges.flat()),
  );
}

function shareTable(core) {
  const row = ({ layer, busy_ns, crossbars, computes }) => {
    const role = computes ? [] : span("muted", " only moves data");
    const name = explain(layerLabel(layer, role), () => layer.name);
    return tableRow("td", [name, duration(busy_ns), crossbars]);
  };
  return make("table", {}, tableRow("th", ["Layer", "Busy", "Crossbars"]), core.shares.map(row));
}

function corePanel(core) {
  return [
    coreSummary(core),
    unitShares("Busy time", core.time_ns),
    shareTable(core),
    linksOf(core, LINKS_OF_CORE),
  ];
}

/** Keeps `panel` filled with what `contents(core)` gives for the chosen core. */
function showChosenCore(panel, contents) {
  whenCoreChanges((core) => panel.replaceChildren(...contents(core)));
}
