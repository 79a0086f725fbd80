// Gives a list of the page's faults of layout: words that overlap, are cut off, or break though they are short.
const LONGEST_WHOLE_WORD = 16;
const SLACK = 1.5;
const faults = [];

function* visibleWords() {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest("option, style, noscript") || !node.parentElement.checkVisibility()) continue;
    for (const match of node.data.matchAll(/[\p{Script=Latin}\p{N}]+/gu)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      const boxes = [...range.getClientRects()].filter((box) => box.width > 0);
      yield { text: match[0], node, boxes };
    }
  }
}

function contains(outer, box) {
  const level = box.left >= outer.left - SLACK && box.right <= outer.right + SLACK;
  const middle = (box.top + box.bottom) / 2;
  return level && middle - box.height / 4 >= outer.top && middle + box.height / 4 <= outer.bottom;
}

// A word's box is taller than its letters, so only the middle half counts.
function overlap(one, other) {
  const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
  const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
  return across > SLACK && down > (one.height + other.height) / 4;
}

function framesOf(node) {
  const frames = [];
  for (let element = node.parentElement; element !== document.body; element = element.parentElement) {
    if (element.matches("main, .panel") || getComputedStyle(element).overflowX !== "visible") frames.push(element);
  }
  return frames.map((element) => element.getBoundingClientRect());
}

// A text that is no word, such as markup or a path, may have to break anywhere.
function isPlainWord(word) {
  const run = word.node.data.split(/\s/).find((piece) => piece.includes(word.text));
  return run.length <= LONGEST_WHOLE_WORD;
}

const pieces = [];
for (const word of visibleWords()) {
  const isPlotted = word.node.parentElement instanceof SVGElement;
  if (word.boxes.length > 1 && !isPlotted && isPlainWord(word)) faults.push(`broken: ${word.text}`);
  const frames = framesOf(word.node);
  for (const box of word.boxes) {
    if (!frames.every((frame) => contains(frame, box))) faults.push(`cut off: ${word.text}`);
    pieces.push({ word, box });
  }
}

pieces.sort((one, other) => one.box.top - other.box.top);
pieces.forEach((one, place) => {
  for (const other of pieces.slice(place + 1)) {
    if (other.box.top >= one.box.bottom) break;
    if (one.word.node !== other.word.node && overlap(one.box, other.box)) {
      faults.push(`overlap: ${one.word.text} and ${other.word.text}`);
    }
  }
});

const root = document.documentElement;
if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
return faults;
