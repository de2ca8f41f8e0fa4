// What is being looked at. A reload keeps it.

import { data } from "./data.js";
import { recall, remember } from "./tab_storage.js";

export const state = {
  view: { recording: 0, start: 0, stop: 0 },
  zoom: null, // the seconds in view that the user chose, or null to suit each box
  selected: null, // a box's id, and always one that is in view
  cursor: null, // the id that the list goes on from
  className: null, // the one class that is listed
  threshold: null, // null stands for each class's own
  show: "all",
  order: data.hasConfidences ? "best" : "time",
  speed: null, // null suits it to the recording's rate
  contrast: 50,
  lowHz: 0,
  highHz: null,
  newLabel: null, // of the next box that is drawn
};

// A server's tab may be reloaded for other recordings or boxes, to which the positions do not apply.
const contents = `${data.names.length} ${data.bounds.at(-1)} ${data.names[0]}`;
const earlier = recall("state");
export const isResumed = earlier?.contents === contents;
if (isResumed) Object.assign(state, earlier.state);

const listeners = { boxes: [], view: [] };

/** "boxes" is for a change to the decisions or to what is listed, and "view" follows it, or comes alone. */
export const on = (topic, listener) => listeners[topic].push(listener);

export function announce(topic) {
  for (const listener of [...(topic === "boxes" ? listeners.boxes : []), ...listeners.view]) listener();
  if (listeners.view.length) remember("state", { contents, state });
}

export function update(topic, changes) {
  Object.assign(state, changes);
  announce(topic);
}
