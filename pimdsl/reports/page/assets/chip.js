// The grid of cores, each at its place in the mesh.

const CELL_WIDTH = 220;
const MOST_ROOMY_COLUMNS = 4;
const MOST_LABELLED_COLUMNS = 20;

/** What `cell(core, id)` gives for each place on the chip. The program may lack the core. */
const meshCells = (cell) => Array.from({ length: chip.cores }, (_, id) => cell(cores[id], id));

function gridCell(core, id) {
  const number = span("number", id);
  if (!core?.instructions) return make("button", { disabled: true }, number, stack([]));
  const computed = core.shares.filter((share) => share.computes);
  const labels = computed.map(({ layer }) => span("", layer.label));
  return coreButton(
    core,
    byId("core"),
    number,
    stack(core.shares.map((share) => [share.busy_ns, share.layer.colour])),
    meter(core.busy_ns / latency, themed("computing")),
    meter(fillOf(core), themed("filled")),
    span("names", labels),
  );
}

function showChip() {
  const grid = byId("grid");
  meshCells((core, id) => grid.append(gridCell(core, id)));
  grid.style.gridTemplateColumns = `repeat(${chip.columns}, minmax(0, ${CELL_WIDTH}px))`;
  grid.classList.toggle("roomy", chip.columns <= MOST_ROOMY_COLUMNS);
  grid.classList.toggle("dense", chip.columns > MOST_LABELLED_COLUMNS);
  arrowKeysAmong(grid, "button", chip.columns);
  const colours = layers.map((layer) => layer.colour);
  byId("layer-ramp").style.background = `linear-gradient(90deg, ${[colours[0], ...colours]})`;
  showChosenCore(byId("core"), corePanel);
}
