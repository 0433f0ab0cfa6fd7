// The table of layers.

function nameCell(layer) {
  const fused = layer.fused.map((name) => ` + ${name}`).join("");
  const cell = make(
    "span",
    {},
    swatch(layer.colour),
    layer.name,
    make("span", { className: "muted" }, fused),
  );
  return explain(cell, () => layer.name + fused);
}

function strategyCell({ strategy, follows }) {
  return follows ? make("span", { className: "muted" }, `follows ${follows}`) : strategy;
}

function whenCell(layer) {
  const bar = meter((layer.end_ns - layer.start_ns) / latency, layer.colour);
  bar.classList.add("when");
  if (!bar.firstChild) return bar;
  bar.firstChild.style.marginLeft = `${(100 * layer.start_ns) / latency}%`;
  return explain(
    bar,
    () => `Computes from ${duration(layer.start_ns)} to ${duration(layer.end_ns)}`,
  );
}

/** A column of amounts, each with a bar, and their sum below. */
function amountColumn(title, key, format, colour) {
  const highest = most(layers, (layer) => layer[key]) || 1;
  const cell = (layer) => [format(layer[key]), meter(layer[key] / highest, themed(colour))];
  return { title, key, cell, total: format(sum(layers, (layer) => layer[key])) };
}

const LAYER_COLUMNS = [
  { title: "Layer", key: "position", cell: nameCell, isText: true, total: "Total" },
  { title: "Output", key: "shape", isText: true },
  { title: "Strategy", key: "strategy", cell: strategyCell, isText: true },
  { title: "Replicas", key: "replicas" },
  { title: "Parts", key: "parts" },
  { title: "Cores", key: "cores" },
  amountColumn("Crossbars", "crossbars", count, "filled"),
  amountColumn("Critical path", "critical_ns", duration, "path"),
  amountColumn("Busy", "busy_ns", duration, "computing"),
  amountColumn("Waiting", "waiting_ns", duration, "static"),
  amountColumn("Dynamic energy", "energy_pj", energy, "transferring"),
  { title: "When", key: "start_ns", cell: whenCell, isText: true },
];

function showLayers() {
  const table = byId("layers");
  const line = (tag, content) =>
    make(
      "tr",
      {},
      LAYER_COLUMNS.map((column) =>
        make(tag, { className: column.isText ? "text" : "" }, content(column)),
      ),
    );
  const rows = new Map();
  for (const layer of layers) {
    const row = line("td", (column) => column.cell?.(layer) ?? layer[column.key] ?? "");
    row.tabIndex = 0;
    row.onclick = () => choose({ layer: chosen.layer === layer.id ? null : layer.id });
    row.onkeydown = (event) => event.key === "Enter" && row.click();
    rows.set(layer, row);
  }

  function sortBy(column) {
    const heading = headings.cells[LAYER_COLUMNS.indexOf(column)];
    const ascends = heading.ariaSort ? heading.ariaSort === "descending" : column.isText;
    for (const cell of headings.cells) cell.ariaSort = null;
    heading.ariaSort = ascends ? "ascending" : "descending";
    const compare = ({ [column.key]: a = "" }, { [column.key]: b = "" }) =>
      a.localeCompare?.(b, "en", { numeric: true }) ?? a - b;
    const sorted = [...layers].sort((a, b) => (ascends ? compare(a, b) : compare(b, a)));
    table.tBodies[0].replaceChildren(...sorted.map((layer) => rows.get(layer)));
  }

  const headings = line("th", (column) =>
    make("button", { onclick: () => sortBy(column) }, column.title),
  );
  table.tHead.append(headings);
  table.tFoot.append(line("td", (column) => column.total ?? ""));
  sortBy(LAYER_COLUMNS[0]);
  painters.push(() =>
    rows.forEach((row, layer) => row.classList.toggle("chosen", layer.id === chosen.layer)),
  );
}
