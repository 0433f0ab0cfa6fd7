// The load on the links between neighbouring cores: a map of the mesh, and the busiest links.

const MESH_LINKS_LISTED = 8;
const LARGEST_MESH_PITCH = 72;
const LEAST_LABELLED_PITCH = 34;

/** The busiest first. Each goes one way, from a core to its neighbour. */
const meshLinks = report.mesh.links.map(([from, to, messages, bytes, busy_ns]) => {
  return { from, to, messages, bytes, busy_ns };
});

/** A link is a line beside the middle of its two cores, on the right as seen from its source. */
function paintMesh() {
  const canvas = byId("mesh");
  const pitch = Math.min(canvas.clientWidth / chip.columns, LARGEST_MESH_PITCH);
  const rows = Math.ceil(cores.length / chip.columns);
  const context = sizedContext(canvas, Math.ceil(pitch * rows));
  const middleOf = (id) =>
    [id % chip.columns, Math.floor(id / chip.columns)].map((place) => (place + 0.5) * pitch);
  context.strokeStyle = ink("transferring");
  for (const { from, to, busy_ns } of meshLinks) {
    const [[x, y], [endX, endY]] = [middleOf(from), middleOf(to)];
    const strength = busy_ns / (meshLinks[0].busy_ns || 1);
    const [asideX, asideY] = [(y - endY) / 8, (endX - x) / 8];
    context.lineWidth = Math.max((strength * pitch) / 5, 0.5);
    context.globalAlpha = 0.35 + 0.65 * strength;
    context.beginPath();
    context.moveTo(x + asideX, y + asideY);
    context.lineTo(endX + asideX, endY + asideY);
    context.stroke();
  }
  Object.assign(context, { globalAlpha: 1, textAlign: "center" });
  const [wash, muted] = ["wash", "muted"].map(ink);
  for (let id = 0; id < Math.min(rows * chip.columns, chip.cores); id++) {
    const [x, y] = middleOf(id);
    context.fillStyle = wash;
    context.fillRect(x - pitch / 4, y - pitch / 4, pitch / 2, pitch / 2);
    context.fillStyle = muted;
    if (pitch >= LEAST_LABELLED_PITCH) context.fillText(id, x, y);
  }
}

function showMesh() {
  byId("mesh-section").hidden = !meshLinks.length;
  if (!meshLinks.length) return;
  byId("mesh-note").textContent =
    "Messages go along their row first, and keep to the right. A wider line is a busier link. " +
    (report.mesh.is_contended
      ? "Messages on one link take turns."
      : "This chip's rules let messages pass each other, so a load may exceed 100%.");
  const row = ({ from, to, messages, bytes, busy_ns }) => {
    const share = busy_ns / latency;
    const load = [percent(share), meter(Math.min(share, 1), themed("transferring"))];
    return tableRow("td", [`${from} → ${to}`, size(bytes), count(messages), load]);
  };
  const head = make("thead", {}, tableRow("th", ["Cores", "Bytes", "Messages", "Of the latency"]));
  const body = make("tbody", {}, meshLinks.slice(0, MESH_LINKS_LISTED).map(row));
  byId("mesh-links").append(div("links", make("table", {}, head, body)));
  painters.push(paintMesh);
}
