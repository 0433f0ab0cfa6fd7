// The table of layers. The chosen layer's row opens, to show where the layer runs.

const MAP_WIDTH = 170;
const LARGEST_MAP_CELL = 24;

const strategyOf = ({ strategy, follows }) => (follows ? "follows its input" : (strategy ?? ""));

/** In a compact table, the output and the strategy stand here and not in their own columns. */
function nameCell(layer) {
  const fused = layer.fused.map(({ label }) => ` + ${label}`).join("");
  const name = make("button", { className: "name" }, layerLabel(layer, span("muted", fused)));
  name.firstChild.dataset.compact = [layer.shape, strategyOf(layer)].filter(Boolean).join(" · ");
  return layer.label === layer.name ? name : explain(name, () => layer.name);
}

const describeWhen = ({ start_ns, end_ns }) =>
  end_ns ? `Works from ${duration(start_ns)} to ${duration(end_ns)}.` : "";

function whenCell(layer) {
  const bar = meter((layer.end_ns - layer.start_ns) / latency, layer.colour);
  bar.classList.add("when");
  if (bar.firstChild) bar.firstChild.style.marginLeft = `${(100 * layer.start_ns) / latency}%`;
  return explain(bar, () => describeWhen(layer));
}

/** A column of amounts, each with a bar, and their sum below. */
function amountColumn(title, key, format, colour) {
  const highest = most(layers, (layer) => layer[key]) || 1;
  const cell = (layer) => [format(layer[key]), meter(layer[key] / highest, themed(colour))];
  return { title, key, cell, total: format(sum(layers, (layer) => layer[key])) };
}

const LAYER_COLUMNS = [
  { title: "Layer", key: "position", cell: nameCell, className: "text", total: "Total" },
  { title: "Output", key: "shape", className: "text wide" },
  { title: "Strategy", key: "strategy", cell: strategyOf, className: "text wide" },
  { title: "Replicas", key: "replicas" },
  { title: "Parts", key: "parts" },
  { title: "Cores", key: "cores" },
  ...(layers.some((layer) => layer.phases)
    ? [{ title: "Phase", key: "first_phase", cell: (layer) => layer.phases ?? "" }]
    : []),
  amountColumn("Crossbars", "crossbars", count, "filled"),
  amountColumn("Critical path", "critical_ns", duration, "path"),
  amountColumn("Busy", "busy_ns", duration, "computing"),
  amountColumn("Waiting", "waiting_ns", duration, "static"),
  amountColumn("Dynamic energy", "energy_pj", energy, "transferring"),
  { title: "When", key: "start_ns", cell: whenCell, className: "text" },
];

/** The mesh in small, with the layer's cores coloured. */
function layerMap(layer) {
  const cell = (core) => {
    const share = shareOf(core, layer);
    return span(share ? (share.computes ? "computes" : "moves") : "");
  };
  const map = div("map", meshCells(cell));
  map.style.color = layer.colour;
  map.style.gridTemplateColumns = `repeat(${chip.columns}, 1fr)`;
  map.style.width = `${Math.min(MAP_WIDTH, LARGEST_MAP_CELL * chip.columns)}px`;
  return map;
}

/** Such as "0–3, 7". */
function coreRanges(own) {
  const ids = new Set(own.map((core) => core.id));
  const firsts = [...ids].filter((id) => !ids.has(id - 1));
  const lasts = [...ids].filter((id) => !ids.has(id + 1));
  return firsts.map((id, i) => (id === lasts[i] ? id : `${id}–${lasts[i]}`)).join(", ");
}

