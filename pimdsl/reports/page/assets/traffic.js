// Bytes between cores, and to and from global memory: a matrix, and its heaviest links.

const CORE_LINKS_LISTED = 8;
const MEMORY_LINKS_LISTED = 4;
const AXIS_WIDTH = 52;
const MEMORY_BAND = 10;
const MEMORY_GAP = 6;
const LARGEST_TRAFFIC_CELL = 72;

/** A row for each sender and a column for each receiver. Global memory comes first on both axes. */
class TrafficMatrix {
  canvas = byId("traffic");
  first = AXIS_WIDTH + MEMORY_BAND + MEMORY_GAP;
  /** The cells that have traffic, row by row. */
  cells = links
    .flatMap(({ a, b, there, back }) => [
      { from: a, to: b, bytes: there, back },
      { from: b, to: a, bytes: back, back: there },
    ])
    .filter((cell) => cell.bytes)
    .sort((x, y) => x.from - y.from || x.to - y.to);
  cursor = best(this.cells, (cell) => cell.bytes);

  constructor() {
    const { canvas, cells } = this;
    const along = (step) => cells[cells.indexOf(this.cursor) + step];
    onKeys(canvas, {
      ArrowLeft: () => this.moveTo(along(-1)),
      ArrowRight: () => this.moveTo(along(1)),
      ArrowUp: () => this.moveTo(this.nextRow(cells.findLast((c) => c.from < this.cursor.from))),
      ArrowDown: () => this.moveTo(this.nextRow(cells.find((c) => c.from > this.cursor.from))),
    });
    canvas.onclick = (event) => this.moveTo(this.cellAt(event.offsetX, event.offsetY));
    const describe = (x, y) => this.describe(this.cellAt(x, y));
    explain(canvas, describe, () => (this.cursor ? this.middleOf(this.cursor) : [0, 0]));
  }

  get cellSize() {
    return Math.min(
      (this.canvas.clientWidth - this.first - 2) / cores.length,
      LARGEST_TRAFFIC_CELL,
    );
  }

  /** The start and the width of a node's row or column. */
  band(node, cellSize = this.cellSize) {
    if (node === GLOBAL_MEMORY) return [AXIS_WIDTH, MEMORY_BAND];
    return [this.first + node * cellSize, cellSize];
  }

  middleOf({ from, to }) {
    return [to, from].map((node) => this.band(node)).map(([start, width]) => start + width / 2);
  }

  cellAt(x, y) {
    if (Math.min(x, y) < AXIS_WIDTH) return undefined;
    const nodeAt = (at) => Math.max(Math.floor((at - this.first) / this.cellSize), GLOBAL_MEMORY);
    const [from, to] = [nodeAt(y), nodeAt(x)];
    return this.cells.find((cell) => cell.from === from && cell.to === to);
  }

  /** Of the cells in the row of `member`, the one nearest to the cursor's column. */
  nextRow(member) {
    const row = this.cells.filter((cell) => cell.from === member?.from);
    return best(row, (cell) => -Math.abs(cell.to - this.cursor.to));
  }

  moveTo(cell) {
    this.cursor = cell ?? this.cursor;
    this.paint();
  }

  describe(cell) {
    if (!cell) return "";
    const { from, to, bytes, back } = cell;
    return `From ${nodeName(from)} to ${nodeName(to)}\n${size(bytes)}, and ${size(back)} back`;
  }

  paint() {
    const { first, cellSize } = this;
    const side = cellSize * cores.length;
    const context = sizedContext(this.canvas, Math.ceil(first + side) + 2);
    context.fillStyle = ink("wash");
    context.fillRect(first, first, side, side);
    context.fillRect(AXIS_WIDTH, first, MEMORY_BAND, side);
    context.fillRect(first, AXIS_WIDTH, side, MEMORY_BAND);
    this.paintCells(context, cellSize);
    this.paintAxes(context, cellSize);
    if (this.cursor) {
      const [[y, height], [x, width]] = [this.band(this.cursor.from), this.band(this.cursor.to)];
      context.strokeStyle = ink("text");
      context.strokeRect(x - 1, y - 1, width + 2, height + 2);
    }
    byId("traffic-cell").textContent = this.describe(this.cursor).replace("\n", ": ");
  }

  /** The lightest cell has a quarter of the colour, so that it still shows. */
  paintCells(context, cellSize) {
    const high = most(this.cells, (cell) => cell.bytes);
    const low = this.cells.reduce((least, cell) => Math.min(least, cell.bytes), high);
    const gap = cellSize > 12 ? 1 : 0;
    context.fillStyle = ink("transferring");
    for (const { from, to, bytes } of this.cells) {
      const [[y, height], [x, width]] = [this.band(from, cellSize), this.band(to, cellSize)];
      const strength = high > low ? Math.log(bytes / low) / Math.log(high / low) : 1;
      context.globalAlpha = 0.25 + 0.75 * strength;
      context.fillRect(x, y, Math.max(width - gap, 1), Math.max(height - gap, 1));
    }
    context.globalAlpha = 1;
  }

  paintAxes(context, cellSize) {
    context.fillStyle = ink("muted");
    for (let core = 0; core < cores.length; core += Math.max(roundStep(30 / cellSize), 1)) {
      const middle = this.band(core)[0] + cellSize / 2;
      const inside = Math.min(
        middle,
        this.canvas.clientWidth - context.measureText(core).width / 2,
      );
      Object.assign(context, { textAlign: "center" }).fillText(core, inside, AXIS_WIDTH - 10);
      // The row of core 0 is too close to that of global memory for both to have a label.
      if (middle < AXIS_WIDTH + 2 * MEMORY_BAND) continue;
      Object.assign(context, { textAlign: "right" }).fillText(core, AXIS_WIDTH - 6, middle);
    }
    context.textAlign = "right";
    context.fillText("memory", AXIS_WIDTH - 6, AXIS_WIDTH + MEMORY_BAND / 2);
    context.textAlign = "left";
    context.fillText("From the row's core to the column's", AXIS_WIDTH, 18);
  }
}

function showTraffic() {
  const { bytes, link_count } = report.traffic;
  byId("traffic-note").textContent =
    `${size(bytes.between_cores)} between cores, ${size(bytes.loaded)} from global memory and ` +
    `${size(bytes.stored)} to it. Stronger colour is more bytes, on a log scale.` +
    (links.length < link_count ? ` Only the heaviest ${count(links.length)} links are shown.` : "");
  byId("core-links").append(
    linkTable(
      links.filter(({ a }) => a !== GLOBAL_MEMORY),
      CORE_LINKS_LISTED,
      ["Cores", "There", "Back"],
      ({ a, b, there, back }) => [`${a} ↔ ${b}`, there, back],
    ),
  );
  byId("memory-links").append(
    linkTable(
      links.filter(({ a }) => a === GLOBAL_MEMORY),
      MEMORY_LINKS_LISTED,
      ["Core", "Loaded", "Stored"],
      ({ b, there, back }) => [b, there, back],
    ),
  );
  const matrix = new TrafficMatrix();
  painters.push(() => matrix.paint());
}
