// What rounding does to each layer of an integer program.

function showQuantization() {
  if (!report.quantization) return;
  const { heading, rows, worst, finding, legend } = report.quantization;
  const line = ([name, ...figures], index) => {
    const row = tableRow("td", [breakable(name), ...figures]);
    row.classList.toggle("worst", index === worst);
    return row;
  };
  const table = make(
    "table",
    {},
    make("thead", {}, tableRow("th", heading)),
    make("tbody", {}, rows.map(line)),
  );
  const frame = make("div", { className: "frame", tabIndex: 0 }, table);
  const section = byId("quantization");
  section.append(make("p", {}, finding), frame, ...legend.map((text) => note(text)));
  section.hidden = false;
}
