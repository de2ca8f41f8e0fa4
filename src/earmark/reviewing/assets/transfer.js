// Exporting the decisions as a label file, and importing one.

import { boxesIn, recordingOf } from "./boxes.js";
import { asCsv } from "./csv.js";
import { data } from "./data.js";
import { $, counted } from "./dom.js";
import { allRows, change, header } from "./ledger.js";
import { tell } from "./notices.js";
import { rowsIn } from "./reading.js";
import { cellsOf, subjectOf, without } from "./table.js";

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
  for (const [name, own] of Map.groupBy(rows, (row) => row.filename)) {
    const filename = ourNameFor(name);
    for (const row of own) row.filename = filename;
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

/** The one recording of this page that has the same path, but for its extension and the folders above it. */
function ourNameFor(name) {
  if (recordingOf(name) !== undefined) return name;
  const bare = (path) => `/${path.normalize().replace(/\.[a-z]\w{1,3}$/i, "")}`;
  const same = data.names.filter((ours) => bare(ours).endsWith(bare(name)) || bare(name).endsWith(bare(ours)));
  return same.length === 1 ? same[0] : name;
}
