// Tables as text, in the dialect that Earmark writes and in those that spreadsheets make of it.

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
const FORMULA = /^'*[-+=@\t\r]/;

export function asCsv(table) {
  const text = (cell) => `"${FORMULA.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
  return table.map((cells) => `${cells.map((cell) => (typeof cell === "string" ? text(cell) : cell))}\n`).join("");
}

/** The rows of cells from the header on, which is the first line that has the given word. */
export function parseCsv(whole, word) {
  const header = whole.match(new RegExp(`^.*${word.replace("_", "[_ ]")}.*$`, "im"));
  if (!header) throw new Error(`it has no column “${word}”`);
  const separator = ["\t", ";", ","].find((mark) => header[0].includes(mark)) ?? ",";
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
  const table = [[]];
  for (const [, quoted, bare, end] of whole.slice(header.index).matchAll(cell)) {
    const text = quoted?.replaceAll('""', '"') ?? bare.trim();
    table.at(-1).push(separator !== "\t" && text[0] === "'" && FORMULA.test(text) ? text.slice(1) : text);
    if (end !== separator) table.push([]);
  }
  return table.filter((cells) => cells.some(Boolean));
}
