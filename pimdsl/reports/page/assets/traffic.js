// Bytes between cores, and to and from global memory: a matrix, and its heaviest links.

const GLOBAL_MEMORY = -1;
const LINKS_LISTED = 16;
const AXIS_WIDTH = 52;
const MEMORY_BAND = 10;
const MEMORY_GAP = 6;

const links = report.traffic.map(([from, to, messages, bytes]) => ({ from, to, messages, bytes }));
const nodeName = (node) => (node === GLOBAL_MEMORY ? "global memory" : `core ${node}`);

/** Global memory has a band of its own before the cores, on both axes. */
function trafficAxis() {
  const first = AXIS_WIDTH + MEMORY_BAND + MEMORY_GAP;
  const cell = Math.min((byId("traffic").clientWidth - first) / cores.length, 72);
  return {
    end: first + cell * cores.length,
    cell,
    band: (node) =>
      node === GLOBAL_MEMORY ? [AXIS_WIDTH, MEMORY_BAND] : [first + node * cell, cell],
    nodeAt: (at) =>
      at >= first ? Math.floor((at - first) / cell) : at >= AXIS_WIDTH ? GLOBAL_MEMORY : null,
  };
}

function paintTraffic() {
  const { end, cell, band } = trafficAxis();
  const context = sizedContext(byId("traffic"), Math.ceil(end));
  const [first] = band(0);
  context.fillStyle = ink("wash");
  context.fillRect(first, first, end - first, end - first);
  context.fillRect(AXIS_WIDTH, first, MEMORY_BAND, end - first);
  context.fillRect(first, AXIS_WIDTH, end - first, MEMORY_BAND);

  const [low, high] = [links.at(-1), links[0]].map((link) => Math.log(1 + link?.bytes));
  const gap = cell > 12 ? 1 : 0;
  context.fillStyle = ink("transferring");
  for (const { from, to, bytes } of links) {
    const [[y, height], [x, width]] = [band(from), band(to)];
    context.globalAlpha =
      high > low ? 0.25 + (0.75 * (Math.log(1 + bytes) - low)) / (high - low) : 1;
    context.fillRect(x, y, Math.max(width - gap, 1), Math.max(height - gap, 1));
  }

  Object.assign(context, { globalAlpha: 1, fillStyle: ink("muted") });
  for (let core = 0; core < cores.length; core += Math.max(roundStep(30 / cell), 1)) {
    const middle = band(core)[0] + cell / 2;
    Object.assign(context, { textAlign: "center" }).fillText(core, middle, AXIS_WIDTH - 10);
    Object.assign(context, { textAlign: "right" }).fillText(core, AXIS_WIDTH - 6, middle);
  }
  context.fillText("memory", AXIS_WIDTH - 6, AXIS_WIDTH + MEMORY_BAND / 2);
  context.textAlign = "left";
  context.fillText("From the core of the row to the core of the column", AXIS_WIDTH, 18);
}

function linkTable(own, listed) {
  const row = ({ from, to, messages, bytes }) => {
    const bar = meter(bytes / own[0].bytes, themed("transferring"));
    return tableRow("td", [nodeName(from), nodeName(to), count(messages), size(bytes), bar], 2);
  };
  const heading = tableRow("th", ["From", "To", "Messages", "Bytes", ""], 2);
  const rest = own.length > listed ? `and ${count(own.length - listed)} more` : "";
  const table = make("table", { className: "links" }, heading, own.slice(0, listed).map(row));
  return make("div", {}, table, make("p", { className: "muted note" }, rest));
}

function showTraffic() {
  const total = (isOwn) => size(sum(links.filter(isOwn), (link) => link.bytes));
  const cut = links.length < report.links ? `On the heaviest ${count(links.length)} links: ` : "";
  byId("traffic-note").textContent =
    `${cut}${total(({ from, to }) => Math.min(from, to) >= 0)} between cores, ` +
    `${total(({ from }) => from < 0)} from global memory and ${total(({ to }) => to < 0)} to it. ` +
    "Stronger colour is more bytes, on a log scale.";
  byId("links").append(linkTable(links, LINKS_LISTED));
  explain(byId("traffic"), (event) => {
    const [from, to] = [event.offsetY, event.offsetX].map(trafficAxis().nodeAt);
    const link = links.find((each) => each.from === from && each.to === to);
    return (
      link &&
      `From ${nodeName(from)} to ${nodeName(to)}\n${size(link.bytes)}, messages: ${count(link.messages)}`
    );
  });
  painters.push(paintTraffic);
}
