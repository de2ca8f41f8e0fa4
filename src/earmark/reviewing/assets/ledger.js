// The rows of the label file. A change, `{remove, add}`, shows at once and is then saved.
//
// A store has `load(knownVersion)` and `save({version, remove, add})`, which gives the new version, or null if somebody
// else has saved since. Their rows are then loaded, and the waiting changes made again on top of them.

import { deriveBoxes } from "./boxes.js";
import { browserStorage } from "./browser_storage.js";
import { isServed } from "./data.js";
import { $, counted } from "./dom.js";
import { notify, tell } from "./notices.js";
import { labelFile } from "./server.js";
import { announce } from "./state.js";
import { recall, remember } from "./tab_storage.js";
import { COLUMNS, cellsOf, rowOf, subjectOf, without } from "./table.js";

const POLL_MS = 2000;
const MOST_UNDONE = 200;
const store = isServed ? labelFile : browserStorage;
const history = recall("history") ?? { undo: [], redo: [] };
const rowsByName = new Map();
let [version, columns] = [null, COLUMNS];
let waiting = [];
let [isBusy, hasFailed] = [false, false];

export const header = () => columns;
export const allRows = () => [...rowsByName.values()].flat();
export const canReplay = (direction) => history[direction].length > 0;
export const together = (changes) => ({
  remove: changes.flatMap(({ remove }) => remove),
  add: changes.flatMap(({ add }) => add),
});
const inverse = ({ remove, add }) => ({ remove: add, add: remove });
const byName = (rows) => Map.groupBy(rows, (row) => row.filename);

export async function openLedger() {
  await synchronise();
  setInterval(synchronise, POLL_MS);
  for (const name of ["focus", "storage"]) addEventListener(name, synchronise);
  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
}

export function change(wanted) {
  if (!wanted.remove.length && !wanted.add.length) return;
  history.redo = [];
  make(wanted, "undo");
}

/** Takes back the latest change ("undo"), or the latest undoing ("redo"). Gives the change that this made, if any. */
export function replay(direction) {
  const latest = history[direction].pop();
  if (!latest) return tell(`There is nothing to ${direction}.`);
  const made = make(inverse(latest), direction === "undo" ? "redo" : "undo");
  return made ?? tell("That box has been changed elsewhere since, so it stays as it is.");
}

function make(wanted, direction) {
  const made = apply(wanted);
  if (made) {
    history[direction] = [...history[direction].slice(1 - MOST_UNDONE), made];
    waiting.push(made);
    synchronise();
  }
  if (!remember("history", history)) remember("history", null); // an older one would undo the wrong things
  announce("boxes");
  return made;
}

/** Gives the change with the very rows that it removed, or null if some are not there. */
function apply({ remove, add }) {
  const [removed, added] = [byName(remove), byName(add)];
  const names = [...new Set([...removed.keys(), ...added.keys()])];
  const parts = names.map((name) => without(rowsByName.get(name) ?? [], removed.get(name) ?? []));
  const taken = parts.flatMap((part) => part.taken);
  if (taken.length < remove.length) return null;
  names.forEach((name, index) => {
    rowsByName.set(name, parts[index].kept.concat(added.get(name) ?? []));
    deriveBoxes(name, rowsByName.get(name));
  });
  return { remove: taken, add };
}

async function synchronise() {
  showProgress();
  if (isBusy) return;
  isBusy = true;
  try {
    if (!waiting.length || version === null) await load();
    while (waiting.length) await save(waiting.length);
    hasFailed = false;
    notify("saving", null);
  } catch (error) {
    hasFailed = true;
    const loss = `${counted(waiting.length, "change")} not saved. Keep this tab open, or export the decisions.`;
    notify("saving", `${waiting.length ? loss : "Nothing can be saved now."} ${error.message}`);
  }
  isBusy = false;
  showProgress();
}

function showProgress() {
  const status = hasFailed ? "failed" : waiting.length ? "saving" : "saved";
  $("saved").className = status;
  const text = { failed: "Not saved", saving: "Saving…", saved: store.whenSaved }[status];
  if ($("saved").textContent !== text) $("saved").textContent = text;
}

/** The first changes that wait go as one, so that saving keeps up with any typist. */
async function save(count) {
  const { remove, add } = together(waiting.slice(0, count));
  const cells = (rows, undone) => without(rows, undone).kept.map((row) => cellsOf(row, columns));
  try {
    const saved = await store.save({ version, remove: cells(remove, add), add: cells(add, remove) });
    if (saved === null) return await load(null);
    version = saved;
    waiting.splice(0, count);
  } catch (error) {
    if (!error.isRefusal) throw error;
    if (count > 1) return save(1); // to find the one at fault
    rebase(null, 1);
    notify("lost", `A change could not be saved, and was taken back: ${error.message}`, {});
  }
}

async function load(known = version) {
  const loaded = await store.load(known);
  if (!loaded) return;
  const isFirst = version === null;
  [version, columns] = [loaded.version, loaded.header];
  const outside = rebase(loaded.rows.map((cells) => rowOf(cells, columns)));
  if (!isFirst && (outside.remove.length || outside.add.length)) reportOutsideChange(outside);
}

/** Puts the waiting changes, but for the first `dropped`, on top of the saved rows. Gives how those had changed. */
function rebase(saved, dropped = 0) {
  for (const made of waiting.toReversed()) apply(inverse(made));
  const before = allRows();
  const outside = { remove: without(before, saved ?? before).kept, add: without(saved ?? before, before).kept };
  if (saved) apply({ remove: before, add: saved });

  const taken = new Set(outside.add.map(subjectOf));
  const isSaved = ({ remove, add }) =>
    !without(add, outside.add).kept.length && !without(remove, outside.remove).kept.length;
  const wanted = waiting.slice(dropped).filter((made) => !isSaved(made));
  waiting = wanted.map((made) => !made.add.some((row) => taken.has(subjectOf(row))) && apply(made)).filter(Boolean);
  if (waiting.length < wanted.length) {
    const lost = counted(wanted.length - waiting.length, "change");
    notify("lost", `${lost} of yours could not be made: another tab or program changed the same box first.`, {});
  }
  announce("boxes");
  return outside;
}

/** An editor that had the file open for a while saves it without the latest rows. */
function reportOutsideChange({ remove, add }) {
  const replaced = new Set(add.map(subjectOf));
  const gone = remove.filter((row) => !replaced.has(subjectOf(row)));
  const text = `Another tab or program added ${counted(add.length, "row")} and removed ${remove.length}.`;
  if (!gone.length) return notify("outside", text, {});
  notify("removed", text, { "Put them back": () => change({ remove: [], add: without(gone, allRows()).kept }) });
}
