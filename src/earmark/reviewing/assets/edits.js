// What the user can do to boxes. Each action is one change of the label file, and so one step to undo.

import { boxesIn, boxOf, recordingOf, STATUS, statuses } from "./boxes.js";
import { data, KIND, proposals } from "./data.js";
import { $, counted, grouped } from "./dom.js";
import { change, replay, together } from "./ledger.js";
import { isOfClass, isShown, listed, neighbourOf } from "./listing.js";
import { hasTypedLabel, takeTypedLabel } from "./naming.js";
import { ask, tell } from "./notices.js";
import { clamp, holds, middleOf, rounded } from "./numbers.js";
import { state, update } from "./state.js";
import { eventRows, spanOf, spanRow } from "./table.js";
import { goTo, isInView, select, step } from "./view.js";

const SHORTEST = 0.001;
const MOST_AT_ONCE = 50_000;

/** A box that was drawn before there was a label for it. */
export let draft = null;

function selectedBox() {
  const box = boxOf(state.selected);
  if (!box) return tell("No box is selected: click one, or press ↓.");
  return box.kind === KIND.truth ? tell("A true event cannot be changed here.") : box;
}

/** The change that makes a box an event, with any other edges or label. The user's own cells stay with it. */
function keeping(box, changes = {}) {
  const wanted = { isUnsure: box.status === STATUS.unsure, ...box, ...changes };
  const [event, ...rest] = eventRows(data.names[box.recording], wanted, box.proposal);
  return { remove: box.rows, add: [{ ...box.rows[0], ...event }, ...rest] };
}

/** The change that says that a box's class does not sound there. */
function rejecting(box) {
  const span = spanRow(data.names[box.recording], box.proposal ?? box);
  return { remove: box.rows, add: [span] };
}

/** A proposal would come back if nothing spoke of it. */
const deleting = (box) => (box.proposal ? rejecting(box) : { remove: box.rows, add: [] });
const adding = (box) => keeping({ ...box, rows: [], proposal: null });

export const VERDICTS = { accept: (box) => keeping(box, { isUnsure: false }), reject: rejecting };

/** The box that this row is about. */
function boxWith(row) {
  const [recording, span] = [recordingOf(row.filename), row.onset == null ? spanOf(row) : row];
  if (recording === undefined || !span) return undefined;
  const isProposal = ({ proposal }) =>
    ["onset", "offset", "label"].every((key) => proposal?.[key] === spanOf(row)?.[key]);
  const near = boxesIn({ recording, start: span.onset, stop: span.offset + SHORTEST });
  return near.find((box) => box.rows.includes(row)) ?? near.find((box) => box.kind !== KIND.truth && isProposal(box));
}

/** A drawn box gets another id as it changes, so the selection follows its row. */
function changeAndSelect(wanted) {
  change(wanted);
  select(boxWith(wanted.add[0])?.id ?? null, state.view);
}

function decideAndGoOn(box, wanted) {
  const previous = neighbourOf(box.id, -1) ?? null;
  change(wanted);
  state.cursor = boxOf(box.id) ? box.id : (boxWith(wanted.add[0])?.id ?? previous);
  if (!step(1)) update("view", { selected: null });
}

export async function accept() {
  if (hasTypedLabel()) return applyTypedLabel();
  const box = selectedBox();
  if (box) decideAndGoOn(box, VERDICTS.accept(box));
}

export function reject() {
  const box = selectedBox();
  if (box) decideAndGoOn(box, rejecting(box));
}

export function doubt() {
  const box = selectedBox();
  if (box) decideAndGoOn(box, keeping(box, { isUnsure: true }));
}

export function remove() {
  const box = selectedBox();
  if (!box) return;
  change(deleting(box));
  update("view", { selected: null });
}

export async function applyTypedLabel() {
  const label = hasTypedLabel() ? await takeTypedLabel() : null;
  if (label !== null) useLabel(label);
}

/** For the draft, or else the selected box, and for the boxes drawn from now on. */
export function useLabel(label) {
  state.newLabel = label;
  if (draft) return draw(draft, label);
  if (state.selected === null) {
    update("view", {});
    return tell(`New boxes will be “${label}”.`);
  }
  const box = selectedBox();
  if (!box) return;
  const wanted = keeping(box, { label, isUnsure: false });
  if (box.proposal) decideAndGoOn(box, wanted);
  else changeAndSelect(wanted);
}

export function dropDraft() {
  draft = null;
}

