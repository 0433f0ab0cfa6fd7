// Draws the timeline: what the viewport shows, once.

const ACTIVITIES = ["computing", "transferring", "waiting"];
const DIMMED = 0.15;
const LABEL_HEIGHT = 14;
const TICK_DISTANCE = 110;

const layerRgb = new Map(layers.map((layer) => [layer.id, rgbOf(layer.colour)]));

function paintTimeline(view, { byLayer, showsPath, cursorTime }) {
  const context = sizedContext(view.canvas, Math.ceil(ROWS_TOP + view.height) + 8);
  paintLoad(context, view, paintRows(context, view, byLayer));
  paintTimeAxis(context, view);
  paintCoreLabels(context, view);
  if (showsPath) paintPath(context, view);
  if (view.rowHeight >= 1.5 * LABEL_HEIGHT) paintLayerLabels(context, view);
  paintChosenRow(context, view);
  context.fillStyle = ink("muted");
  if (!view.rows.isWhole) paintScrollbar(context, view);
  if (cursorTime !== null) context.fillRect(view.xOf(cursorTime), ROWS_TOP, 1, view.height);
}

/**
 * Each pixel mixes the colours of what happens in it.
 * Gives how many cores, in view or not, compute and transfer in each column.
 */
function paintRows(context, view, byLayer) {
  const { time, rows, rowHeight, width } = view;
  const columns = Math.ceil(width * devicePixelRatio);
  const image = new ImageData(columns, rows.length || 1);
  const load = { computing: new Float32Array(columns), transferring: new Float32Array(columns) };
  const [blue, orange, grey, card] = [...ACTIVITIES, "card"].map((name) => rgbOf(themed(name)));
  view.lanes.forEach((lane, row) => {
    const isInView = view.shows(row);
    const paintPixel = (column, computing, transferring, waiting, layer) => {
      load.computing[column] += computing;
      load.transferring[column] += transferring;
      if (!isInView) return;
      const own = byLayer ? layerRgb.get(layer) : null;
      const strength = chosen.layer && layer !== chosen.layer.id ? DIMMED : 1;
      const at = 4 * ((row - rows.start) * columns + column);
      for (let i = 0; i < 3; i++) {
        const tint =
          computing * ((own ?? blue)[i] - card[i]) +
          transferring * ((own ?? orange)[i] - card[i]) +
          waiting * (grey[i] - card[i]);
        image.data[at + i] = card[i] + strength * tint;
      }
      image.data[at + 3] = 255;
    };
    lane.sample(time.start, time.length / columns, columns, paintPixel);
  });
  const picture = make("canvas", { width: image.width, height: image.height });
  picture.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(picture, LABEL_WIDTH, ROWS_TOP, width, view.height);
  for (let row = rows.start + 1; rowHeight >= 6 && row <= rows.end; row++) {
    context.clearRect(LABEL_WIDTH, Math.round(view.yOf(row)) - 1, width, 1);
  }
  return load;
}

function paintLoad(context, view, { computing, transferring }) {
  const [step, bottom] = [view.width / computing.length, LOAD_TOP + LOAD_HEIGHT];
  const atWork = computing.map((cores, column) => cores + transferring[column]);
  // The sums are a little off, and 2.001 cores must not round up to 3.
  const peak = Math.ceil(most(atWork, (cores) => cores) - 0.01) || 1;
  const area = (colour, values) => {
    context.fillStyle = ink(colour);
    values.forEach((cores, column) => {
      const height = (LOAD_HEIGHT * cores) / peak;
      context.fillRect(LABEL_WIDTH + column * step, bottom - height, step, height);
    });
  };
  context.fillStyle = ink("wash");
  context.fillRect(LABEL_WIDTH, LOAD_TOP, view.width, LOAD_HEIGHT);
  area("transferring", atWork);
  area("computing", computing);
  Object.assign(context, { fillStyle: ink("muted"), textAlign: "right" });
  context.fillText(peak, LABEL_WIDTH - 6, LOAD_TOP + 5);
  context.fillText("at work", LABEL_WIDTH - 6, LOAD_TOP + LOAD_HEIGHT / 2);
  context.fillText("0", LABEL_WIDTH - 6, bottom - 4);
}

function paintTimeAxis(context, view) {
  const { time } = view;
  Object.assign(context, { fillStyle: ink("muted"), textAlign: "left" });
  const step = roundStep((TICK_DISTANCE * time.length) / view.width);
  for (let tick = Math.ceil(time.start / step); tick * step <= time.end; tick++) {
    const [x, text] = [Math.floor(view.xOf(tick * step)), duration(tick * step, view.digits)];
    context.fillRect(x, 4, 1, LOAD_TOP - 4);
    const fits = x + 4 + context.measureText(text).width < view.canvas.clientWidth;
    if (fits) context.fillText(text, x + 4, 10);
  }
}

