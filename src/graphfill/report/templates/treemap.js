// A treemap of the clusters in view. Gaps group them by the coarser levels, and lines mark their parts.
const MOST_TILES = 300;
const SMALLEST_PART = 40; // square pixels

// Bruls, Huizing and van Wijk's squarified layout. Items come largest first and fill `size / whole` of the box.
function squarify(items, whole, [x, y, width, height]) {
  const [boxes, unit] = [[], (width * height) / whole];
  for (let start = 0; start < items.length; ) {
    const side = Math.min(width, height);
    const worst = (sum, end) => Math.max((side * side * items[start].size) / (sum * sum * unit), (sum * sum * unit) / (side * side * items[end].size));
    let [end, sum] = [start + 1, items[start].size];
    while (end < items.length && worst(sum + items[end].size, end) <= worst(sum, end - 1)) sum += items[end++].size;
    const [depth, upright] = [(sum * unit) / side, width >= height];
    for (let offset = 0; start < end; start++) {
      const length = (side * items[start].size) / sum;
      boxes.push(upright ? [x, y + offset, depth, length] : [x + offset, y, length, depth]);
      offset += length;
    }
    if (upright) [x, width] = [x + depth, Math.max(width - depth, 1e-9)];
    else [y, height] = [y + depth, Math.max(height - depth, 1e-9)];
  }
  return boxes;
}

function inset([x, y, width, height], most) {
  const gap = Math.min(most, width / 12, height / 12);
  return [x + gap, y + gap, width - 2 * gap, height - 2 * gap];
}

// Too many tiles to point at are gathered in runs, each of which opens like a cluster.
function runsOf(tree) {
  const [length, first] = [100 * Math.ceil(Math.sqrt(tree.shown.length) / 200), tree.range?.[0] ?? 0];
  const runs = Array.from({ length: Math.ceil(tree.shown.length / length) }, (_, place) => {
    const parts = tree.shown.slice(place * length, (place + 1) * length);
    return { level: 0, size: total(parts), parts, range: [first + place * length, first + (place + 1) * length] };
  });
  return runs.sort((a, b) => b.size - a.size);
}

function drawTreemap(tree) {
  const [holder, picture, labels, targets] = [byId("treemap"), shape("svg", {}), [], new Map()];
  if (!holder.clientWidth) return;
  const rectangle = ([x, y, width, height], more) => picture.appendChild(shape("rect", { x, y, width, height, ...more }));

  function label(cluster, [left, top, width, height]) {
    if (width < 10 + 8 * `${cluster.cluster}`.length || height < 22) return;
    const text = make("div", "", make("b", "", cluster.cluster), make("span", "", ...wrapped(cluster.name)));
    text.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px; --tile: ${tree.colours.get(cluster)}`;
    labels.push(text);
  }

  function draw(item, box, run) {
    const isShown = item.level === tree.level;
    if (item.level <= tree.level) box = inset(box, isShown ? 1 : 2.5);
    if (isShown) {
      const tile = rectangle(box, { class: "tile", fill: tree.colours.get(item), "data-cluster": item.cluster });
      targets.set(tile, run ?? item);
      label(item, box);
    } else if (item.level > tree.level) rectangle(box, { class: "part" });
    if (item.level >= tree.level && box[2] * box[3] < SMALLEST_PART * item.parts.length) return;
    const parts = item.level >= tree.level ? tree.partsOf(item) : item.parts;
    squarify(parts, item.size, box).forEach((own, place) => draw(parts[place], own, item.range ? item : run));
  }

  const flat = tree.shown.length > MOST_TILES ? runsOf(tree) : tree.range || tree.focus.level === tree.level ? tree.shown : null;
  const top = flat ? { level: 0, size: tree.range ? total(flat) : tree.focus.size, parts: flat } : tree.focus;
  draw(top, [0, 0, holder.clientWidth, holder.clientHeight]);
  const grouped = !flat && tree.within(top, tree.level - 1).length > 1;
  const gaps = tree.shown.length > MOST_TILES ? "Clusters are in blocks by size; click a block to enlarge it." : grouped ? "Wide gaps set off the coarser clusters." : "";
  byId("tile-note").textContent = `${picture.querySelector(".part") ? "Thin lines mark its parts. " : ""}${gaps}`;
  holder.replaceChildren(picture, ...labels);
  // A name that does not fit whole is left to the tooltip and the card.
  const crowded = labels.filter((text) => text.scrollHeight > text.clientHeight || text.scrollWidth > text.clientWidth);
  for (const text of crowded) text.lastChild.remove();

  function describe(item) {
    if (item.range) return [counted(item.parts.length, "cluster"), counted(item.size, "node"), "Click to enlarge them"];
    const parts = tree.partsOf(item).length;
    return [tree.title(item), item.name, counted(item.size, "node"), parts && `Click to open its ${parts.toLocaleString("en")} parts`];
  }
  picture.onmousemove = picture.onmouseleave = ({ target, clientX, clientY }) => {
    showTip(targets.has(target) && describe(targets.get(target)), clientX, clientY);
  };
  picture.onclick = ({ target }) => {
    const item = targets.get(target);
    if (item?.range) tree.view(tree.focus, tree.level, item.range);
    else if (item) tree.open(item);
  };
}
