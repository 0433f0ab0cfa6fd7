// What rounding does to each layer of an integer program.

/** A row for each layer, with the one that loses most marked. */
function lossTable({ heading, rows, worst }) {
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
  return make("div", { className: "frame losses", tabIndex: 0 }, table);
}

function showQuantization() {
  if (!report.quantization) return;
  const { finding, legend } = report.quantization;
  const section = byId("quantization");
  section.append(make("p", {}, finding), lossTable(report.quantization));
  section.append(...legend.map((text) => note(text)));
  section.hidden = false;
}
