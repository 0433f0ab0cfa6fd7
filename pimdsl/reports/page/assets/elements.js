// The small pieces that panels are made of, and drawing on a canvas.

const byId = (id) => document.getElementById(id);

/** A new element. Strings among its children become text, so a name can never become markup. */
function make(tag, { style, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  children.flat().forEach((child) => element.append(child));
  return element;
}

const span = (className, ...children) => make("span", { className }, ...children);
const div = (className, ...children) => make("div", { className }, ...children);
const note = (...children) => make("p", { className: "muted note" }, ...children);
const button = (label, onclick) => make("button", { onclick }, label);

const themed = (name) => `var(--${name})`;
const swatch = (background) => make("i", { style: { background } });
/** A name that breaks into lines after its separators. */
const breakable = (name) => name.split(/(?<=[/;:])/).flatMap((word) => [word, make("wbr")]);
const layerLabel = (layer, ...rest) =>
  span("label", swatch(layer.colour), breakable(layer.label), ...rest);
const legendEntry = (colour, ...label) => make("span", {}, swatch(colour), ...label);

function meter(share, background) {
  const fill = make("span", { style: { width: `${100 * share}%`, background } });
  return span("meter", share ? fill : []);
}

/** A bar of [amount, colour] parts. */
function stack(parts) {
  const whole = sum(parts, ([amount]) => amount) || 1;
  const part = ([amount, background]) =>
    make("span", { style: { width: `${(100 * amount) / whole}%`, background } });
  return span("stack", parts.map(part));
}

/** A row whose first cell is text, and whose others are numbers. */
function tableRow(tag, cells) {
  const cell = (content, index) => make(tag, { className: index ? "" : "text" }, content);
  return make("tr", {}, cells.map(cell));
}

/** Scrolls no more than it takes to see the element. */
const reveal = (element) => element.scrollIntoView({ block: "nearest" });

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
