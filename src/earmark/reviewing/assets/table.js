// The rows of a label file. A row is an object with a cell per column, and null for an empty one.

/** As in label_file.py. */
export const COLUMNS = [
  "filename",
  "onset",
  "offset",
  "event_label",
  "low_hz",
  "high_hz",
  "reviewed_onset",
  "reviewed_offset",
  "reviewed_label",
  "unsure",
];

export const cellsOf = (row, header = COLUMNS) => header.map((column) => row[column] ?? null);
export const rowOf = (cells, header = COLUMNS) => Object.fromEntries(header.map((column, at) => [column, cells[at]]));
export const keyOf = (row) => JSON.stringify(cellsOf(row));

/** The same for all rows that speak of one class over one stretch. */
export const subjectOf = (row) =>
  JSON.stringify([row.filename, row.reviewed_onset, row.reviewed_offset, row.reviewed_label ?? null]);

export const spanOf = (row) =>
  row.reviewed_onset == null
    ? null
    : { onset: row.reviewed_onset, offset: row.reviewed_offset, label: row.reviewed_label ?? null };

/** Says that a stretch was reviewed: for one class, or without a label for all. Alone, that rejects a box. */
export function spanRow(filename, { onset, offset, label }) {
  return { filename, reviewed_onset: onset, reviewed_offset: offset, reviewed_label: label };
}

/**
 * An event, which counts as reviewed for its class. If it corrects a proposal, its row has the proposal's span, which
 * links the two and makes the rest of the proposal a negative; a second row then has its own.
 */
export function eventRows(filename, box, proposal) {
  const { onset, offset, label, low, high, isUnsure } = box;
  const event = { onset, offset, event_label: label, low_hz: low, high_hz: high, unsure: isUnsure ? "true" : null };
  const [own, origin] = [spanRow(filename, box), spanRow(filename, proposal ?? box)];
  return subjectOf(own) === subjectOf(origin) ? [{ ...event, ...own }] : [{ ...event, ...origin }, own];
}

/** The rows that remain, and those taken out. Of equal rows, as many go as are named. */
export function without(rows, unwanted) {
  const counts = new Map();
  for (const key of unwanted.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const onsets = new Set(unwanted.map((row) => row.reviewed_onset ?? null));
  const [kept, taken] = [[], []];
  for (const row of rows) {
    const key = onsets.has(row.reviewed_onset ?? null) ? keyOf(row) : null;
    const count = counts.get(key);
    if (count) counts.set(key, count - 1);
    (count ? taken : kept).push(row);
  }
  return { kept, taken };
}

/** A label as Earmark will read it back. */
export const asTyped = (text) =>
  text
    .normalize()
    .replace(/[\p{Cc}\u00a0\u2007\u202f]/gu, " ")
    .trim();