/** As many labels as fit beside the chosen core's, and each core's main layer as a stripe. */
function paintCoreLabels(context, view) {
  const { rowHeight } = view;
  const every = rowHeight >= LABEL_HEIGHT ? 1 : Math.ceil((1.5 * LABEL_HEIGHT) / rowHeight);
  const chosenRow = view.rowOf(chosen.core);
  const chosenTop = view.shows(chosenRow) ? view.yOf(chosenRow) : Infinity;
  const muted = ink("muted");
  context.textAlign = "right";
  view.lanesInView.forEach(({ core }, index) => {
    const top = ROWS_TOP + index * rowHeight;
    context.fillStyle = core.colour;
    context.fillRect(LABEL_WIDTH - 8, top, 5, rowHeight);
    const isCovered = Math.abs(top - chosenTop) < LABEL_HEIGHT;
    if (index % every || isCovered) return;
    context.fillStyle = muted;
    context.fillText(`core ${core.id}`, LABEL_WIDTH - 12, top + rowHeight / 2);
  });
}

/** Names the layer of each span of work that is wide enough. */
function paintLayerLabels(context, view) {
  const { time, width } = view;
  const widths = new Map(layers.map(({ id, label }) => [id, context.measureText(label).width + 8]));
  const [plate, text] = [ink("card"), ink("text")];
  context.textAlign = "left";
  view.lanesInView.forEach((lane, index) => {
    const top = ROWS_TOP + index * view.rowHeight + 2;
    for (const { start, end, layer } of lane.workBetween(time.start, time.end)) {
      const left = view.xOf(start, width) + 2;
      if (layer < 0 || left + widths.get(layer) > view.xOf(end, width)) continue;
      Object.assign(context, { fillStyle: plate, globalAlpha: 0.8 });
      context.fillRect(left, top, widths.get(layer) - 2, LABEL_HEIGHT);
      Object.assign(context, { fillStyle: text, globalAlpha: 1 });
      context.fillText(layerById.get(layer).label, left + 3, top + LABEL_HEIGHT / 2 + 0.5);
    }
  });
}

/** Stretches are drawn strongly, and the hand-overs between them faintly. */
function paintPath(context, view) {
  const { time, width } = view;
  const middles = new Map(view.lanes.map((lane, row) => [lane.core.id, view.yOf(row + 0.5)]));
  const [stretches, whole] = [new Path2D(), new Path2D()];
  for (const [core, from, to] of report.critical_path) {
    if (to < time.start || from > time.end) continue;
    const [left, right, y] = [view.xOf(from, width), view.xOf(to, width), middles.get(core)];
    stretches.moveTo(left, y);
    whole.lineTo(left, y);
    for (const path of [stretches, whole]) path.lineTo(right, y);
  }
  const rowsInView = new Path2D();
  rowsInView.rect(LABEL_WIDTH, ROWS_TOP, width, view.height);
  context.save();
  context.clip(rowsInView);
  context.strokeStyle = ink("path");
  Object.assign(context, { lineWidth: 1, globalAlpha: 0.3 }).stroke(whole);
  Object.assign(context, { lineWidth: 2, globalAlpha: 1 }).stroke(stretches);
  context.restore();
}

/** A frame around the row, and its label in reverse. */
function paintChosenRow(context, view) {
  const row = view.rowOf(chosen.core);
  if (!view.shows(row)) return;
  const [top, middle] = [view.yOf(row), view.yOf(row + 0.5)];
  context.fillStyle = context.strokeStyle = ink("text");
  context.strokeRect(LABEL_WIDTH - 9.5, top - 0.5, view.width + 10, view.rowHeight + 1);
  context.beginPath();
  context.roundRect(0, middle - LABEL_HEIGHT / 2 - 1, LABEL_WIDTH - 9, LABEL_HEIGHT + 2, 3);
  context.fill();
  Object.assign(context, { fillStyle: ink("card"), textAlign: "right" });
  context.fillText(`core ${chosen.core.id}`, LABEL_WIDTH - 12, middle);
}

function paintScrollbar(context, { rows, width, height }) {
  const length = Math.max((height * rows.length) / rows.whole, 8);
  const top = ROWS_TOP + ((height - length) * rows.start) / (rows.whole - rows.length);
  context.fillRect(LABEL_WIDTH + width + SCROLLBAR_WIDTH / 2, top, SCROLLBAR_WIDTH / 2, length);
}
