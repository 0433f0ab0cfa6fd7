// The grid of cores, the chosen core, and each core's local memory.

const CELL_WIDTH = 220;
const MOST_ROOMY_COLUMNS = 5;
const PEERS_LISTED = 6;
const MOST_LABELLED_COLUMNS = 20;

const fillOf = (core) => core.crossbars / chip.crossbars_per_core;
const lacksChosenLayer = (core) => core.layers.every(([layer]) => isDimmed(layer));

/** A core's [layer, busy time, crossbars], in the network's order. */
function layersOn(core) {
  const own = core.layers.map(([id, ...rest]) => [layerById.get(id), ...rest]);
  return own.sort(([a], [b]) => a.position - b.position);
}

function describeCore(id) {
  const core = cores[id];
  const names = layersOn(core).map(([layer]) => layer.name);
  return [
    `Core ${id}`,
    names.slice(0, 6).join(", ") + (names.length > 6 ? ` and ${names.length - 6} more` : ""),
    `${percent(core.busy_ns / latency)} busy, ${core.crossbars} of ${chip.crossbars_per_core} crossbars`,
    core.peak_bytes === null ? "" : `${size(core.peak_bytes)} of local memory`,
  ].join("\n");
}

function coreCell(id) {
  const core = cores[id];
  const number = make("span", { className: "number" }, id);
  if (!core?.instructions) return make("button", { disabled: true }, number, stack([]));
  const names = layersOn(core).map(([layer]) => make("span", {}, layer.name));
  const cell = make(
    "button",
    { ariaLabel: describeCore(id), onclick: () => choose({ core: id }) },
    number,
    stack(layersOn(core).map(([layer, busy]) => [busy, layer.colour])),
    meter(core.busy_ns / latency, themed("computing")),
    meter(fillOf(core), themed("filled")),
    make("span", { className: "names" }, names),
  );
  return explain(cell, () => describeCore(id));
}

function showGrid() {
  const grid = byId("grid");
  const cells = Array.from({ length: chip.cores }, (_, id) => grid.appendChild(coreCell(id)));
  grid.style.gridTemplateColumns = `repeat(${chip.columns}, minmax(0, ${CELL_WIDTH}px))`;
  grid.classList.toggle("roomy", chip.columns <= MOST_ROOMY_COLUMNS);
  grid.classList.toggle("dense", chip.columns > MOST_LABELLED_COLUMNS);
  const colours = layers.map((layer) => layer.colour);
  byId("layer-ramp").style.background = `linear-gradient(90deg, ${[colours[0], ...colours]})`;
  painters.push(() => {
    for (const id of usedCores) {
      cells[id].classList.toggle("chosen", id === chosen.core);
      cells[id].classList.toggle("dimmed", lacksChosenLayer(cores[id]));
    }
  });
}

function paintCore() {
  const core = cores[chosen.core];
  if (!core) return;
  const gauge = (label, share, colour, text) => [
    make("span", { className: "muted" }, label),
    meter(share, themed(colour)),
    make("span", {}, text),
  ];
  const time = (label, ns, colour) =>
    gauge(label, ns / latency, colour, `${duration(ns)} · ${percent(ns / latency)}`);
  const { peak_bytes: peak } = core;
  const gauges = [
    time("Busy", core.busy_ns, "computing"),
    time("Waiting", core.waiting_ns, "static"),
    gauge("Crossbars", fillOf(core), "filled", `${core.crossbars} of ${chip.crossbars_per_core}`),
    peak === null
      ? []
      : gauge("Local memory", peak / chip.local_memory_bytes, "local_copy", size(peak)),
  ];
  const row = ([layer, busy, crossbars]) =>
    tableRow("td", [[swatch(layer.colour), layer.name], duration(busy), crossbars]);
  const summary = `${count(core.instructions)} instructions · ${energy(core.energy_pj)}`;
  const heading = tableRow("th", ["Layer", "Busy", "Crossbars"]);
  byId("core").replaceChildren(
    make(
      "div",
      {},
      make("h2", {}, `Core ${chosen.core}`),
      make("p", { className: "muted note" }, summary),
    ),
    make("div", { className: "gauges" }, gauges.flat()),
    unitShares("Busy time", core.time_ns),
    make("div", { className: "scroll" }, make("table", {}, heading, layersOn(core).map(row))),
    linkTable(
      links.filter(({ from, to }) => from === chosen.core || to === chosen.core),
      PEERS_LISTED,
    ),
  );
}

function showMemory() {
  const highest = most(cores, (core) => core.peak_bytes);
  if (!highest) {
    byId("memory-note").textContent = "The program does not say how much it uses.";
    return;
  }
  const limit = chip.local_memory_bytes;
  byId("memory-note").textContent =
    `The peak of each core. The highest is ${size(highest)}, ${percent(highest / limit)} of ${size(limit)}.`;
  const columns = cores.map((core, id) => {
    if (!core.instructions) return make("span");
    const height = `${(100 * core.peak_bytes) / highest}%`;
    const bar = make("span", { style: { height, background: mainLayer(core).colour } });
    return explain(make("span", { onclick: () => choose({ core: id }) }, bar), () =>
      describeCore(id),
    );
  });
  const labelStep = Math.max(roundStep(cores.length / 16), 1);
  const labels = (className, ...texts) =>
    make(
      "div",
      { className },
      texts.map((t) => make("span", {}, t)),
    );
  byId("memory").append(
    labels("scale", size(highest), size(highest / 2), "0"),
    make("div", { className: "columns" }, columns),
    make("span", { className: "muted" }, "core"),
    labels("ids", ...cores.map((_, id) => (id % labelStep ? "" : id))),
  );
  painters.push(() =>
    usedCores.forEach((id) => columns[id].classList.toggle("dimmed", lacksChosenLayer(cores[id]))),
  );
}
