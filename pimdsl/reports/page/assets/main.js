// Puts the page together.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  repaint();
};

showHeader();
showFigures();
showBottleneck();
showEvaluation();
showChip();
showLayers();
showLayerFilters();
showQuantization();
showMemory();
showTraffic();
showMesh();
const timeline = new Timeline(await unpackLanes(report.timeline));
painters.push(() => timeline.paint());
repaint();
addEventListener("resize", repaint);
prefersDark.addEventListener("change", repaint);
document.body.dataset.ready = "true";
