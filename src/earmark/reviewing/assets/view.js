// Moving the view and the selection.

import { boxesIn, boxOf } from "./boxes.js";
import { data, KIND, proposals } from "./data.js";
import { isOfClass, isShown, listed, neighbourOf, positionOf } from "./listing.js";
import { soundOf } from "./media.js";
import { tell } from "./notices.js";
import { clamp } from "./numbers.js";
import { play, stopPlaying } from "./player.js";
import { state, update } from "./state.js";

const [SHORTEST, LONGEST] = [0.02, 24 * data.margin];

export const lengthOf = ({ start, stop }) => stop - start;
/** How far across the view a time is, and back. */
export const shareOf = (time) => (time - state.view.start) / lengthOf(state.view);
export const timeAt = (share) => state.view.start + share * lengthOf(state.view);

export function viewAround(recording, middle, length) {
  const duration = data.durations[recording];
  const shown = Math.min(clamp(length, SHORTEST, LONGEST), duration);
  const start = clamp(middle - shown / 2, 0, duration - shown);
  return { recording, start, stop: start + shown };
}

/** A box with a margin on both sides, or all of a short recording. A single file carries audio by the same rule. */
function viewOf({ recording, onset, offset }) {
  if (state.zoom > offset - onset) return viewAround(recording, (onset + offset) / 2, state.zoom);
  const duration = data.durations[recording];
  if (duration <= 3 * data.margin) return { recording, start: 0, stop: duration };
  const stop = Math.min(offset, onset + 4 * data.margin) + data.margin;
  return { recording, start: Math.max(onset - data.margin, 0), stop: Math.min(stop, duration) };
}

/** What is drawn: the boxes that are shown, the true events, and the selected box. */
export const boxesInView = () =>
  boxesIn(state.view, (id) => isShown(id) || id === state.selected || proposals.kind[id] === KIND.truth);

export const isInView = ({ recording, onset, offset }) =>
  recording === state.view.recording && onset < state.view.stop && offset >= state.view.start;

/** Whatever hides the selected box deselects it, so that no key can decide what cannot be seen. */
export function dropHiddenSelection() {
  const box = boxOf(state.selected);
  if (!(box && isInView(box) && isOfClass(box) && (isShown(box.id) || positionOf(box.id) >= 0))) state.selected = null;
}

export function show(view, changes = {}) {
  if (view.recording !== state.view.recording) stopPlaying();
  update("view", { view, ...changes });
}

export const goTo = (recording, time) => show(viewAround(recording, time, state.zoom ?? 3 * data.margin));

export function select(id, view = viewOf(boxOf(id))) {
  stopPlaying();
  show(view, { selected: id, cursor: id });
}

export function playSelected() {
  const [box, lead] = [boxOf(state.selected), data.margin / 25];
  return box ? play(box.onset - lead, box.offset + lead) : play(state.view.start, state.view.stop);
}

export function selectAndPlay(id, view = undefined) {
  select(id, view);
  playSelected();
  fetchAhead(id).catch(() => {}); // a failure shows when the user gets there
}

/** After this view's own sound, which the user is waiting for. */
async function fetchAhead(id) {
  await soundOf(state.view);
  const next = boxOf(neighbourOf(id, 1) ?? null);
  if (next && state.selected === id) await soundOf(viewOf(next));
}

/** Tells whether there was a box to go to. */
export function step(direction) {
  const id = neighbourOf(state.cursor, direction);
  if (id !== undefined) selectAndPlay(id);
  else tell(listed.length ? `This is the ${direction > 0 ? "end" : "start"} of the list.` : "The list is empty.");
  return id !== undefined;
}

export function pan(share) {
  show(viewAround(state.view.recording, timeAt(0.5 + share), lengthOf(state.view)));
}

export function zoom(factor) {
  const box = boxOf(state.selected);
  const middle = box ? clamp((box.onset + box.offset) / 2, state.view.start, state.view.stop) : timeAt(0.5);
  const view = viewAround(state.view.recording, middle, lengthOf(state.view) * factor);
  show(view, { zoom: lengthOf(view) });
}

export function resetZoom() {
  state.zoom = null;
  if (state.selected === null) goTo(state.view.recording, timeAt(0.5));
  else select(state.selected);
}

export function changeRecording(direction) {
  const recording = state.view.recording + direction;
  if (recording in data.names) goTo(recording, 0);
  else tell(`This is the ${direction > 0 ? "last" : "first"} recording.`);
}
