// The timeline: a row for each core, under a chart of how many are at work.

const LABEL_WIDTH = 70;
const LOAD_TOP = 22;
const LOAD_HEIGHT = 44;
const ROWS_TOP = LOAD_TOP + LOAD_HEIGHT + 10;
const SHORTEST_VIEW_NS = 10;
const ACTIVITIES = ["computing", "transferring", "waiting"];

class Timeline {
  constructor(lanes) {
    this.canvas = byId("timeline");
    this.lanes = lanes;
    this.rowHeight = clamp(Math.floor(460 / lanes.length), 1, 22);
    this.layerColours = new Map(layers.map((layer) => [layer.id, rgbOf(layer.colour)]));
    [this.start, this.span] = [0, latency];
    this.listen();
    explain(this.canvas, (event) => this.describe(event));
    const grain = report.timeline.grain_ns;
    if (grain) byId("grain").textContent = `Activity within ${duration(grain, 2)} is averaged.`;
  }

  get width() {
    return Math.max(this.canvas.clientWidth - LABEL_WIDTH, 1);
  }

  timeAt(x) {
    return this.start + clamp((x - LABEL_WIDTH) / this.width, 0, 1) * this.span;
  }

  xOf(time) {
    return LABEL_WIDTH + ((time - this.start) / this.span) * this.width;
  }

  laneAt(y) {
    return this.lanes[Math.floor((y - ROWS_TOP) / this.rowHeight)];
  }

