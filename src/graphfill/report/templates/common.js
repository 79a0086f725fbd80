// Users' text reaches the page through text nodes and attribute values alone, never as markup.
const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// A long column name may wrap after an underscore.
const wrapped = (text) => text.split(/(?<=_)/).flatMap((piece) => [piece, document.createElement("wbr")]);

function button(className, onClick, ...children) {
  return Object.assign(make("button", className, ...children), { type: "button", onclick: onClick });
}

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const total = (items) => items.reduce((sum, item) => sum + item.size, 0);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

// `more` adds digits to the usual three or so.
function spell(value, more, useGrouping) {
  if (typeof value === "string") return value.replace("T", " ");
  const size = Math.abs(value);
  const digits = size >= 100 && size < 1e6 ? { maximumFractionDigits: more } : { maximumSignificantDigits: 3 + more };
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : size >= 1e6 ? "compact" : "standard";
  return value.toLocaleString("en", { ...digits, notation, useGrouping });
}

// A spelling with just the digits that tell these values apart, and no separator if they may be years.
function speller(values) {
  const grouping = values.some((value) => Math.abs(value) >= 3000) ? "always" : "min2";
  const apart = (more) => new Set(values.map((value) => spell(value, more, grouping))).size === new Set(values).size;
  const more = [0, 1, 2, 3].find(apart) ?? 4;
  return (value) => spell(value, more, grouping);
}

function showTip(lines, x, y) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => make("div", "", line)));
  const left = x > innerWidth / 2 ? x - tip.offsetWidth - 16 : x + 16;
  Object.assign(tip.style, { left: `${Math.max(0, left) + scrollX}px`, top: `${y + 12 + scrollY}px` });
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

// An apostrophe keeps a spreadsheet from running text as a formula, and the byte order mark says UTF-8.
function downloadTable(name, rows) {
  const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"`;
  const lines = rows.map((row) => row.map((cell) => (typeof cell === "string" ? quoted(cell) : cell)).join(","));
  download(name, "text/csv", `\ufeff${lines.join("\r\n")}\r\n`);
}

async function readContent() {
  const bytes = Uint8Array.from(atob(byId("content").textContent), (letter) => letter.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  byId("download").onclick = () => download("report.json", "application/json", text);
  return JSON.parse(text);
}
