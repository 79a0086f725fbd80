// The fills page: a slider shows what each --min-confidence would fill, and how well.
function start({ results }) {
  const slider = byId("min-confidence");
  if (!slider) return;
  slider.oninput = () => {
    byId("flag").textContent = `--min-confidence ${slider.value}`;
    for (const row of document.querySelectorAll("[data-column]")) {
      const steps = results.columns[row.dataset.column].thresholds;
      const step = steps.find((x) => x.min_confidence > slider.value - 1e-6);
      row.querySelector(".filled").textContent = percent(step?.share_filled ?? 0);
      row.querySelector(".right").textContent = step?.share_filled ? percent(step.accuracy) : "–";
    }
  };
  slider.oninput();
}
