// What Earmark hands the page, as contents.py writes it: the recordings, and the boxes proposed for them.

import { $ } from "./dom.js";
import { request } from "./server.js";

export const data = JSON.parse($("data").textContent);
export const isServed = $("columns") === null;
export const KIND = { box: 0, hit: 1, falseAlarm: 2, truth: 3 };
export const PROPOSALS = data.bounds.at(-1);

export function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
}

function unpack(buffer) {
  let at = 0;
  const next = (Column) => {
    const column = new Column(buffer, at, PROPOSALS);
    at += column.byteLength;
    return column;
  };
  const recording = new Int32Array(PROPOSALS);
  for (const index of data.names.keys()) recording.fill(index, data.bounds[index], data.bounds[index + 1]);
  return {
    recording,
    onset: next(Float64Array),
    offset: next(Float64Array),
    confidence: next(Float64Array),
    low: data.hasBands ? next(Float64Array) : null,
    high: data.hasBands ? next(Float64Array) : null,
    label: next(Int32Array),
    detected: next(Uint8Array),
    kind: next(Uint8Array),
  };
}

/** Columns in order of recording and onset. A proposal's id is its position. */
export const proposals = unpack(
  isServed ? await (await request("boxes")).arrayBuffer() : bytesOf($("columns").textContent).buffer,
);

/** Where each recording starts when all lie end to end, and then where the last one ends. */
export const places = [0];
for (const duration of data.durations) places.push(places.at(-1) + duration);

export const folderOf = (recording) => data.names[recording].replace(/\/?[^/]*$/, "");

const labels = new Map(data.classes.map((name, label) => [name, label]));

/** A class's position in `data.classes`, to which a new name is added. */
export function labelFor(name) {
  if (!labels.has(name)) labels.set(name, data.classes.push(name) - 1);
  return labels.get(name);
}

export const colourOf = (name) => data.colours[labelFor(name) % data.colours.length];
