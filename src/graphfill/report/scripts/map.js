// The map. It zooms to the clusters in view, and colours their nodes by cluster, confidence, type or a column.
// A point is known by its row in the lists of `points`. Lengths are in pixels.
const FADED_COLOUR = "#e9ecf1";
const CHOSEN_OTHER_COLOUR = "#e0484f";
const MAP_MARGIN = 24;
const SMALLEST_ZOOM = 0.04;
const POINTER_REACH = 14;
const MOST_MARKS = 40;
const MOST_MARK_CANDIDATES = 200;
const MARK_BANDWIDTH = 60;
const MARK_HEIGHT = 20;
const MARK_DIGIT_WIDTH = 10;

class NodeMap {
  constructor(explorer, { points, columns }, terms) {
    this.explorer = explorer;
    this.hierarchy = explorer.hierarchy;
    this.points = points;
    this.terms = terms;
    this.allRows = [...points.id.keys()];
    this.plane = byId("points");
    this.legend = new Legend(() => this.paint());
    this.hoverRing = makeShape("circle", { id: "hovered", r: 0 });
    this.foundRing = makeShape("circle", { id: "found", r: 0 });

    const someHaveAttributes = points.has_attributes.includes(true);
    this.dots = this.allRows.map((row) => makeShape("circle", { "data-row": row }));
    for (const row of this.allRows) {
      this.dots[row].classList.toggle("ring", someHaveAttributes && !points.has_attributes[row]);
    }

    this.columns = [...this.ownColumns(), ...columns];
    this.columns.forEach((column, place) => {
      byId("colour").append(new Option(column.ignored ? `${column.name} (ignored)` : column.name, place));
    });
    byId("colour").onchange = () => this.recolour();
    this.plane.onmousemove = (event) => this.hover(event);
    this.plane.onclick = (event) => this.hover(event);
    this.plane.onmouseleave = () => this.stopHovering();
  }

  // What every node has, in the form of the user's columns.
  ownColumns() {
    const columns = [{ name: "confidence", kind: "confidence", values: this.points.confidence }];
    const types = [...new Set(this.points.type)];
    if (types.length > 1) {
      const values = this.points.type.map((type) => [types.indexOf(type)]);
      columns.push({ name: this.terms.type, kind: "category", levels: types, values });
    }
    return columns;
  }

  clusterOf(row) {
    const { level } = this.explorer;
    return this.hierarchy.at(level, this.points.levels[level - 1][row]);
  }

  isInView(row) {
    return this.explorer.showsEveryNode() || this.explorer.colours.has(this.clusterOf(row));
  }

  draw() {
    this.rows = this.allRows.filter((row) => this.isInView(row));
    byId("on-map").textContent = this.explorer.showsEveryNode() ? "" : `${counted(this.rows.length, "point")} in view`;
    this.placeDots();
    this.recolour();
  }

  resize() {
    this.placeDots();
    this.paint();
  }

  placeDots() {
    const { width, height } = this.plane.getBoundingClientRect();
    this.plane.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.x = this.zoomed(this.points.x, width);
    this.y = this.zoomed(this.points.y.map((y) => 1 - y), height);
    let radius = 2.3;
    if (this.rows.length < 1000) radius = 3.4;
    if (this.rows.length < 200) radius = 5;
    for (const row of this.allRows) setAttributes(this.dots[row], { cx: this.x[row], cy: this.y[row], r: radius });
    this.markFound(this.foundRow);
  }

  // Coordinates from 0 to 1, scaled so that the points in view fill `length`.
  zoomed(coordinates, length) {
    const inView = this.rows.length > 0 ? this.rows.map((row) => coordinates[row]) : coordinates;
    const low = Math.min(...inView);
    const high = Math.max(...inView);
    const scale = (length - 2 * MAP_MARGIN) / Math.max(high - low, SMALLEST_ZOOM);
    return coordinates.map((coordinate) => length / 2 + scale * (coordinate - (low + high) / 2));
  }

  recolour() {
    this.column = this.columns[byId("colour").value];
    this.colouring = this.column ? colouringOf(this.column, this.rows, this.explorer.palette) : null;
    this.legend.draw(this.colouring);
    this.paint();
  }

  // The colour of each point that is not faded, by its row.
  litColours() {
    const { chosen } = this.legend;
    if (chosen) {
      const colour = chosen.colour === OTHER_COLOUR ? CHOSEN_OTHER_COLOUR : chosen.colour;
      return new Map(chosen.rows.map((row) => [row, colour]));
    }
    const colours = new Map();
    if (this.colouring) {
      for (const own of this.colouring.classes) {
        for (const row of own.rows) colours.set(row, own.colour);
      }
    } else {
      for (const row of this.rows) colours.set(row, this.explorer.colours.get(this.clusterOf(row)) ?? UNKNOWN_COLOUR);
    }
    return colours;
  }

