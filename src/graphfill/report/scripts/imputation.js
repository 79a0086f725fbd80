// The fills page: a slider shows what each --min-confidence would fill, and how well.

function start({ results }) {
  const slider = byId("min-confidence");
  if (!slider) return;
  const columns = results.columns.filter((column) => column.thresholds.length > 0);
  slider.oninput = () => showThreshold(columns, Math.round(100 * slider.value), results.threshold);
  slider.oninput();
}

// Each column has a step for every hundredth.
function showThreshold(columns, stepNumber, runThreshold) {
  const threshold = columns[0].thresholds[stepNumber].min_confidence;
  byId("flag").textContent = `--min-confidence ${threshold}`;
  byId("this-run").hidden = threshold !== runThreshold;
  const rows = document.querySelectorAll("#confidence tbody tr");
  columns.forEach((column, place) => {
    const step = column.thresholds[stepNumber];
    const row = rows[place];
    row.querySelector(".filled").textContent = `${spellCount(step.filled)} of ${spellCount(column.gaps)}`;
    row.querySelector(".share").textContent = percent(step.share_filled);
    row.querySelector(".right").textContent = step.filled > 0 && step.accuracy !== null ? percent(step.accuracy) : "–";
    moveRing(place, stepNumber);
  });
}

// Matplotlib draws each point of a curve as a <use>. A curve ends at the last step that fills a gap.
function moveRing(place, stepNumber) {
  const curve = byId(`curve-${place}`);
  if (!curve) return;
  const point = curve.querySelectorAll("use")[stepNumber];
  const ring = byId(`ring-${place}`);
  ring.replaceChildren();
  if (!point) return;
  const circle = makeShape("circle", { class: "ring", cx: point.getAttribute("x"), cy: point.getAttribute("y"), r: 5 });
  circle.style.stroke = point.style.stroke;
  ring.append(circle);
}
