// The timeline's controls: its buttons, the pointer, the wheel and the keys.

const CURSOR_STEP = 1 / 20;
const ROWS_AROUND_CORE = 10;
// A drag zooms an axis only if it goes this many pixels along it. A hand wobbles up and down.
const LEAST_DRAG = { x: 5, y: 14 };

class Timeline {
  canvas = byId("timeline");
  /** The time that the keys point at, in the chosen core's row. */
  cursor = latency / 2;
  /** Rows that the wheel has turned by, but that do not yet make a whole one. */
  wheelRows = 0;

  constructor(lanes) {
    this.view = new Viewport(this.canvas, lanes);
    this.orderRows();
    this.listen();
    this.showLayerKey();
    whenCoreChanges(() => this.view.rows.include(this.chosenRow));
    explain(
      this.canvas,
      (x, y) => this.describe(x, y),
      () => this.cursorPlace(),
    );
    const grain = report.timeline.grain_ns;
    if (grain) byId("grain").textContent = `Activity within ${duration(grain, 2)} is averaged.`;
    byId("timeline-legend").append(
      ...ACTIVITIES.map((name) => legendEntry(themed(name), name[0].toUpperCase() + name.slice(1))),
    );
  }

  listen() {
    const { canvas } = this;
    const actions = {
      "+": () => this.zoomTime(1 / 2),
      "=": () => this.zoomTime(1 / 2),
      "-": () => this.zoomTime(2),
      "]": () => this.zoomRows(1 / 2),
      "[": () => this.zoomRows(2),
      0: () => this.showWhole(),
      ArrowLeft: () => this.moveCursor(-CURSOR_STEP),
      ArrowRight: () => this.moveCursor(CURSOR_STEP),
      ArrowUp: () => this.chooseRow(this.chosenRow - 1),
      ArrowDown: () => this.chooseRow(this.chosenRow + 1),
    };
    onKeys(canvas, actions);
    const buttons = {
      "zoom-in": "+",
      "zoom-out": "-",
      "rows-in": "]",
      "rows-out": "[",
      "zoom-all": 0,
    };
    for (const [id, key] of Object.entries(buttons)) byId(id).onclick = actions[key];
    byId("show-path").onchange = byId("colour-by").onchange = () => this.paint();
    byId("order-by").onchange = () => this.orderRows();
    canvas.ondblclick = () => this.showWhole();
    canvas.onfocus = canvas.onblur = () => this.paintSoon();
    canvas.onpointerdown = (event) => event.button === 0 && this.drag(event);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  orderRows() {
    const key = byId("order-by").value === "time" ? (lane) => lane.centre : (lane) => lane.core.id;
    this.view.lanes.sort((a, b) => key(a) - key(b));
    this.view.rows.include(this.chosenRow);
    this.paintSoon();
  }

  get chosenRow() {
    return Math.max(this.view.rowOf(chosen.core), 0);
  }

  /** The cursor and the chosen row, or the nearest ones in view. */
  get focusPoint() {
    const { time, rows } = this.view;
    const isInView = this.cursor >= time.start && this.cursor <= time.end;
    return [isInView ? this.cursor : time.middle, clamp(this.chosenRow, rows.start, rows.end - 1)];
  }

  cursorPlace() {
    const [time, row] = this.focusPoint;
    return [this.view.xOf(time), this.view.yOf(row + 0.5)];
  }

  zoomTime(factor, around = this.focusPoint[0]) {
    this.view.time.resize(this.view.time.length * factor, around);
    this.paintSoon();
  }

  zoomRows(factor, around = this.focusPoint[1]) {
    const { rows } = this.view;
    const round = factor < 1 ? Math.floor : Math.ceil;
    rows.resize(round(rows.length * factor), around + 0.5);
    rows.include(around);
    this.paintSoon();
  }

  showWhole() {
    for (const axis of [this.view.time, this.view.rows]) axis.show(0, axis.whole);
    this.paintSoon();
  }

  moveCursor(share) {
    const { time } = this.view;
    this.cursor = clamp(this.focusPoint[0] + share * time.length, 0, latency);
    time.centre(this.cursor);
    this.paintSoon();
  }

  chooseRow(row) {
    const lane = this.view.lanes[row];
    if (lane) choose({ core: lane.core });
  }

  /** For other panels: zooms to a core and its neighbours, and takes the user there. */
  showCore(core) {
    this.showWhole();
    this.view.rows.centre(this.view.rowOf(core) + 0.5, ROWS_AROUND_CORE);
    this.comeIntoView();
  }

  /** For other panels: zooms to the time and the cores of a layer, and takes the user there. */
  showLayer(layer) {
    const { time, rows, lanes } = this.view;
    // A layer that no core computes has only cores that move its data.
    const isOwn = ({ core }) =>
      layer.cores ? shareOf(core, layer)?.computes : shareOf(core, layer);
    const [first, last] = [lanes.findIndex(isOwn), lanes.findLastIndex(isOwn)];
    this.showWhole();
    rows.show(first, last + 1 - first);
    if (layer.end_ns) time.show(layer.start_ns, layer.end_ns - layer.start_ns);
    if (!this.view.shows(this.chosenRow)) this.chooseRow(first);
    this.comeIntoView();
  }

  comeIntoView() {
    this.paint();
    this.canvas.closest("section").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  wheel(event) {
    const { view } = this;
    const { deltaX, deltaY } = event;
    const factor = Math.exp(clamp(deltaY, -50, 50) / 100);
    if (event.ctrlKey || event.metaKey) this.zoomTime(factor, view.timeAt(event.offsetX));
    else if (event.altKey) this.zoomRows(factor, view.rowAt(event.offsetY));
    else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      view.time.show(view.time.start + ((deltaX || deltaY) / view.width) * view.time.length);
    } else if (deltaY < 0 ? view.rows.start > 0 : view.rows.end < view.rows.whole) {
      this.wheelRows += deltaY / view.rowHeight;
      view.rows.show(view.rows.start + Math.trunc(this.wheelRows));
      this.wheelRows %= 1;
    } else return; // past the first or the last row, the page scrolls
    event.preventDefault();
    this.paintSoon();
  }

  /** The times and the rows that a drag covers, each as [start, end], or null for all in view. */
  dragged(down, { offsetX: x, offsetY: y }) {
    const { view } = this;
    const [left, right] = [Math.min(x, down.x), Math.max(x, down.x)];
    const [top, bottom] = [Math.min(y, down.y), Math.max(y, down.y)];
    const [start, end] = [view.timeAt(left), view.timeAt(right)];
    const isTall = bottom - top >= LEAST_DRAG.y && bottom > ROWS_TOP;
    return {
      times: right - left >= LEAST_DRAG.x && start < end ? [start, end] : null,
      rows: isTall ? [view.rowAt(top), view.rowAt(bottom) + 1] : null,
    };
  }

  /** Dragging zooms to a box; a click chooses a core. */
  drag({ offsetX: x, offsetY: y, pointerId }) {
    const { canvas, view } = this;
    const brush = byId("brush");
    canvas.setPointerCapture(pointerId);
    canvas.onpointermove = (event) => {
      const { times, rows } = this.dragged({ x, y }, event);
      const [left, right] = (times ?? [view.time.start, view.time.end]).map((t) => view.xOf(t));
      const [top, bottom] = (rows ?? [view.rows.start, view.rows.end]).map((r) => view.yOf(r));
      const box = { left, top, width: right - left, height: bottom - top };
      for (const [side, pixels] of Object.entries(box)) brush.style[side] = `${pixels}px`;
      brush.hidden = !times && !rows;
    };
    canvas.onpointerup = (event) => {
      const { times, rows } = this.dragged({ x, y }, event);
      if (times) view.time.show(times[0], times[1] - times[0]);
      if (rows) view.rows.show(rows[0], rows[1] - rows[0]);
      if (!times && !rows && y >= ROWS_TOP) {
        this.cursor = view.timeAt(x);
        this.chooseRow(view.rowAt(y));
      }
      this.paintSoon();
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = canvas.onpointerup = null;
      brush.hidden = true;
    };
  }

  describe(x, y) {
    const { view } = this;
    const [lane, time] = [view.lanes[view.rowAt(y)], view.timeAt(x)];
    if (!lane || y < ROWS_TOP) return "";
    let doing = ["finished"];
    lane.sample(
      time,
      view.time.length / view.width,
      1,
      (_, computing, transferring, waiting, id) => {
        const shares = [computing, transferring, waiting].flatMap((share, i) =>
          share >= 0.005 ? `${percent(share)} ${ACTIVITIES[i]}` : [],
        );
        if (shares.length) doing = [layerById.get(id)?.label, shares.join(", ")];
      },
    );
    const title = `Core ${lane.core.id} at ${duration(time, view.digits)}`;
    return [title, ...doing].filter(Boolean).join("\n");
  }

  /** The key to colouring by layer. Each entry chooses its layer. */
  showLayerKey() {
    const entry = (layer) => {
      const element = button([swatch(layer.colour), layer.label], () => toggleLayer(layer));
      painters.push(() => markChosen(element, layer === chosen.layer));
      return layer.label === layer.name ? element : explain(element, () => layer.name);
    };
    byId("layer-key").append(...layers.map(entry));
    arrowKeysAmong(byId("layer-key"), "button");
  }

  paintSoon() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { view } = this;
    const byLayer = byId("colour-by").value === "layer";
    const cursorTime = this.canvas.matches(":focus-visible") ? this.focusPoint[0] : null;
    paintTimeline(view, { byLayer, showsPath: byId("show-path").checked, cursorTime });
    byId("layer-key").hidden = !byLayer;
    byId("timeline-legend").classList.toggle("only-waiting", byLayer);
    const [from, to] = [view.time.start, view.time.end].map((t) => duration(t, view.digits));
    byId("range").textContent = `${from} to ${to}`;
    const all = counted(view.rows.whole, "core");
    byId("rows").textContent = view.rows.isWhole ? all : `${count(view.rows.length)} of ${all}`;
    byId("timeline-core").textContent = chosen.core
      ? describeCore(chosen.core).replaceAll("\n", " · ")
      : "";
    tip.refresh();
  }
}
