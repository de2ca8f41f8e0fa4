// The pointer on the spectrogram: a click plays, a drag draws a box, and a drag of an edge moves that edge.

import { boxOf } from "./boxes.js";
import { $, pointerIn } from "./dom.js";
import { draw, dropDraft, reshape } from "./edits.js";
import { over } from "./overlay.js";
import { band } from "./picture.js";
import { play } from "./player.js";
import { hertzAt } from "./spectrogram.js";
import { state, update } from "./state.js";
import { selectAndPlay, timeAt } from "./view.js";

const LEAST_DRAG = 4; // pixels
const LEAST_BAND = 12;

let press = null;
let hover = null;

/** Null unless the pointer is on the picture. */
export const timeUnderPointer = () => (hover ? placeOf(hover).time : null);

function placeOf(event) {
  const { x, y } = pointerIn($("picture"), event);
  return { time: timeAt(x), hertz: hertzAt(1 - y, band()) };
}

const isDrag = (event) => Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) >= LEAST_DRAG;

/** What the drag so far would set. A level drag gives a box without frequencies. */
function draggedEdges(event) {
  const [from, to] = [placeOf(press), placeOf(event)];
  if (press.edge === "onset" || press.edge === "offset") return { [press.edge]: to.time };
  if (press.edge) {
    const box = boxOf(state.selected);
    return { low: box?.low ?? band().low, high: box?.high ?? band().high, [press.edge]: to.hertz };
  }
  const times = { onset: Math.min(from.time, to.time), offset: Math.max(from.time, to.time) };
  if (Math.abs(event.clientY - press.clientY) < LEAST_BAND) return times;
  return { ...times, low: Math.min(from.hertz, to.hertz), high: Math.max(from.hertz, to.hertz) };
}

function begin(event) {
  if (event.button) return;
  const { clientX, clientY, target } = event;
  press = { clientX, clientY, edge: target.dataset.edge, id: target.closest(".box:not(.dimmed)")?.dataset.id };
  $("picture").setPointerCapture(event.pointerId);
}

function move(event) {
  hover = event;
  if (!press || !isDrag(event)) return;
  over($("dragged"), { ...(press.edge && boxOf(state.selected)), ...draggedEdges(event) }).hidden = false;
}

function end(event) {
  if (!press) return;
  const [{ edge, id }, edges] = [press, isDrag(event) && draggedEdges(event)];
  const isWide = Math.abs(event.clientX - press.clientX) >= LEAST_DRAG;
  cancel();
  dropDraft();
  if (edges && edge) return reshape(edges);
  if (edges) return isWide && draw({ recording: state.view.recording, ...edges });
  if (id) return selectAndPlay(Number(id), state.view);
  update("view", { selected: null });
  play(placeOf(event).time, state.view.stop);
}

function cancel() {
  press = null;
  $("dragged").hidden = true;
}

function leave() {
  hover = null;
}

export function listenToPointer() {
  const listeners = {
    pointerdown: begin,
    pointermove: move,
    pointerup: end,
    pointercancel: cancel,
    pointerleave: leave,
  };
  for (const [name, listener] of Object.entries(listeners)) $("picture").addEventListener(name, listener);
}
