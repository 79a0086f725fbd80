// The map: it zooms to the clusters in view, and colours their nodes by cluster, confidence or a column.
const RAMP = ["#f2c744", "#8fc65a", "#3aa981", "#2b82a3", "#3d52a0", "#3c1a6b"];
const [OTHER, UNKNOWN, OUTSIDE] = ["#8993a3", "#d3d8e0", "#e9ecf1"];
const CONFIDENCE_EDGES = [0.5, 0.7, 0.8, 0.9, 0.98];
const [MOST_CLASSES, MOST_MARKS, REACH, MARGIN] = [12, 40, 14, 18];

// Classes for numbers: `edges` are ascending, and a value on an edge belongs above it.
function binned(values, edges, spelt) {
  const last = edges.length;
  const label = (bin) => (!last ? "all alike" : !bin ? `under ${spelt(edges[0])}` : bin === last ? `${spelt(edges[bin - 1])} or more` : `${spelt(edges[bin - 1])} to ${spelt(edges[bin])}`);
  const classes = Array.from({ length: last + 1 }, (_, bin) => ({ label: label(bin), colour: RAMP[Math.round((bin * (RAMP.length - 1)) / (last || 1))] }));
  return { classes, classOf: (row) => classes[edges.filter((edge) => edge <= values[row]).length], text: (row) => spelt(values[row]) };
}

function byQuantile({ values, kind }, rows) {
  const sorted = rows.map((row) => values[row]).sort((a, b) => a - b);
  const edges = new Set(RAMP.slice(1).map((_, place) => sorted[Math.floor(((place + 1) * sorted.length) / RAMP.length)]));
  const above = [...edges].map((edge) => (edge > sorted[0] ? edge : sorted.find((value) => value > edge)));
  const used = [...new Set(above)].filter((edge) => edge !== undefined);
  const date = (seconds) => spell(new Date(1000 * seconds).toISOString().slice(0, sorted.at(-1) - sorted[0] > 31 * 86400 ? 10 : 16));
  return binned(values, used, kind === "date" ? date : speller(used));
}

// A cell may hold several levels. It takes the colour of the rarest among those that have one.
function byLevel({ values, levels }, rows, palette) {
  const counts = new Map();
  for (const row of rows) for (const level of values[row]) counts.set(level, (counts.get(level) ?? 0) + 1);
  const commonest = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a) || a - b).slice(0, MOST_CLASSES);
  const colours = palette.filter((colour, place) => place !== 9);
  const classes = commonest.map((level, place) => ({ label: levels[level], colour: colours[place] }));
  const other = { label: "other", colour: OTHER };
  const classOf = (row) => classes[commonest.findLastIndex((level) => values[row].includes(level))] ?? other;
  return { classes: [...classes, other], classOf, text: (row) => values[row].map((level) => levels[level]).join(", ") };
}

class NodeMap {
  constructor({ points, columns }, tree) {
    Object.assign(this, { points, tree, plane: byId("points"), only: null });
    const rings = points.has_attributes.includes(true);
    this.dots = points.id.map((_, row) => shape("circle", { "data-row": row, class: rings && !points.has_attributes[row] ? "ring" : "" }));
    this.cursor = shape("circle", { id: "cursor", r: 0 });
    this.columns = [{ name: "confidence", values: points.confidence, edges: CONFIDENCE_EDGES }, ...columns];
    const options = this.columns.map((column, place) => new Option(column.name + (column.ignored ? " (ignored)" : ""), place));
    byId("colour").append(...options);
    byId("colour").onchange = () => this.paint();
    this.plane.onmousemove = this.plane.onclick = (event) => this.point(this.nearest(event));
    this.plane.onmouseleave = () => this.point(undefined);
  }

  clusterOf(row) {
    return this.tree.at(this.tree.level, this.points.levels[this.tree.level - 1][row]);
  }

  draw() {
    const { points, tree, plane } = this;
    const all = [...points.id.keys()];
    const whole = tree.focus === tree.root && !tree.range;
    this.rows = whole ? all : all.filter((row) => tree.colours.has(this.clusterOf(row)));
    const axis = (values, length) => {
      const own = (this.rows.length ? this.rows : all).map((row) => values[row]);
      const [middle, extent] = [(Math.min(...own) + Math.max(...own)) / 2, Math.max(Math.max(...own) - Math.min(...own), 0.04)];
      return values.map((value) => length / 2 + ((value - middle) / extent) * (length - 2 * MARGIN));
    };
    this.x = axis(points.x, plane.clientWidth);
    this.y = axis(points.y.map((y) => 1 - y), plane.clientHeight);
    const radius = this.rows.length < 200 ? 5 : this.rows.length < 1000 ? 3.4 : 2.3;
    this.dots.forEach((dot, row) => {
      for (const [name, value] of [["cx", this.x[row]], ["cy", this.y[row]], ["r", radius]]) dot.setAttribute(name, value);
    });
    byId("on-map").textContent = whole ? "" : `${counted(this.rows.length, "point")} in view`;
    this.paint();
  }

