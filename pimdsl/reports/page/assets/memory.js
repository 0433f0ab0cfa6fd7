// The peak of each core's local memory.

const CORE_NUMBERS_SHOWN = 12;

function showMemory() {
  const highest = most(cores, (core) => core.peak_bytes);
  if (!highest) {
    byId("memory-note").textContent = "The program does not say how much it uses.";
    return;
  }
  const limit = chip.local_memory_bytes;
  byId("memory-note").textContent =
    `The peak of each core. The highest is ${size(highest)}, ` +
    `${percent(highest / limit)} of ${size(limit)}.`;

  const panel = byId("memory-core");
  const column = (core) => {
    if (!core.instructions) return span("");
    const style = { height: `${(100 * core.peak_bytes) / highest}%`, background: core.colour };
    return coreButton(core, panel, make("span", { style }));
  };
  const columns = div("columns", cores.map(column));
  const step = Math.max(roundStep(cores.length / CORE_NUMBERS_SHOWN), 1);
  const numbers = cores.map(({ id }) => span("", id % step ? "" : id));
  const scale = [size(highest), size(highest / 2), "0"].map((text) => span("", text));
  byId("memory").append(div("scale", scale), columns, span("muted", "core"), div("ids", numbers));
  arrowKeysAmong(columns, "button");
  showChosenCore(panel, (core) => [coreSummary(core)]);
}
