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

// Each part of the chip, and the unit whose colour it borrows.
const PARTS = {
  array: ["Arrays", "matrix"],
  dac: ["DACs", "local_copy"],
  adc: ["ADCs", "path"],
  write: ["Writing crossbars", "write"],
  vector: ["Vector unit", "vector"],
  memory: ["Memory", "global_memory"],
  network: ["Network", "network"],
  control: ["Control", "scalar"],
  static: ["Static power", "static"],
};

/** A titled bar and its legend, from amounts by unit or, with `PARTS`, by part. */
function unitShares(title, amounts, kinds) {
  const parts = Object.keys(kinds ?? UNITS).filter((unit) => amounts[unit] > 0);
  const label = (unit) => kinds?.[unit][0] ?? UNITS[unit];
  const colour = (unit) => themed(kinds?.[unit][1] ?? unit);
  const whole = sum(parts, (unit) => amounts[unit]);
  const entry = (unit) =>
    legendEntry(colour(unit), `${label(unit)} `, make("b", {}, percent(amounts[unit] / whole)));
  const visible = parts.filter((unit) => amounts[unit] >= whole / 2000);
  return make(
    "div",
    { hidden: !whole },
    make("h3", {}, title),
    stack(parts.map((unit) => [amounts[unit], colour(unit)])),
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

const given = (value, unit = "") => (value ? Number(value.toPrecision(4)) + unit : "not given");

function showEnergyByPart() {
  const lacking = Object.keys(PARTS).filter((part) => totals.energy_by_part_pj[part] === null);
  const shares = unitShares("Energy by part", totals.energy_by_part_pj, PARTS);
  const names = lacking.map((part) => PARTS[part][0]).join(", ");
  if (names) shares.append(make("p", { className: "muted note" }, `No figures for: ${names}`));
  byId("shares").append(shares);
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
    ...(totals.cell_writes === undefined
      ? []
      : [["wear", "Writes to a cell", count(totals.cell_writes), "at most, for each sample"]]),
    ["busy", "Cores busy", `${(100 * totals.busy_share).toFixed(1)}%`, "of the whole chip's time"],
    ["area", "Area", given(totals.area_mm2, " mm²"), "of the whole chip"],
    ["power", "Mean power", given(totals.mean_power_w, " W"), "over one sample"],
  ];
  if (totals.bound) {
    const { latency_ns: latency, period_ns: period } = totals.bound;
    const above = (own, least) => `${(own / least).toFixed(1)}×`;
    const note = `latency is ${above(totals.latency_ns, latency)} that`;
    figures.push([
      "bound",
      "Lower bound",
      duration(latency),
      `${note}, period ${above(totals.period_ns, period)}`,
    ]);
  }
  if (totals.operations) {
    figures.push(
      ["tops", "TOPS", given(totals.tops), `${count(totals.operations)} operations`],
      ["tops-per-w", "TOPS/W", given(totals.tops_per_w), "with static power"],
      ["utilisation", "Utilisation", percent(totals.utilisation ?? 0), "of the peak TOPS"],
    );
  }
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
    unitShares("Energy by unit", { ...totals.total.energy_pj, static: totals.static_energy_pj }),
  );
  showEnergyByPart();
}
