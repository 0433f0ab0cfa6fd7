// The program's accuracy, and where analog crossbars lose it.

function showEvaluation() {
  if (!report.evaluation) return;
  const { figures, rows, legend } = report.evaluation;
  const entry = ([label, value]) => [make("dt", {}, label), make("dd", {}, value)];
  const section = byId("evaluation");
  section.append(make("dl", {}, figures.flatMap(entry)));
  if (rows.length) section.append(lossTable(report.evaluation), ...legend.map((x) => note(x)));
  section.hidden = false;
}
