// The clustering page: the treemap, the map and the cards follow the explorer, and all of them follow the names.

function start({ results, map, load }) {
  const hierarchy = new Hierarchy(results);
  const names = new ClusterNames(hierarchy, results.fingerprint);
  const explorer = new Explorer(hierarchy, results.palette);
  const treemap = new Treemap(explorer, load.terms);
  const nodeMap = new NodeMap(explorer, map, load.terms);
  const cards = new Cards(explorer, names, load.terms);
  const finder = new Finder(explorer, nodeMap, load.terms);

  explorer.listeners.push(
    () => treemap.draw(),
    () => nodeMap.draw(),
    () => cards.draw(),
  );
  names.listeners.push(
    () => drawOverviewNames(hierarchy),
    () => explorer.drawPath(),
    () => treemap.draw(),
    () => cards.drawTitle(),
    () => finder.namesChanged(),
  );
  drawOverviewNames(hierarchy);
  explorer.start();

  for (const chip of document.querySelectorAll("[data-open]")) {
    chip.onclick = () => explorer.openAndReveal(hierarchy.inResult(Number(chip.dataset.open)));
  }
  byId("download-names").onclick = () => downloadNames(hierarchy);
  byId("download-levels").onclick = () => downloadLevels(hierarchy);
  byId("download-profiles").onclick = () => downloadProfiles(hierarchy);
  addEventListener("scroll", hideTooltip);
  onWidthChange(() => {
    treemap.draw();
    nodeMap.resize();
  });
}

function drawOverviewNames(hierarchy) {
  for (const cell of document.querySelectorAll("[data-name]")) {
    cell.replaceChildren(wrappable(hierarchy.inResult(Number(cell.dataset.name)).name));
  }
}

// A phone changes the window's height whenever its address bar or its keyboard moves.
function onWidthChange(listener) {
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth === width) return;
    width = innerWidth;
    listener();
  });
}
