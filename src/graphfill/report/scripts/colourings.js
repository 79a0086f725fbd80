// A colouring sorts the points in view into classes, by one column. It has:
//   classes       those of the legend, each with a label, a colour and its `rows`
//   levels        for a column with more levels than the legend holds, a class for every level
//   spell(row)    a point's value in words
// A point in several classes, as with a list, takes the colour of the last.
const RAMP = ["#f2c744", "#8fc65a", "#3aa981", "#2b82a3", "#3d52a0", "#3c1a6b"];
const OTHER_COLOUR = "#8993a3";
const UNKNOWN_COLOUR = "#d3d8e0";
const CONFIDENCE_CUTS = [0.5, 0.7, 0.8, 0.9, 0.98];
const MOST_LEGEND_LEVELS = 12;
const SECONDS_A_MONTH = 31 * 24 * 3600;

function colouringOf(column, rows, palette) {
  const known = rows.filter((row) => column.values[row] !== null);
  const unknown = rows.filter((row) => column.values[row] === null);
  let colouring;
  if (column.kind === "confidence") colouring = byConfidence(column, known);
  else if (column.levels) colouring = byLevel(column, known, palette);
  else colouring = byQuantile(column, known);

  const unknownClass = { label: "no value", colour: UNKNOWN_COLOUR, rows: unknown };
  return {
    classes: [...colouring.classes, unknownClass].filter((own) => own.rows.length > 0),
    levels: colouring.levels ?? [],
    spell: (row) => (column.values[row] === null ? unknownClass.label : colouring.spell(row)),
  };
}

function byConfidence({ values }, rows) {
  const cuts = CONFIDENCE_CUTS.map(percent);
  const classes = splitAt(CONFIDENCE_CUTS, values, rows).map((own, place) => {
    let label = `${cuts[place - 1]} to under ${cuts[place]}`;
    if (place === 0) label = `under ${cuts[0]}`;
    if (place === cuts.length) label = `${cuts.at(-1)} or more`;
    return { label, colour: RAMP[place], rows: own };
  });
  return { classes, spell: (row) => spellConfidence(values[row]) };
}

// Classes of about equal size. A label gives the least and the greatest value in its class, so it includes both.
function byQuantile({ values, kind }, rows) {
  const sorted = rows.map((row) => values[row]).sort((one, other) => one - other);
  const runs = splitAt(quantileCuts(sorted), values, rows).filter((own) => own.length > 0);
  const ranges = runs.map((own) => {
    const ownValues = own.map((row) => values[row]);
    return { low: Math.min(...ownValues), high: Math.max(...ownValues) };
  });
  const ends = ranges.flatMap((range) => [range.low, range.high]);
  const spell = kind === "date" ? dateSpellerFor(sorted) : spellerFor(ends);
  const classes = runs.map((own, place) => ({
    label: spellRange(spell(ranges[place].low), spell(ranges[place].high)),
    colour: RAMP[Math.round((place * (RAMP.length - 1)) / Math.max(1, runs.length - 1))],
    rows: own,
  }));
  return { classes, spell: (row) => spell(values[row]) };
}

// Where many points share the least value, as with zeros, the cut comes just after it.
function quantileCuts(sorted) {
  const secondLeast = sorted.find((value) => value > sorted[0]);
  if (secondLeast === undefined) return [];
  const cuts = new Set();
  for (let step = 1; step < RAMP.length; step++) {
    cuts.add(Math.max(secondLeast, sorted[Math.floor((step * sorted.length) / RAMP.length)]));
  }
  return [...cuts];
}

// The rows below the first cut, those from it to below the second, and so on.
function splitAt(cuts, values, rows) {
  const runs = Array.from({ length: cuts.length + 1 }, () => []);
  for (const row of rows) runs[cuts.filter((cut) => cut <= values[row]).length].push(row);
  return runs;
}

// The time of day is spelt only if the dates lie close together.
function dateSpellerFor(sortedSeconds) {
  const farApart = sortedSeconds.at(-1) - sortedSeconds[0] > SECONDS_A_MONTH;
  const pattern = farApart ? "YYYY-MM-DD" : "YYYY-MM-DD hh:mm";
  return (seconds) => new Date(1000 * seconds).toISOString().slice(0, pattern.length).replace("T", " ");
}

function byLevel({ values, levels }, rows, palette) {
  const everyLevel = levels.map((label) => ({ label, colour: OTHER_COLOUR, rows: [] }));
  for (const row of rows) {
    for (const level of values[row]) everyLevel[level].rows.push(row);
  }
  const present = everyLevel.filter((level) => level.rows.length > 0);
  present.sort((one, other) => other.rows.length - one.rows.length);
  const commonest = present.slice(0, MOST_LEGEND_LEVELS);
  commonest.forEach((level, place) => {
    level.colour = palette[place];
  });

  const coloured = new Set(commonest.flatMap((level) => level.rows));
  const rest = { label: "other", colour: OTHER_COLOUR, rows: rows.filter((row) => !coloured.has(row)) };
  return {
    classes: [...commonest, rest],
    levels: present.length > commonest.length ? present : [],
    spell: (row) => values[row].map((level) => levels[level]).join(", "),
  };
}