  paint() {
    const colours = this.litColours();
    this.litRows = [...colours.keys()];
    const faded = [];
    const unknown = [];
    const coloured = [];
    for (const row of this.allRows) {
      const dot = this.dots[row];
      dot.style.color = colours.get(row) ?? FADED_COLOUR;
      dot.classList.toggle("faded", !colours.has(row));
      if (!colours.has(row)) faded.push(dot);
      else if (colours.get(row) === UNKNOWN_COLOUR) unknown.push(dot);
      else coloured.push(dot);
    }
    this.stopHovering();
    this.plane.replaceChildren(...faded, ...unknown, ...coloured, ...this.marks(), this.foundRing, this.hoverRing);
  }

  // The numbers of the largest clusters, each where its points are densest. A guessed node sets no centre.
  marks() {
    if (this.explorer.shown.length < 2) return [];
    const evidenced = this.rows.filter((row) => !this.points.guessed[row]);
    const members = Map.groupBy(evidenced, (row) => this.clusterOf(row));
    const marks = [];
    for (const cluster of this.explorer.shown.slice(0, MOST_MARKS)) {
      const rows = members.get(cluster) ?? [];
      if (rows.length < 3) continue;
      const centre = this.densest(rows);
      // A small cluster would be hidden by its number.
      const lift = rows.length < 60 ? 12 : 0;
      const text = String(cluster.cluster);
      const mark = { text, x: this.x[centre], y: this.y[centre] - lift, width: MARK_DIGIT_WIDTH * (text.length + 1) };
      if (!marks.some((other) => marksCollide(mark, other))) marks.push(mark);
    }
    return marks.map(({ text, x, y }) => makeShape("text", { class: "mark", x, y }, text));
  }

  // The mode of a Gaussian kernel density, among evenly spaced candidates.
  densest(rows) {
    const step = Math.ceil(rows.length / MOST_MARK_CANDIDATES);
    const candidates = rows.filter((_, place) => place % step === 0);
    const densities = candidates.map((row) => {
      let density = 0;
      for (const other of candidates) {
        const distance = this.distance(other, this.x[row], this.y[row]);
        density += Math.exp(-((distance / MARK_BANDWIDTH) ** 2));
      }
      return density;
    });
    return candidates[densities.indexOf(Math.max(...densities))];
  }

  distance(row, x, y) {
    return Math.hypot(this.x[row] - x, this.y[row] - y);
  }

  // The ring stays until another node is found. `row` is undefined for a node that is not on the map.
  markFound(row) {
    this.foundRow = row;
    this.placeRing(this.foundRing, row);
  }

  placeRing(ring, row) {
    if (row === undefined) ring.setAttribute("r", 0);
    else setAttributes(ring, { cx: this.x[row], cy: this.y[row], r: 8 });
  }

  hover({ clientX, clientY }) {
    const { left, top } = this.plane.getBoundingClientRect();
    const distances = this.litRows.map((row) => this.distance(row, clientX - left, clientY - top));
    const nearest = Math.min(...distances);
    if (nearest > POINTER_REACH) {
      this.stopHovering();
      return;
    }
    const row = this.litRows[distances.indexOf(nearest)];
    this.placeRing(this.hoverRing, row);
    showTooltip(this.describe(row), clientX, clientY);
  }

  stopHovering() {
    this.placeRing(this.hoverRing, undefined);
    hideTooltip();
  }

  describe(row) {
    const { points, hierarchy } = this;
    const lines = [nodeTitle(points.type[row], points.id[row])];
    if (points.name[row]) lines.push(points.name[row]);
    if (this.column) lines.push(`${this.column.name}: ${this.colouring.spell(row)}`);
    lines.push(`Cluster ${points.group[row]} · confidence ${spellConfidence(points.confidence[row])}`);
    const inView = this.clusterOf(row);
    if (inView && inView.level !== hierarchy.resultLevel) lines.push(hierarchy.title(inView));
    const neighbours = counted(points.neighbours[row], "neighbour");
    if (points.guessed[row]) lines.push("Placed by a guess");
    else lines.push(points.has_attributes[row] ? neighbours : `${neighbours} · no attributes`);
    return lines;
  }
}

function marksCollide(mark, other) {
  return Math.abs(mark.x - other.x) < (mark.width + other.width) / 2 && Math.abs(mark.y - other.y) < MARK_HEIGHT;
}

function nodeTitle(type, id) {
  return type ? `${type} ${id}` : id;
}