function layerDetails(layer) {
  const coresThat = (computes, verb) => {
    const own = cores.filter((core) => shareOf(core, layer)?.computes === computes);
    return own.length ? `${verb} ${counted(own.length, "core")}: ${coreRanges(own)}.` : "";
  };
  const { replicas, planned_replicas: planned } = layer;
  const sentences = [
    layer.follows ? `Runs where ${layer.follows} made its input.` : "",
    coresThat(true, "Computed on"),
    coresThat(false, "Its data is also moved by"),
    replicas && replicas < planned
      ? `${count(planned)} replicas were planned; those on one core share its crossbars.`
      : "",
    layer.written_crossbars
      ? `Writes ${counted(layer.written_crossbars, "crossbar")} in each run, ` +
        `and keeps ${count(layer.resident_crossbars)} resident.`
      : "",
    describeWhen(layer),
  ];
  const text = div(
    "",
    make("h3", {}, breakable(layer.name)),
    layer.fused.map(({ name }) => note("+\u00a0", breakable(name))),
    sentences.filter(Boolean).map((sentence) => make("p", {}, sentence)),
    button("Show in the timeline", () => timeline.showLayer(layer)),
  );
  const cell = make("td", { colSpan: LAYER_COLUMNS.length }, div("", layerMap(layer), text));
  return make("tr", { className: "details" }, cell);
}

/** How wide the table is depends on its names and numbers, so it is measured. */
function fitTable(table) {
  const frame = table.parentElement;
  frame.className = "";
  for (const remedy of ["compact", "scrolling"]) {
    if (table.offsetWidth > frame.clientWidth) frame.classList.add(remedy);
  }
}

function showLayers() {
  const table = byId("layers");
  const line = (tag, content) => {
    const cell = (column) => make(tag, { className: column.className ?? "" }, content(column));
    return make("tr", {}, LAYER_COLUMNS.map(cell));
  };
  const rows = new Map();
  let opened = { layer: null, details: null };

  function open(layer) {
    opened.details?.remove();
    opened = { layer, details: layer && layerDetails(layer) };
    rows.get(layer)?.after(opened.details);
    rows.forEach((row, own) => {
      row.classList.toggle("chosen", own === layer);
      row.querySelector(".name").ariaExpanded = own === layer;
    });
  }

  function clickRow(row, layer) {
    // Details that close above the row would pull it from under the pointer.
    const { top } = row.getBoundingClientRect();
    toggleLayer(layer);
    scrollBy(0, row.getBoundingClientRect().top - top);
    if (opened.details) reveal(opened.details);
  }

  function sortBy(column) {
    const heading = headings.cells[LAYER_COLUMNS.indexOf(column)];
    const isText = heading.classList.contains("text");
    const ascends = heading.ariaSort ? heading.ariaSort === "descending" : isText;
    for (const cell of headings.cells) cell.ariaSort = null;
    heading.ariaSort = ascends ? "ascending" : "descending";
    const valueOf = (layer) => layer[column.key] ?? (isText ? "" : 0);
    const compare = (a, b) => a.localeCompare?.(b, "en", { numeric: true }) ?? a - b;
    const sorted = layers.toSorted((a, b) => (ascends ? 1 : -1) * compare(valueOf(a), valueOf(b)));
    table.tBodies[0].replaceChildren(...sorted.map((layer) => rows.get(layer)));
    open(chosen.layer);
  }

  for (const layer of layers) {
    const row = line("td", (column) => column.cell?.(layer) ?? layer[column.key] ?? "");
    row.onclick = () => clickRow(row, layer);
    rows.set(layer, row);
  }
  const headings = line("th", (column) => button(column.title, () => sortBy(column)));
  table.tHead.append(headings);
  table.tFoot.append(line("td", (column) => column.total ?? ""));
  sortBy(LAYER_COLUMNS[0]);
  fitTable(table);
  addEventListener("resize", () => fitTable(table));
  arrowKeysAmong(table.tBodies[0], ".name");
  painters.push(() => opened.layer === chosen.layer || open(chosen.layer));
}

/** Wherever a chosen layer fades the rest, a button names it and lets go of it. */
function showLayerFilters() {
  for (const filter of document.querySelectorAll(".filter")) {
    filter.onclick = () => choose({ layer: null });
    painters.push(() => {
      const { layer } = chosen;
      filter.hidden = !layer;
      if (layer) filter.replaceChildren(swatch(layer.colour), `${layer.label} ×`);
    });
  }
}
