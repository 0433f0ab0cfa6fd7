// What all parts of the page share. The files run as one module, in the order of `_SCRIPTS`.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const { chip, totals, cores, layers } = report;
const latency = totals.latency_ns || 1;
const layerById = new Map(layers.map((layer) => [layer.id, layer]));
const usedCores = [...cores.keys()].filter((id) => cores[id].instructions);

const sum = (items, value = (item) => item) => items.reduce((s, item) => s + value(item), 0);
const most = (items, value) => items.reduce((m, item) => Math.max(m, value(item)), 0);
const best = (items, value) => items.reduce((a, b) => (value(b) > value(a) ? b : a), items[0]);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const chosen = { layer: null, core: best(usedCores, (id) => cores[id].busy_ns) };
const painters = [];
const repaint = () => painters.forEach((paint) => paint());
const isDimmed = (layer) => chosen.layer !== null && layer !== chosen.layer;

function choose(change) {
  Object.assign(chosen, change);
  repaint();
}

/** A new element. Strings among its children become text, so a name can never become markup. */
function make(tag, { style, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  children.flat().forEach((child) => element.append(child));
  return element;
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
function percent(share) {
  if (share > 0 && share < 0.0005) return "under 0.1%";
  return `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;
}

/** Hues follow the network's order, and neighbours differ in lightness. */
layers.forEach((layer, position) => {
  const hue = 305 - (280 * position) / Math.max(layers.length - 1, 1);
  layer.position = position;
  layer.colour = `oklch(${position % 2 ? 0.76 : 0.62} ${layer.id < 0 ? 0 : 0.13} ${hue})`;
});
const mainLayer = (core) => layerById.get(best(core.layers, ([, busy]) => busy)[0]);

const themed = (name) => `var(--${name})`;
const swatch = (background) => make("i", { style: { background } });
const legendEntry = (colour, ...label) => make("span", {}, swatch(colour), ...label);

function meter(share, background) {
  const fill = make("span", { style: { width: `${100 * share}%`, background } });
  return make("span", { className: "meter" }, share ? fill : []);
}

/** A bar of [amount, colour] parts. */
function stack(parts) {
  const whole = sum(parts, ([amount]) => amount) || 1;
  const part = ([amount, background]) =>
    make("span", { style: { width: `${(100 * amount) / whole}%`, background } });
  return make("span", { className: "stack" }, parts.map(part));
}

/** A row whose first `texts` cells are set to the left. */
function tableRow(tag, cells, texts = 1) {
  const cell = (content, index) => make(tag, { className: index < texts ? "text" : "" }, content);
  return make("tr", {}, cells.map(cell));
}

/** Shows the text that `describe(event)` gives, if any, beside the pointer. */
function explain(element, describe) {
  const tip = byId("tip");
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  element.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${clamp(event.clientY + 18, 0, innerHeight - tip.offsetHeight - 4)}px`;
  });
  return element;
}

/** Any CSS colour as [r, g, b] in the present theme, since a canvas knows no variables. */
const probe = document.body.appendChild(make("span", { hidden: true }));
const pixel = make("canvas", { width: 1, height: 1 }).getContext("2d", {
  willReadFrequently: true,
});
function rgbOf(colour) {
  probe.style.color = colour;
  pixel.fillStyle = getComputedStyle(probe).color;
  pixel.fillRect(0, 0, 1, 1);
  return [...pixel.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}
const cssOf = (rgb) => `rgb(${rgb.join(" ")})`;
const ink = (name) => cssOf(rgbOf(themed(name)));

/** Clears a canvas, and gives a context that counts CSS pixels. */
function sizedContext(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
}

/** The least of 1, 2, 5, 10, 20 and so on that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}
