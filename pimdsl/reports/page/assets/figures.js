// The figures that `figures.py` gives, and how numbers are written.
// The files run as one module, in the order of `_SCRIPTS`.

const report = JSON.parse(document.getElementById("data").textContent);
const { chip, totals, cores, layers } = report;
const latency = totals.latency_ns || 1;

const sum = (items, value = (item) => item) => items.reduce((s, item) => s + value(item), 0);
const most = (items, value) => items.reduce((m, item) => Math.max(m, value(item)), 0);
const best = (items, value) => items.reduce((a, b) => (value(b) > value(a) ? b : a), items[0]);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The least of 1, 2, 5, 10, 20 and so on that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function scaled(value, units, step = 1000, digits = 4) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toPrecision(digits))} ${units[unit]}`;
}
const duration = (ns, digits) => scaled(ns, ["ns", "µs", "ms", "s"], 1000, digits);
const energy = (pj) => scaled(pj, ["pJ", "nJ", "µJ", "mJ", "J"]);
const size = (bytes) => scaled(bytes, ["B", "KiB", "MiB", "GiB"], 1024);
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
function percent(share) {
  if (share > 0 && share < 0.0005) return "under 0.1%";
  return `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;
}

// Hues follow the network's order, and neighbours differ in lightness.
layers.forEach((layer, position) => {
  const hue = 305 - (280 * position) / Math.max(layers.length - 1, 1);
  layer.position = position;
  layer.colour = `oklch(${position % 2 ? 0.76 : 0.62} ${layer.id < 0 ? 0 : 0.13} ${hue})`;
});
const layerById = new Map(layers.map((layer) => [layer.id, layer]));

// A share is what one core does for one layer.
cores.forEach((core, id) => {
  core.id = id;
  core.shares = core.layers.map((share) => ({ ...share, layer: layerById.get(share.layer) }));
  core.shares.sort((a, b) => a.layer.position - b.layer.position);
  core.colour = best(core.shares, (share) => share.busy_ns)?.layer.colour ?? "var(--static)";
});
const usedCores = cores.filter((core) => core.instructions);
const shareOf = (core, layer) => core?.shares.find((share) => share.layer === layer);

// The core and the layer that the user chose. Each panel adds a painter, which shows them.
const chosen = { layer: null, core: best(usedCores, (core) => core.busy_ns) };
const painters = [];
const repaint = () => painters.forEach((paint) => paint());

function choose(change) {
  Object.assign(chosen, change);
  repaint();
}

/** A painter that leaves alone what the user did in a panel, until another core is chosen. */
function whenCoreChanges(paint) {
  let painted;
  painters.push(() => {
    if (painted !== chosen.core) paint(chosen.core);
    painted = chosen.core;
  });
}

const toggleLayer = (layer) => choose({ layer: chosen.layer === layer ? null : layer });