/** `place` has a recording, an onset and an offset, and may have `low` and `high`. */
export async function draw(place, label = state.newLabel) {
  if (label === null || hasTypedLabel()) {
    draft = place;
    update("view", { selected: null });
    if (hasTypedLabel()) return applyTypedLabel();
    tell("Type the new box's label, then Enter.");
    return $("label").focus();
  }
  draft = null;
  changeAndSelect(adding({ ...place, ...tidied(place), label }));
}

function tidied({ recording, onset, offset, low, high }) {
  const [start, end] = [onset, offset].map((time) => clamp(rounded(time, 4), 0, data.durations[recording]));
  const hasBand = low != null && high != null;
  return { onset: start, offset: end, low: hasBand ? Math.round(low) : null, high: hasBand ? Math.round(high) : null };
}

/** Gives the selected box any of a new `onset`, `offset`, `low` and `high`. */
export function reshape(edges) {
  const box = selectedBox();
  if (!box) return;
  const tidy = tidied({ ...box, ...edges });
  const wanted = { ...box, ...Object.fromEntries(Object.keys(edges).map((edge) => [edge, tidy[edge]])) };
  if (
    !(wanted.offset - wanted.onset >= SHORTEST) ||
    wanted.low < 0 ||
    (wanted.low != null && wanted.low >= wanted.high)
  ) {
    update("view", {});
    return tell("A box must end after it starts, and its top must lie above its bottom.");
  }
  changeAndSelect(keeping(box, wanted));
}

/** At the given time if that lies within the box, and otherwise in its middle. */
export function split(time) {
  const box = selectedBox();
  if (!box) return;
  const at = rounded(time !== null && holds(box, time) ? time : middleOf(box), 4);
  if (Math.min(at - box.onset, box.offset - at) < SHORTEST) return tell("A part would be too short.");
  changeAndSelect(together([keeping(box, { offset: at }), adding({ ...box, onset: at })]));
}

export function mergeWithNext() {
  const box = selectedBox();
  if (!box) return;
  const isNext = (other) =>
    other.id !== box.id && other.label === box.label && other.onset >= box.onset && other.status !== STATUS.rejected;
  const next = boxesIn(state.view, isShown).find(isNext);
  if (!next) return tell(`No later “${box.label}” is in view to merge with.`);
  const hasBands = box.low != null && next.low != null;
  const band = {
    low: hasBands ? Math.min(box.low, next.low) : null,
    high: hasBands ? Math.max(box.high, next.high) : null,
  };
  changeAndSelect(together([keeping(box, { offset: Math.max(box.offset, next.offset), ...band }), deleting(next)]));
}

export const undecidedIn = (view) =>
  boxesIn(view, isShown).filter((box) => box.status === STATUS.open && isOfClass(box));

/** Boxes that have a decision keep it. */
export async function decideMany(verdict) {
  const inView = undecidedIn(state.view);
  const inList = listed.filter((id) => statuses[id] === STATUS.open && proposals.kind[id] !== KIND.truth);
  if (!inView.length && !inList.length) return tell("No box in view or in the list is undecided.");
  const choices = {
    ...(inView.length && { view: `The ${grouped(inView.length)} in view` }),
    ...(inList.length && { list: `The ${grouped(inList.length)} in the list` }),
  };
  const choice = await ask(`Which undecided boxes do you want to ${verdict}?`, choices);
  if (!choice) return;
  if (choice === "list" && inList.length > MOST_AT_ONCE) {
    return tell(
      `At most ${grouped(MOST_AT_ONCE)} boxes can be decided at once: choose a class, or raise the threshold.`,
    );
  }
  const ids = choice === "view" ? inView.map((box) => box.id) : [...inList];
  const boxes = ids.map(boxOf).filter((box) => box.status === STATUS.open); // another tab may have decided meanwhile
  change(together(boxes.map(VERDICTS[verdict])));
  tell(`${counted(boxes.length, "box", "boxes")} ${verdict}ed.`);
}

/** Undoes or redoes, and goes to where that happened. */
export function revisit(direction) {
  const made = replay(direction);
  const row = made && (made.add[0] ?? made.remove[0]);
  if (!row || recordingOf(row.filename) === undefined) return;
  const box = boxWith(row);
  if (box) return select(box.id, isInView(box) ? state.view : undefined);
  const place = { recording: recordingOf(row.filename), ...(spanOf(row) ?? row) };
  if (!isInView(place)) goTo(place.recording, place.onset);
}
