// Exporting the decisions as a label file, and importing one.

import { boxesIn } from "./boxes.js";
import { asCsv, parseCsv } from "./csv.js";
import { data } from "./data.js";
import { $, counted } from "./dom.js";
import { allRows, change, header } from "./ledger.js";
import { tell } from "./notices.js";
import { asTyped, COLUMNS, cellsOf, eventRows, subjectOf, without } from "./table.js";

const TEXTS = ["event_label", "reviewed_label"];

export function exportDecisions() {
  const file = new Blob([asCsv([header(), ...allRows().map((row) => cellsOf(row, header()))])], { type: "text/csv" });
  const download = `${$("title").textContent.replace(/\.[ct]sv$/i, "")}-decisions.csv`;
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download }).click();
}

/** One change, so that one undo takes it back. Where the table and the page speak of the same box, the table wins. */
export async function importDecisions(file) {
  let rows;
  try {
    rows = rowsIn(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
  } catch (error) {
    const cause = error instanceof TypeError ? "save it as CSV in UTF-8" : error.message;
    return tell(`${file.name} was not imported: ${cause}.`);
  }
  const ours = new Set(data.names);
  const others = rows.filter((row) => !ours.has(row.filename)).length;
  if (others === rows.length) return tell(`${file.name} was not imported: it has no row for this page's recordings.`);

  const subjects = new Set(rows.map(subjectOf));
  const isReplaced = (row) => subjects.has(subjectOf(row));
  const names = new Set(rows.map((row) => row.filename));
  const boxes = data.names.flatMap((name, recording) => (names.has(name) ? boxesIn({ recording }) : []));
  const ofBoxes = boxes.filter((box) => box.rows.some(isReplaced)).flatMap((box) => box.rows);
  const replaced = [...new Set([...ofBoxes, ...allRows().filter(isReplaced)])];
  const [remove, add] = [without(replaced, rows).kept, without(rows, replaced).kept];
  change({ remove, add });
  const elsewhere = others ? ` ${counted(others, "row")} of other recordings are kept, and not shown.` : "";
  tell(`Imported ${counted(add.length, "new row")}, in place of ${remove.length} of this page's.${elsewhere}`);
}

function rowsIn(text) {
  const [titles, ...table] = parseCsv(text, "reviewed_onset");
  const columns = titles.map((title) => title.toLowerCase());
  const lacking = COLUMNS.slice(0, 4).find((column) => !columns.includes(column));
  if (lacking) throw new Error(`it has no column “${lacking}”`);
  const names = new Map();
  return table.flatMap((cells, index) => {
    const row = Object.fromEntries(COLUMNS.map((column) => [column, typed(column, cells[columns.indexOf(column)])]));
    const fault = faultOf(row);
    if (fault) throw new Error(`row ${index + 2} ${fault}`);
    if (!names.has(row.filename)) names.set(row.filename, ourNameFor(row.filename));
    row.filename = names.get(row.filename);
    if (row.reviewed_onset !== null) return [row];
    const { onset, offset, event_label: label, low_hz: low, high_hz: high, unsure: isUnsure } = row;
    return onset === null ? [] : eventRows(row.filename, { onset, offset, label, low, high, isUnsure });
  });
}

function typed(column, cell = "") {
  if (column === "filename") return cell || null;
  if (TEXTS.includes(column)) return asTyped(cell) || null;
  if (/^(|na|nan|null)$/i.test(cell)) return null;
  if (column === "unsure") return /^(false|f|no|n|0)$/i.test(cell) ? null : "true";
  return Number(cell.replace(",", "."));
}

function faultOf(row) {
  const isStretch = (onset, offset) => (onset === null ? offset === null : onset >= 0 && offset >= onset);
  if (row.filename === null) return "has no file name";
  if (Object.values(row).some((cell) => typeof cell === "number" && !Number.isFinite(cell))) {
    return "has text where a number belongs";
  }
  if (!isStretch(row.onset, row.offset) || !isStretch(row.reviewed_onset, row.reviewed_offset)) {
    return "has an onset and an offset that are no stretch of time";
  }
  return (row.onset === null) === (row.event_label === null) ? null : "needs both times and a label, or neither";
}

/** The one recording of this page that has the same path, but for its extension and the folders above it. */
function ourNameFor(name) {
  if (data.names.includes(name)) return name;
  const bare = (path) => `/${path.normalize().replace(/\.[a-z]\w{1,3}$/i, "")}`;
  const same = data.names.filter((ours) => bare(ours).endsWith(bare(name)) || bare(name).endsWith(bare(ours)));
  return same.length === 1 ? same[0] : name;
}
