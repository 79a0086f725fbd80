// Spelling counts, shares and the user's values.
const MOST_EXTRA_DIGITS = 4;

function spellCount(count) {
  return count.toLocaleString("en");
}

function counted(count, noun) {
  return count === 1 ? `1 ${noun}` : `${spellCount(count)} ${noun}s`;
}

// A share is never rounded to all or nothing.
function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  if (share >= 0.995 && share < 1) return ">99%";
  return `${Math.round(100 * share)}%`;
}

// No number of refits can show certainty.
function spellConfidence(confidence) {
  return percent(Math.min(confidence, 0.999));
}

// A number to three digits or so, plus `extraDigits`. A date comes as ISO text.
function spellValue(value, extraDigits, useGrouping) {
  if (typeof value === "string") return value.replace("T", " ");
  const size = Math.abs(value);
  if (size >= 100 && size < 1e6) {
    return value.toLocaleString("en", { maximumFractionDigits: extraDigits, useGrouping });
  }
  let notation = "standard";
  if (size >= 1e6) notation = "compact";
  if (size >= 1e15 || (size > 0 && size < 1e-4)) notation = "scientific";
  return value.toLocaleString("en", { maximumSignificantDigits: 3 + extraDigits, notation, useGrouping });
}

// A function that spells with just the digits that tell these values apart.
function spellerFor(values) {
  const mayBeYears = values.every((value) => Math.abs(value) < 3000);
  const useGrouping = mayBeYears ? "min2" : "always";
  const distinct = [...new Set(values)];
  let extraDigits = 0;
  const spell = (value) => spellValue(value, extraDigits, useGrouping);
  while (extraDigits < MOST_EXTRA_DIGITS && new Set(distinct.map(spell)).size < distinct.length) extraDigits++;
  return spell;
}

function spellRange(low, high) {
  return low === high ? low : `${low} to ${high}`;
}