  paint() {
    const [column, tree] = [this.columns[byId("colour").value], this.tree];
    const known = column ? this.rows.filter((row) => column.values[row] !== null) : [];
    const coding = column && (column.edges ? binned(column.values, column.edges, percent) : column.levels ? byLevel(column, known, tree.palette) : byQuantile(column, known));
    const unknown = { label: "no value", colour: UNKNOWN };
    const classOf = (row) => (column.values[row] === null ? unknown : coding.classOf(row));
    this.value = (row) => column && !column.edges && `${column.name}: ${classOf(row) === unknown ? unknown.label : coding.text(row)}`;

    const show = (only) => {
      this.lit = this.rows.filter((row) => !only || classOf(row) === only);
      const lit = new Set(this.lit);
      this.dots.forEach((dot, row) => {
        dot.classList.toggle("faded", !lit.has(row));
        dot.style.color = !lit.has(row) ? OUTSIDE : column ? classOf(row).colour : (tree.colours.get(this.clusterOf(row)) ?? UNKNOWN);
      });
      const depth = (dot, row) => (!lit.has(row) ? 0 : column && classOf(row) === unknown ? 1 : 2);
      const layers = [0, 1, 2].flatMap((layer) => this.dots.filter((dot, row) => depth(dot, row) === layer));
      this.cursor.setAttribute("r", 0);
      this.plane.replaceChildren(...layers, ...this.marks(), this.cursor);
      const used = new Set(column ? this.rows.map(classOf) : []);
      const keys = (column ? [...coding.classes, unknown] : []).filter((entry) => used.has(entry)).map((entry) => {
        const swatch = make("i", "");
        swatch.style.background = entry.colour;
        const key = button(only && only !== entry ? "faded" : "", () => show(only === entry ? null : entry), swatch, entry.label);
        return Object.assign(key, { ariaPressed: only === entry, title: "Show only these" });
      });
      byId("legend").replaceChildren(...keys);
    };
    show(null);
  }

  // Each large cluster's number, on its point with the most fellows near it.
  marks() {
    const placed = [];
    const members = Map.groupBy(this.rows, (row) => this.clusterOf(row));
    const distance = (a, b) => Math.hypot(this.x[a] - this.x[b], this.y[a] - this.y[b]);
    return this.tree.shown.slice(0, this.tree.shown.length > 1 ? MOST_MARKS : 0).flatMap((cluster) => {
      const own = (members.get(cluster) ?? []).filter((_, place, all) => place % Math.ceil(all.length / 200) === 0);
      const density = own.map((row) => own.reduce((sum, other) => sum + Math.exp(-((distance(row, other) / 60) ** 2)), 0));
      const row = own[density.indexOf(Math.max(...density))];
      if (own.length < 3 || placed.some((other) => distance(row, other) < 22)) return [];
      placed.push(row);
      const mark = shape("text", { class: "mark", x: this.x[row], y: this.y[row] - (own.length < 60 ? 12 : 0) });
      mark.append(cluster.cluster);
      return [mark];
    });
  }

  nearest({ clientX, clientY }) {
    const { left, top } = this.plane.getBoundingClientRect();
    const distances = this.lit.map((row) => Math.hypot(left + this.x[row] - clientX, top + this.y[row] - clientY));
    return this.lit[distances.indexOf(Math.min(REACH, ...distances))];
  }

  point(row) {
    this.cursor.setAttribute("r", row === undefined ? 0 : 8);
    if (row === undefined) return showTip(null);
    const [{ left, top }, points, cluster] = [this.plane.getBoundingClientRect(), this.points, this.clusterOf(row)];
    this.cursor.setAttribute("cx", this.x[row]);
    this.cursor.setAttribute("cy", this.y[row]);
    const sure = this.tree.level === this.tree.main ? ` · confidence ${percent(Math.min(points.confidence[row], 0.999))}` : "";
    const lines = [
      nodeTitle(points.type[row], points.id[row]),
      points.name[row],
      this.value(row),
      cluster && this.tree.title(cluster) + sure,
      counted(points.neighbours[row], "neighbour") + (points.has_attributes[row] ? "" : " · no attributes"),
    ];
    showTip(lines, left + this.x[row], top + this.y[row]);
  }
}

const nodeTitle = (type, id) => (type ? `${type} ${id}` : id);
