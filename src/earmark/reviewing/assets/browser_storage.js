// Where a single file keeps its decisions: in the browser, under the identity of its boxes.

import { data } from "./data.js";
import { COLUMNS, cellsOf, eventRows, rowOf, spanRow, subjectOf, without } from "./table.js";

const KEY = `earmark:${data.id}`;

function read() {
  const stored = JSON.parse(localStorage.getItem(KEY)) ?? { version: "", rows: [], adopted: [] };
  const adopted = new Set(stored.adopted);
  const earlier = Object.keys(localStorage).filter((key) => key.startsWith(`${KEY}:`) && !adopted.has(key));
  if (!earlier.length) return stored;
  const decided = new Set(stored.rows.map((cells) => subjectOf(rowOf(cells))));
  const rows = earlier.map(rowsOfVersion02).filter(([first]) => !decided.has(subjectOf(first)));
  return {
    version: `${stored.version}+${earlier.length}`,
    rows: [...stored.rows, ...rows.flat().map((row) => cellsOf(row))],
    adopted: [...adopted, ...earlier],
  };
}

/** Version 0.2 kept an item per box: the label that it should have, or "" for none. Those items stay as they are. */
function rowsOfVersion02(key) {
  const [filename, onset, offset, label] = JSON.parse(key.slice(KEY.length + 1));
  const [proposal, decided] = [{ onset, offset, label }, localStorage.getItem(key)];
  return decided ? eventRows(filename, { onset, offset, label: decided }, proposal) : [spanRow(filename, proposal)];
}

export const browserStorage = {
  async load(known) {
    const { version, rows } = read();
    return version === known ? null : { version, header: COLUMNS, rows };
  },
  async save({ version, remove, add }) {
    const stored = read();
    if (stored.version !== version) return null;
    const asRows = (table) => table.map((cells) => rowOf(cells));
    const kept = without(asRows(stored.rows), asRows(remove)).kept.map((row) => cellsOf(row));
    const next = { ...stored, version: String(Math.random()), rows: [...kept, ...add] };
    localStorage.setItem(KEY, JSON.stringify(next));
    return next.version;
  },
  whenSaved: "Kept in this browser",
};
