// The tree of clusters, and the part of it that is in view.
class Hierarchy {
  constructor({ levels, level, clusters, other_clusters, n_nodes, palette }) {
    Object.assign(this, { counts: levels, main: level, palette, listeners: [] });
    this.root = { level: 0, size: n_nodes, parts: [] };
    this.all = [...clusters, ...other_clusters].sort((a, b) => a.level - b.level || b.size - a.size || a.cluster - b.cluster);
    this.someLack = clusters.some((x) => x.observed_share > 0) && clusters.some((x) => x.observed_share < 1);
    this.byLevel = levels.map(() => new Map());
    for (const cluster of this.all) {
      const above = cluster.level === 1 ? this.root : this.at(cluster.level - 1, cluster.parent);
      above.parts.push(Object.assign(cluster, { above, parts: [], suggested: cluster.name }));
      this.byLevel[cluster.level - 1].set(cluster.cluster, cluster);
    }
  }

  at(level, number) {
    return this.byLevel[level - 1].get(number);
  }

  within(cluster, level) {
    return cluster.level === level ? [cluster] : cluster.parts.flatMap((part) => this.within(part, level));
  }

  // The parts at the next level that divides the cluster, or none.
  partsOf(cluster) {
    return cluster.parts.length === 1 ? this.partsOf(cluster.parts[0]) : cluster.parts;
  }

  open(cluster) {
    if (cluster === this.root) this.view(cluster, this.main);
    else this.view(cluster, this.partsOf(cluster)[0]?.level ?? cluster.level);
  }

  // `range` narrows a long list of clusters to a run of them, largest first.
  view(focus, level, range = null) {
    const inside = this.within(focus, level).sort((a, b) => b.size - a.size || a.cluster - b.cluster);
    const shown = range ? inside.slice(...range) : inside;
    const numbered = focus === this.root || focus.level === level;
    const colour = (cluster, place) => this.palette[(numbered ? cluster.cluster : place) % this.palette.length];
    Object.assign(this, { focus, level, range, shown });
    this.colours = new Map(shown.map((cluster, place) => [cluster, colour(cluster, place)]));
    showTip(null);
    for (const listener of this.listeners) listener();
  }

  rename(cluster, name) {
    cluster.name = name.trim() || cluster.suggested;
    if (cluster.level !== this.main) return;
    document.querySelector(`[data-name="${cluster.cluster}"]`)?.replaceChildren(cluster.name);
  }

  title(cluster) {
    return `Cluster ${cluster.cluster}${this.counts.length > 1 ? ` of level ${cluster.level}` : ""}`;
  }
}

function drawControls(tree) {
  const steps = [];
  for (let cluster = tree.focus; cluster !== tree.root; cluster = cluster.above) {
    if (cluster.size < cluster.above.size || cluster.above === tree.root) steps.unshift(cluster);
  }
  const step = (cluster) => button("link", () => tree.open(cluster), cluster.level ? tree.title(cluster) : "All clusters");
  const run = tree.range && make("span", "", `the ${counted(tree.shown.length, "cluster")} from number ${tree.shown[0].cluster}`);
  byId("path").replaceChildren(...[...[tree.root, ...steps].map(step), run].filter(Boolean).map((x) => make("li", "", x)));

  const options = tree.counts.map((count, place) => place + 1).filter((level) => level >= tree.focus.level).map((level) => {
    const count = tree.focus === tree.root ? tree.counts[level - 1] : tree.within(tree.focus, level).length;
    const text = `${level}: ${counted(count, "cluster")}${level === tree.main ? " (result)" : ""}`;
    return new Option(text, level, false, level === tree.level);
  });
  byId("level").replaceChildren(...options);
  byId("level").onchange = (event) => tree.view(tree.focus, Number(event.target.value));
}

function downloadNames(tree) {
  const rows = tree.all.map((x) => [x.level, x.cluster, x.parent, x.name, x.size]);
  downloadTable("names.csv", [["level", "cluster", "parent", "name", "size"], ...rows]);
}

function downloadProfiles(tree) {
  const header = ["level", "cluster", "name", "size", "node_type", "column", "value", "ignored", "measure"];
  const rows = tree.all.flatMap((cluster) => {
    const start = [cluster.level, cluster.cluster, cluster.name, cluster.size];
    const described = cluster.attributes.map((x) => [
      ...[x.node_type, x.column, x.level, x.ignored, x.quartiles ? "median" : "share", x.inside, x.outside],
      ...(x.quartiles ?? [null, null]),
    ]);
    return (described.length ? described : [Array(9).fill(null)]).map((row) => [...start, ...row]);
  });
  downloadTable("profiles.csv", [[...header, "inside", "outside", "lower_quartile", "upper_quartile"], ...rows]);
}
