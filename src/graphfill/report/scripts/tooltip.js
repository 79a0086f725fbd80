// The one tooltip, which always lies inside the window.
const TOOLTIP_OFFSET = 14;

// `x` and `y` are a place in the window.
function showTooltip(lines, x, y) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => make("div", "", line)));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = `${besidePointer(x, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${besidePointer(y, tooltip.offsetHeight, clientHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

// Along one axis: after the pointer if there is room, else before it.
function besidePointer(pointer, length, available) {
  const after = pointer + TOOLTIP_OFFSET;
  if (after + length <= available) return after;
  return Math.max(0, pointer - TOOLTIP_OFFSET - length);
}
