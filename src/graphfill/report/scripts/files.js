// Reading the content that the page holds, and giving files to the user.
const BYTE_ORDER_MARK = "\ufeff";
const START_OF_FORMULA = /^(?=\s*[=+\-@＝＋－＠])/;

async function readContent() {
  const bytes = Uint8Array.from(atob(byId("content").textContent), (letter) => letter.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const json = await new Response(inflated).text();
  byId("download").onclick = () => download("report.json", "application/json", json);
  return JSON.parse(json);
}

function download(fileName, type, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = fileName;
  link.click();
}

// Each record is an object with some of the `columns`. The byte order mark tells a spreadsheet that this is UTF-8.
function downloadTable(fileName, columns, records) {
  const lines = [columns.join(",")];
  for (const record of records) lines.push(columns.map((column) => csvCell(record[column])).join(","));
  download(fileName, "text/csv", `${BYTE_ORDER_MARK}${lines.join("\r\n")}\r\n`);
}

// An apostrophe keeps a spreadsheet from running text as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(START_OF_FORMULA, "'");
  return `"${text.replaceAll('"', '""')}"`;
}
