// The clustering page: the views follow the hierarchy, and the search box leads into it.
const MOST_MATCHES = 8;

function openCluster(tree, cluster) {
  tree.open(cluster);
  byId("explore").scrollIntoView();
}

// Everything that can be found: the map's nodes, the cards' typical members, and the clusters.
function searchable(tree, map) {
  const { id, name, type, levels } = map.points;
  const nodes = new Map(id.map((_, row) => {
    const cluster = () => tree.at(tree.level, levels[tree.level - 1][row]);
    return [nodeTitle(type[row], id[row]), { id: id[row], name: name[row], row, cluster }];
  }));
  for (const cluster of tree.all) {
    for (const [own, { members }] of Object.entries(cluster.types ?? { "": cluster })) {
      const fresh = members.filter((member) => !nodes.has(nodeTitle(own, member.id)));
      for (const member of fresh) nodes.set(nodeTitle(own, member.id), { ...member, cluster: () => cluster });
    }
  }
  const clusters = tree.all.map((x) => ({ title: tree.title(x), id: `cluster ${x.cluster}`, name: x.name, cluster: () => x }));
  return [...[...nodes].map(([title, node]) => ({ title, ...node })), ...clusters];
}

function setUpSearch(tree, map) {
  const [box, list] = [byId("find"), byId("matches")];
  const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  let entries = [];
  function go({ cluster, row }) {
    list.hidden = true;
    const own = cluster();
    tree.view(own ?? tree.root, own?.level ?? tree.level);
    map.point(row);
  }
  box.onfocus = () => {
    entries = searchable(tree, map).map((entry) => ({ ...entry, keys: [entry.id, entry.name, entry.title].map(folded) }));
  };
  box.oninput = () => {
    const wanted = folded(box.value.trim());
    const ranks = [(key) => key === wanted, (key) => key.startsWith(wanted), (key) => key.includes(wanted)];
    const found = [...new Set(ranks.flatMap((test) => entries.filter(({ keys }) => keys.some(test))))].slice(0, MOST_MATCHES);
    const items = found.map((entry) => button("", () => go(entry), make("b", "", entry.title), ` ${entry.name}`));
    list.replaceChildren(...(items.length ? items : [make("p", "small", "Nothing on this page matches.")]));
    list.hidden = !wanted;
  };
  box.onkeydown = ({ key }) => {
    if (key === "Enter" && !list.hidden) list.querySelector("button")?.click();
    if (key === "Escape") list.hidden = true;
  };
  addEventListener("click", ({ target }) => (list.hidden ||= target !== box));
}

function start(content) {
  const tree = new Hierarchy(content.results);
  const map = new NodeMap(content.map, tree);
  tree.listeners = [() => drawControls(tree), () => drawTreemap(tree), () => map.draw(), () => drawCards(tree)];
  tree.open(tree.root);
  setUpSearch(tree, map);
  for (const chip of document.querySelectorAll("[data-open]")) {
    chip.onclick = () => openCluster(tree, tree.at(tree.main, Number(chip.dataset.open)));
  }
  byId("download-names").onclick = () => downloadNames(tree);
  byId("download-profiles").onclick = () => downloadProfiles(tree);
  addEventListener("resize", () => {
    drawTreemap(tree);
    map.draw();
  });
}
