// The rows in the text of a label file that is imported.

import { parseCsv } from "./csv.js";
import { asTyped, COLUMNS, eventRows } from "./table.js";

const TEXTS = ["event_label", "reviewed_label"];

/** Throws an error whose message says what is wrong with the table. */
export function rowsIn(text) {
  const [titles, ...table] = parseCsv(text, "reviewed_onset");
  const columns = titles.map((title) => title.trim().toLowerCase().replaceAll(" ", "_"));
  const lacking = COLUMNS.slice(0, 4).find((column) => !columns.includes(column));
  if (lacking) throw new Error(`it has no column “${lacking}”`);
  return table.flatMap((cells, index) => {
    const row = Object.fromEntries(COLUMNS.map((column) => [column, typed(column, cells[columns.indexOf(column)])]));
    const fault = faultOf(row);
    if (fault) throw new Error(`row ${index + 2} ${fault}`);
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
