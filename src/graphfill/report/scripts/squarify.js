// The squarified treemap of Bruls, Huizing and van Wijk. A box has an x, a y, a width and a height.

// A box for each of the `sizes`, which come largest first. Each fills `size / whole` of the area.
function squarify(sizes, whole, box) {
  const areas = sizes.map((size) => (size / whole) * box.width * box.height);
  const boxes = [];
  let free = box;
  while (boxes.length < areas.length) {
    const strip = nextStrip(areas, boxes.length, Math.min(free.width, free.height));
    const upright = free.width >= free.height;
    const laid = layStrip(strip, upright ? free : transposed(free));
    boxes.push(...(upright ? laid.boxes : laid.boxes.map(transposed)));
    free = upright ? laid.free : transposed(laid.free);
  }
  return boxes;
}

// The areas from `start` on that share a strip along the shorter `side`. One joins while it makes the tiles squarer.
function nextStrip(areas, start, side) {
  const worstAspect = (sum, smallest) => {
    const squaredDepth = (sum / side) ** 2;
    return Math.max(areas[start] / squaredDepth, squaredDepth / smallest);
  };
  let sum = areas[start];
  let end = start + 1;
  while (end < areas.length && worstAspect(sum + areas[end], areas[end]) <= worstAspect(sum, areas[end - 1])) {
    sum += areas[end];
    end++;
  }
  return areas.slice(start, end);
}

// Stack the areas down the left side of `box`. Gives their boxes, and the box that is still free.
function layStrip(areas, box) {
  const width = areas.reduce((sum, area) => sum + area) / box.height;
  const boxes = [];
  let y = box.y;
  for (const area of areas) {
    const height = area / width;
    boxes.push({ x: box.x, y, width, height });
    y += height;
  }
  const free = { ...box, x: box.x + width, width: Math.max(box.width - width, 1e-9) };
  return { boxes, free };
}

function transposed(box) {
  return { x: box.y, y: box.x, width: box.height, height: box.width };
}
