// The headline figures, and where time and energy go.

const UNITS = {
  matrix: "Crossbars",
  vector: "Vector unit",
  local_copy: "Local copies",
  network: "Network",
  global_memory: "Global memory",
  scalar: "Scalar unit",
  static: "Static power",
};

/** A titled bar and its legend, from amounts by unit. */
function unitShares(title, amounts) {
  const parts = Object.keys(UNITS).filter((unit) => amounts[unit] > 0);
  const whole = sum(parts, (unit) => amounts[unit]);
  const entry = (unit) =>
    legendEntry(themed(unit), `${UNITS[unit]} `, make("b", {}, percent(amounts[unit] / whole)));
  const visible = parts.filter((unit) => amounts[unit] >= whole / 2000);
  return make(
    "div",
    { hidden: !whole },
    make("h3", {}, title),
    stack(parts.map((unit) => [amounts[unit], themed(unit)])),
    make("div", { className: "legend" }, visible.map(entry)),
  );
}

function showHeader() {
  const crossbar = `${chip.crossbar_rows}×${chip.crossbar_columns}`;
  document.title = `${report.title} · pimdsl report`;
  byId("title").textContent = report.title;
  byId("chip").textContent = [
    chip.name,
    counted(chip.cores, "core"),
    `${counted(chip.crossbars_per_core, "crossbar")} of ${crossbar} per core`,
    `${size(chip.local_memory_bytes)} local memory`,
    ...(report.values === "integer" ? ["integer values"] : []),
    ...(report.objective ? [`compiled for ${report.objective}`] : []),
  ].join(" · ");
}

function showFigures() {
  const crossbars = sum(cores, (core) => core.crossbars);
  const allCrossbars = chip.cores * chip.crossbars_per_core;
  const rate = totals.period_ns ? count(Number((1e9 / totals.period_ns).toPrecision(4))) : "no";
  const figure = ([id, label, value, note]) =>
    make(
      "div",
      {},
      make("dt", {}, label),
      make("dd", { id, className: "value" }, value),
      make("dd", { className: "note" }, note),
    );
  const figures = [
    [
      "latency",
      "Latency",
      duration(totals.latency_ns),
      counted(totals.instructions, "instruction"),
    ],
    ["period", "Period", duration(totals.period_ns), `${rate} samples/s`],
    [
      "energy",
      "Energy",
      energy(totals.energy_pj),
      `${energy(totals.static_energy_pj)} of it static`,
    ],
    ["used", "Cores in use", count(usedCores.length), `of ${count(chip.cores)}`],
    [
      "crossbars",
      "Crossbars in use",
      count(crossbars),
      `${percent(crossbars / allCrossbars)} of ${count(allCrossbars)}`,
    ],
    ["busy", "Cores busy", `${(100 * totals.busy_share).toFixed(1)}%`, "of the whole chip's time"],
  ];
  byId("figures").append(...figures.map(figure));
}

function showBottleneck() {
  byId("headline").textContent = report.headline;
  for (const [topic, text] of report.findings) {
    byId("findings").append(make("dt", {}, topic), make("dd", {}, text));
  }
  byId("shares").append(
    unitShares(
      "Critical path: the chain of instructions that sets the latency",
      report.critical_ns,
    ),
    unitShares("Busy time of all cores", totals.total.time_ns),
    unitShares("Energy", { ...totals.total.energy_pj, static: totals.static_energy_pj }),
  );
}
