// A treemap of the clusters in view. Each tile is a button. Gaps group the tiles by the coarser levels, and thin
// lines mark their parts.
const MOST_TILES = 300;
const SMALLEST_PART_AREA = 40;
const TILE_GAP = 1;
const GROUP_GAP = 2.5;
const BLOCK_COLOUR = "#6b7a8f";

class Treemap {
  constructor(explorer, terms) {
    this.explorer = explorer;
    this.hierarchy = explorer.hierarchy;
    this.terms = terms;
    this.holder = byId("treemap");
  }

  draw() {
    const { explorer, holder } = this;
    if (holder.clientWidth === 0) return;
    this.whole = { x: 0, y: 0, width: holder.clientWidth, height: holder.clientHeight };
    holder.style.setProperty("--drawn-width", this.whole.width);
    holder.replaceChildren();

    const notes = [];
    if (explorer.shown.length > MOST_TILES) {
      this.addBlocks();
      notes.push("Clusters are in blocks by size; click a block to enlarge it.");
    } else if (explorer.range || explorer.opened.level === explorer.level) {
      this.addGroup({ size: totalSize(explorer.shown), parts: explorer.shown }, this.whole);
    } else {
      this.addGroup(explorer.opened, this.whole);
      const coarser = this.hierarchy.descendants(explorer.opened, explorer.level - 1);
      if (coarser.length > 1) notes.push("Wide gaps set off the coarser groups.");
    }
    if (holder.querySelector(".part")) notes.unshift("Thin lines mark its parts.");
    byId("tile-note").textContent = notes.join(" ");

    // What does not fit whole is left to the tooltip and the card: first the name, then the number.
    this.removeCrowded(".name");
    this.removeCrowded(".number");
  }

  removeCrowded(selector) {
    const labels = [...this.holder.querySelectorAll(selector)];
    const crowded = labels.filter((label) => overflows(label.parentElement));
    for (const label of crowded) label.remove();
  }

  addGroup(group, box) {
    for (const { part, partBox } of layOut(group.parts, group.size, box)) {
      if (part.level === this.explorer.level) this.addCluster(part, inset(partBox, TILE_GAP));
      else this.addGroup(part, inset(partBox, GROUP_GAP));
    }
  }

  addCluster(cluster, box) {
    const parts = this.hierarchy.partsOf(cluster);
    const description = [this.hierarchy.title(cluster), cluster.name, counted(cluster.size, this.terms.node)];
    if (parts.length > 0) description.push(`Click to open its ${spellCount(parts.length)} parts`);
    const tile = this.addTile(box, description, () => this.explorer.open(cluster));
    tile.dataset.cluster = cluster.cluster;
    tile.style.backgroundColor = this.explorer.colours.get(cluster);
    markParts(tile, box, parts, cluster.size);
    const number = make("b", "number", cluster.cluster);
    const name = make("span", "name", wrappable(cluster.name));
    tile.append(make("span", "label", number, name));
  }

  // Too many tiles to point at are gathered in blocks of a round number, each of which opens like a cluster.
  addBlocks() {
    const { explorer } = this;
    const length = 100 * Math.ceil(Math.sqrt(explorer.shown.length) / 200);
    const offset = explorer.range?.start ?? 0;
    const blocks = [];
    for (let start = 0; start < explorer.shown.length; start += length) {
      const clusters = explorer.shown.slice(start, start + length);
      const range = { start: offset + start, end: offset + start + clusters.length };
      blocks.push({ size: totalSize(clusters), clusters, range });
    }
    for (const { part, partBox } of layOut(blocks, totalSize(blocks), this.whole)) {
      this.addBlock(part, inset(partBox, TILE_GAP));
    }
  }

  addBlock(block, box) {
    const { explorer } = this;
    const description = [
      counted(block.clusters.length, "cluster"),
      counted(block.size, this.terms.node),
      "Click to enlarge them",
    ];
    const tile = this.addTile(box, description, () => explorer.go(explorer.opened, explorer.level, block.range));
    tile.style.backgroundColor = BLOCK_COLOUR;
    markParts(tile, box, block.clusters, block.size);
    const ranks = `${spellCount(block.range.start + 1)} to ${spellCount(block.range.end)}`;
    tile.append(make("span", "label", make("b", "number", ranks)));
  }

  addTile(box, description, onClick) {
    const tile = makeButton("tile", onClick);
    tile.ariaLabel = description.join(". ");
    tile.onmousemove = (event) => showTooltip(description, event.clientX, event.clientY);
    tile.onmouseleave = hideTooltip;
    placeWithin(tile, box, this.whole);
    this.holder.append(tile);
    return tile;
  }
}

function markParts(tile, box, parts, size) {
  if (box.width * box.height < SMALLEST_PART_AREA * parts.length) return;
  for (const { partBox } of layOut(parts, size, box)) {
    const outline = make("span", "part");
    placeWithin(outline, partBox, box);
    tile.append(outline);
  }
}

function layOut(parts, size, box) {
  const boxes = squarify(parts.map((part) => part.size), size, box);
  return parts.map((part, place) => ({ part, partBox: boxes[place] }));
}

function totalSize(items) {
  return items.reduce((sum, item) => sum + item.size, 0);
}

function inset(box, widestGap) {
  const gap = Math.min(widestGap, box.width / 12, box.height / 12);
  return { x: box.x + gap, y: box.y + gap, width: box.width - 2 * gap, height: box.height - 2 * gap };
}

function placeWithin(element, box, outer) {
  element.style.left = `${(100 * (box.x - outer.x)) / outer.width}%`;
  element.style.top = `${(100 * (box.y - outer.y)) / outer.height}%`;
  element.style.width = `${(100 * box.width) / outer.width}%`;
  element.style.height = `${(100 * box.height) / outer.height}%`;
}

function overflows(element) {
  return element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
}
