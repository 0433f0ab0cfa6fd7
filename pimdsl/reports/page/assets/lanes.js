// What each core does when: unpacks the work of `packing.py`, and sums it over ranges of time.

const WHOLE = 255;

class Lane {
  /** Segment i lasts from `times[i]` to `times[i + 1]`. The sums run up to each of those times. */
  constructor(core, lengths, layerIds, computing, transferring) {
    const sums = (share) => {
      const running = new Float64Array(lengths.length + 1);
      lengths.forEach((length, i) => (running[i + 1] = running[i] + length * share(i)));
      return running;
    };
    this.core = core;
    this.layerIds = layerIds;
    this.times = sums(() => 1);
    this.computing = sums((i) => computing[i] / WHOLE);
    this.transferring = sums((i) => transferring[i] / WHOLE);
    this.end = this.times.at(-1);
    const work = this.computing.at(-1) + this.transferring.at(-1);
    const moment = sums((i) => (this.times[i] * (computing[i] + transferring[i])) / WHOLE);
    this.centre = moment.at(-1) / (work || 1);
  }

  segmentAt(time) {
    let [low, high] = [0, this.layerIds.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.times[middle] <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The segments in a range of time in which the core mostly works. */
  *workBetween(from, to) {
    const { times, computing, transferring, layerIds } = this;
    for (let i = this.segmentAt(from); i < layerIds.length && times[i] < to; i++) {
      const [start, end] = [times[i], times[i + 1]];
      const work = computing[i + 1] - computing[i] + transferring[i + 1] - transferring[i];
      if (work > (end - start) / 2) yield { start, end, layer: layerIds[i] };
    }
  }

  /** Calls `visit(column, computing, transferring, waiting, layer)` with the shares of each step. */
  sample(start, step, columns, visit) {
    const { times, computing, transferring } = this;
    let [lastComputed, lastTransferred, lastTime] = [0, 0, 0];
    for (let column = -1; column < columns && lastTime < this.end; column++) {
      const time = Math.min(start + (column + 1) * step, this.end);
      const i = this.segmentAt(time);
      const part = (time - times[i]) / (times[i + 1] - times[i] || 1);
      const computed = computing[i] + part * (computing[i + 1] - computing[i]);
      const transferred = transferring[i] + part * (transferring[i + 1] - transferring[i]);
      if (column >= 0) {
        const [c, t] = [(computed - lastComputed) / step, (transferred - lastTransferred) / step];
        const layer = this.layerIds[this.segmentAt((lastTime + time) / 2)];
        visit(column, c, t, Math.max((time - lastTime) / step - c - t, 0), layer);
      }
      lastComputed = computed;
      lastTransferred = transferred;
      lastTime = time;
    }
  }
}

async function unpackLanes({ counts, data }) {
  const packed = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const total = sum(counts);
  const columns = [
    new Float32Array(buffer, 0, total),
    new Int32Array(buffer, 4 * total, total),
    new Uint8Array(buffer, 8 * total, total),
    new Uint8Array(buffer, 9 * total, total),
  ];
  let end = 0;
  return counts.flatMap((length, id) => {
    end += length;
    const own = columns.map((column) => column.subarray(end - length, end));
    return length ? new Lane(cores[id], ...own) : [];
  });
}
