"use strict";
// Users' text reaches the page through textContent alone.
const source = document.getElementById("content").textContent;
const { points, groups } = JSON.parse(source).map;
const [plane, cursor, tip, download] = ["points", "cursor", "tip", "download"].map((id) => document.getElementById(id));
const dots = [...plane.querySelectorAll("circle[data-row]")].map((dot) => ({
  row: Number(dot.dataset.row),
  x: dot.cx.baseVal.value,
  y: dot.cy.baseVal.value,
}));
const REACH = 20;
let chosen = null;

function nearest({ x, y }) {
  let [found, least] = [null, REACH];
  for (const dot of dots) {
    const distance = Math.hypot(dot.x - x, dot.y - y);
    if (distance < least && (chosen === null || points.group[dot.row] === chosen)) [found, least] = [dot, distance];
  }
  return found;
}

function describe(row) {
  const group = groups.find((entry) => entry.group === points.group[row]).name;
  const count = points.neighbours[row];
  return [
    points.id[row],
    points.name[row],
    points.confidence ? `${group} · confidence ${Math.floor(100 * points.confidence[row])}%` : group,
    `${count.toLocaleString("en")} neighbour${count === 1 ? "" : "s"}${points.has_attributes[row] ? "" : " · no attributes"}`,
  ].filter(Boolean);
}

function point(event) {
  const place = new DOMPoint(event.clientX, event.clientY).matrixTransform(plane.getScreenCTM().inverse());
  const dot = event.type === "mouseleave" ? null : nearest(place);
  tip.hidden = !dot;
  cursor.setAttribute("r", dot ? 8 : 0);
  if (!dot) return;
  cursor.setAttribute("cx", dot.x);
  cursor.setAttribute("cy", dot.y);
  tip.replaceChildren(...describe(dot.row).map((line) => Object.assign(document.createElement("div"), { textContent: line })));
  const box = plane.getBoundingClientRect();
  const [left, top] = [event.clientX - box.left, event.clientY - box.top];
  tip.style.left = `${left > box.width / 2 ? left - tip.offsetWidth - 16 : left + 16}px`;
  tip.style.top = `${top > box.height / 2 ? top - tip.offsetHeight - 8 : top + 8}px`;
}

function choose(group) {
  chosen = chosen === group ? null : group;
  for (const part of document.querySelectorAll("[data-group]")) {
    const own = Number(part.dataset.group) === chosen;
    part.classList.toggle("faded", chosen !== null && !own);
    if (part.matches("button")) part.setAttribute("aria-pressed", own);
  }
}

for (const type of ["mousemove", "click", "mouseleave"]) plane.addEventListener(type, point);
for (const button of document.querySelectorAll("button[data-group]")) {
  button.addEventListener("click", () => choose(Number(button.dataset.group)));
}
download.href = URL.createObjectURL(new Blob([source], { type: "application/json" }));
download.hidden = false;