  show(start, span) {
    this.span = Math.min(Math.max(span, SHORTEST_VIEW_NS), latency);
    this.start = clamp(start, 0, latency - this.span);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.paint());
  }

  zoom(factor, around = this.start + this.span / 2) {
    const span = Math.max(this.span * factor, SHORTEST_VIEW_NS);
    this.show(around - ((around - this.start) * span) / this.span, span);
  }

  move(share) {
    this.show(this.start + share * this.span, this.span);
  }

  listen() {
    const keys = {
      "+": () => this.zoom(1 / 2),
      "-": () => this.zoom(2),
      0: () => this.show(0, latency),
      ArrowLeft: () => this.move(-0.2),
      ArrowRight: () => this.move(0.2),
    };
    byId("zoom-in").onclick = keys["+"];
    byId("zoom-out").onclick = keys["-"];
    byId("zoom-all").onclick = this.canvas.ondblclick = keys[0];
    for (const id of ["show-path", "colour-by", "order-by"]) byId(id).onchange = () => this.paint();
    this.canvas.onkeydown = (event) => keys[event.key]?.();
    this.canvas.onpointerdown = (event) => event.button === 0 && this.drag(event);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  wheel(event) {
    const { deltaX, deltaY } = event;
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(clamp(deltaY, -50, 50) / 100), this.timeAt(event.offsetX));
    } else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      this.move((deltaX || deltaY) / this.width);
    } else return;
    event.preventDefault();
  }

  /** Dragging zooms to a range; a click chooses a core. */
  drag(down) {
    const { canvas } = this;
    const brush = byId("brush");
    const range = (event) =>
      [down.offsetX, event.offsetX].map((x) => this.timeAt(x)).sort((a, b) => a - b);
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      const [left, right] = range(event).map((time) => this.xOf(time));
      Object.assign(brush.style, { left: `${left}px`, width: `${right - left}px` });
      brush.hidden = false;
    };
    canvas.onpointerup = (event) => {
      const [[from, to], lane] = [range(event), this.laneAt(event.offsetY)];
      if (Math.abs(event.offsetX - down.offsetX) > 4) this.show(from, to - from);
      else if (lane) choose({ core: lane.core });
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = canvas.onpointerup = null;
      brush.hidden = true;
    };
  }

  describe({ offsetX, offsetY }) {
    const [lane, time] = [this.laneAt(offsetY), this.timeAt(offsetX)];
    if (!lane) return null;
    let doing = "finished";
    lane.sample(time, this.span / this.width, 1, (_, computing, transferring, waiting, layer) => {
      const shares = [computing, transferring, waiting].map((share, i) =>
        share >= 0.005 ? `${percent(share)} ${ACTIVITIES[i]}` : [],
      );
      doing = `${layerById.get(layer)?.name ?? ""}\n${shares.flat().join(", ")}`;
    });
    return `Core ${lane.core} at ${duration(time, this.digits)}\n${doing}`;
  }

  /** Enough significant digits to tell the times in view apart. */
  get digits() {
    return 4 + Math.floor(Math.log10((this.start + this.span) / this.span));
  }

  paint() {
    const key = byId("order-by").value === "time" ? "centre" : "core";
    this.lanes.sort((a, b) => a[key] - b[key]);
    const context = sizedContext(this.canvas, ROWS_TOP + this.lanes.length * this.rowHeight + 6);
    this.paintLoad(context, this.paintRows(context));
    this.paintLabels(context);
    if (byId("show-path").checked) this.paintPath(context);
    const [from, to] = [this.start, this.start + this.span].map((t) => duration(t, this.digits));
    byId("range").textContent = `${from} to ${to}.`;
    const named = byId("colour-by").value === "layer" ? ["waiting"] : ACTIVITIES;
    const only = layerById.get(chosen.layer);
    byId("timeline-legend").replaceChildren(
      ...named.map((name) => legendEntry(themed(name), name[0].toUpperCase() + name.slice(1))),
      only ? make("button", { onclick: () => choose({ layer: null }) }, `${only.name} ×`) : "",
    );
  }

  /** Each pixel mixes the colours of what happens in it. Gives the cores at work in each column. */
  paintRows(context) {
    const { lanes, rowHeight } = this;
    const columns = Math.ceil(this.width * devicePixelRatio);
    const image = new ImageData(columns, lanes.length || 1);
    const load = [new Float32Array(columns), new Float32Array(columns)];
    const [blue, orange, grey, card] = [...ACTIVITIES, "card"].map((name) => rgbOf(themed(name)));
    const byLayer = byId("colour-by").value === "layer";
    lanes.forEach((lane, row) =>
      lane.sample(this.start, this.span / columns, columns, (column, c, t, w, layer) => {
        const own = byLayer ? this.layerColours.get(layer) : null;
        const strength = isDimmed(layer) ? 0.15 : 1;
        const at = 4 * (row * columns + column);
        for (let i = 0; i < 3; i++) {
          const mixed = c * (own ?? blue)[i] + t * (own ?? orange)[i] + w * grey[i];
          image.data[at + i] = card[i] + strength * (mixed - (c + t + w) * card[i]);
        }
        image.data[at + 3] = 255;
        load[0][column] += c;
        load[1][column] += t;
      }),
    );
    const rows = make("canvas", { width: image.width, height: image.height });
    rows.getContext("2d").putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(rows, LABEL_WIDTH, ROWS_TOP, this.width, lanes.length * rowHeight);
    for (let row = 1; rowHeight >= 6 && row <= lanes.length; row++) {
      context.clearRect(LABEL_WIDTH, ROWS_TOP + row * rowHeight - 1, this.width, 1);
    }
    return load;
  }

  paintLoad(context, [computing, transferring]) {
    const [step, bottom] = [this.width / computing.length, LOAD_TOP + LOAD_HEIGHT];
    const peak =
      Math.ceil(most([...computing.keys()], (i) => computing[i] + transferring[i]) - 0.01) || 1;
    const area = (colour, atWork) => {
      context.fillStyle = ink(colour);
      for (let column = 0; column < computing.length; column++) {
        const height = (LOAD_HEIGHT * atWork(column)) / peak;
        context.fillRect(LABEL_WIDTH + column * step, bottom - height, step, height);
      }
    };
    area("wash", () => peak);
    area("transferring", (column) => computing[column] + transferring[column]);
    area("computing", (column) => computing[column]);
    Object.assign(context, { fillStyle: ink("muted"), textAlign: "right" });
    context.fillText(peak, LABEL_WIDTH - 6, LOAD_TOP + 5);
    context.fillText("at work", LABEL_WIDTH - 6, LOAD_TOP + LOAD_HEIGHT / 2);
    context.fillText("0", LABEL_WIDTH - 6, bottom - 4);
  }

  paintLabels(context) {
    Object.assign(context, { fillStyle: ink("muted"), textAlign: "left" });
    const step = roundStep((110 * this.span) / this.width);
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.span; tick++) {
      const [x, text] = [Math.floor(this.xOf(tick * step)), duration(tick * step, this.digits)];
      context.fillRect(x, 4, 1, LOAD_TOP - 4);
      if (x + 4 + context.measureText(text).width < this.canvas.clientWidth) {
        context.fillText(text, x + 4, 10);
      }
    }
    context.textAlign = "right";
    const every = Math.ceil(20 / this.rowHeight);
    this.lanes.forEach((lane, row) => {
      const top = ROWS_TOP + row * this.rowHeight;
      if (row % every === 0)
        context.fillText(`core ${lane.core}`, LABEL_WIDTH - 12, top + this.rowHeight / 2);
    });
    this.lanes.forEach((lane, row) => {
      context.fillStyle = mainLayer(cores[lane.core]).colour;
      context.fillRect(LABEL_WIDTH - 8, ROWS_TOP + row * this.rowHeight, 5, this.rowHeight);
    });
  }

  /** Stretches are drawn strongly, and the hand-overs between them faintly. */
  paintPath(context) {
    const middles = new Map(
      this.lanes.map((lane, row) => [lane.core, ROWS_TOP + (row + 0.5) * this.rowHeight]),
    );
    const [stretches, whole] = [new Path2D(), new Path2D()];
    for (const [core, from, to] of report.critical_path) {
      if (to < this.start || from > this.start + this.span) continue;
      const [left, right] = [from, to].map((t) =>
        this.xOf(clamp(t, this.start, this.start + this.span)),
      );
      stretches.moveTo(left, middles.get(core));
      whole.lineTo(left, middles.get(core));
      for (const path of [stretches, whole]) path.lineTo(right, middles.get(core));
    }
    context.strokeStyle = ink("path");
    Object.assign(context, { lineWidth: 1, globalAlpha: 0.3 }).stroke(whole);
    Object.assign(context, { lineWidth: 2, globalAlpha: 1 }).stroke(stretches);
  }
}
