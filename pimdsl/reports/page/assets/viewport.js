// Which part of the run the timeline shows, and where on its canvas. From the top, the canvas has
// the time axis, a chart of how many cores are at work, and a row for each core in view.

const LABEL_WIDTH = 76;
const SCROLLBAR_WIDTH = 8;
const LOAD_TOP = 22;
const LOAD_HEIGHT = 44;
const ROWS_TOP = LOAD_TOP + LOAD_HEIGHT + 10;
const ROWS_HEIGHT = 440;
const TALLEST_ROW = 44;
const SHORTEST_VIEW_NS = 10;

/** The part of an axis from `start` to `end`, within 0 to `whole`. */
class Interval {
  constructor(whole, shortest, snap = (value) => value) {
    Object.assign(this, { whole, shortest, snap, start: 0, length: whole });
  }

  get end() {
    return this.start + this.length;
  }

  get middle() {
    return this.start + this.length / 2;
  }

  get isWhole() {
    return this.length === this.whole;
  }

  show(start, length = this.length) {
    this.length = clamp(this.snap(length), this.shortest, this.whole);
    this.start = clamp(this.snap(start), 0, this.whole - this.length);
  }

  centre(on, length = this.length) {
    this.show(on - length / 2, length);
  }

  /** The point `fixed` stays where it is on the screen. */
  resize(length, fixed) {
    const share = (fixed - this.start) / this.length;
    this.show(0, length);
    this.show(fixed - share * this.length);
  }

  /** Moves no more than it takes to show the unit that begins at `start`. */
  include(start) {
    this.show(clamp(this.start, start + 1 - this.length, start));
  }
}

class Viewport {
  constructor(canvas, lanes) {
    this.canvas = canvas;
    this.lanes = lanes;
    this.time = new Interval(latency, SHORTEST_VIEW_NS);
    this.rows = new Interval(lanes.length, 1, Math.round);
    // Whole pixels for each row keep the picture of the whole run even.
    const rowHeight = clamp(Math.floor(ROWS_HEIGHT / (lanes.length || 1)), 1, TALLEST_ROW / 2);
    this.room = lanes.length * rowHeight;
  }

  get width() {
    return Math.max(this.canvas.clientWidth - LABEL_WIDTH - SCROLLBAR_WIDTH, 1);
  }

  get rowHeight() {
    return Math.min(this.room / this.rows.length || 1, TALLEST_ROW);
  }

  /** Of all rows in view. */
  get height() {
    return this.rows.length * this.rowHeight;
  }

  get lanesInView() {
    return this.lanes.slice(this.rows.start, this.rows.end);
  }

  /** Enough significant digits to tell the times in view apart. */
  get digits() {
    return 4 + Math.floor(Math.log10(this.time.end / this.time.length));
  }

  timeAt(x) {
    return this.time.start + clamp((x - LABEL_WIDTH) / this.width, 0, 1) * this.time.length;
  }

  xOf(time, width = this.width) {
    return LABEL_WIDTH + clamp((time - this.time.start) / this.time.length, 0, 1) * width;
  }

  /** The nearest row in view. */
  rowAt(y) {
    const row = Math.floor((y - ROWS_TOP) / this.rowHeight);
    return this.rows.start + clamp(row, 0, this.rows.length - 1);
  }

  yOf(row) {
    return ROWS_TOP + (row - this.rows.start) * this.rowHeight;
  }

  shows(row) {
    return row >= this.rows.start && row < this.rows.end;
  }

  /** -1 for a core that does nothing that takes time. */
  rowOf(core) {
    return this.lanes.findIndex((lane) => lane.core === core);
  }
}
