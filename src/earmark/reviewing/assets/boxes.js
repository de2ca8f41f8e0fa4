// What the rows of the label file make of the proposals, and the boxes and reviewed stretches that they add.

import { data, KIND, labelFor, PROPOSALS, proposals } from "./data.js";
import { firstWhere, holds, middleOf } from "./numbers.js";
import { spanOf, spanRow, subjectOf } from "./table.js";

/** An overruled proposal was not decided itself, but lies where its class was reviewed. */
export const STATUS = { open: 0, accepted: 1, rejected: 2, unsure: 3, overruled: 4 };
const SAME_SECONDS = 5e-5; // a spreadsheet saves fewer decimals than it was given

/** Each proposal's status and present class, as columns, since lists and counts go through a million. */
export const statuses = new Uint8Array(PROPOSALS);
export const labels = proposals.label.slice();
/** By id, the events that stand for no proposal: drawn, or accepted in an earlier round. */
export const drawn = new Map();

/** The recordings whose boxes changed since the list last took them in. */
export const changed = new Set();

const recordings = new Map(data.names.map((name, recording) => [name, recording]));
const decisions = new Map();
const drawnIds = new Map();
const drawnIn = data.names.map(() => []);
const stretches = data.names.map(() => []);
/** For each recording, how far any box reaches from the onset that was proposed for it. */
const reach = new Float64Array(data.names.length);
proposals.recording.forEach((recording, id) => {
  reach[recording] = Math.max(reach[recording], proposals.offset[id] - proposals.onset[id]);
});

export const recordingOf = (name) => recordings.get(name);

/** What was reviewed beyond single boxes, as `{onset, offset, label, row}`. */
export const stretchesIn = (recording) => stretches[recording];

/** `{id, recording, onset, offset, label, low, high, confidence, kind, status, proposal, rows}`, or undefined. */
export function boxOf(id) {
  if (id === null || id >= PROPOSALS) return drawn.get(id);
  const proposal = {
    onset: proposals.onset[id],
    offset: proposals.offset[id],
    label: data.classes[proposals.label[id]],
  };
  const [low, high] = [proposals.low?.[id], proposals.high?.[id]];
  return {
    id,
    recording: proposals.recording[id],
    ...proposal,
    ...(low < high && { low, high }),
    confidence: proposals.confidence[id],
    kind: proposals.kind[id],
    status: statuses[id],
    proposal,
    rows: [],
    ...decisions.get(id),
  };
}

/** In order of onset, whatever the threshold. */
export function boxesIn({ recording, start = 0, stop = Infinity }, isWanted = () => true) {
  const ids = [...idsAround(recording, start, stop), ...drawnIn[recording]].filter(isWanted);
  return ids
    .map(boxOf)
    .filter((box) => box.onset < stop && box.offset >= start)
    .sort((a, b) => a.onset - b.onset);
}

function* idsAround(recording, start, stop) {
  const [first, end] = [start - reach[recording], stop + reach[recording]].map((time) => firstFrom(recording, time));
  for (let id = first; id < end; id++) yield id;
}

function firstFrom(recording, time) {
  return firstWhere(data.bounds[recording], data.bounds[recording + 1], (id) => proposals.onset[id] >= time);
}

/** Works one recording out anew from all of its rows. */
export function deriveBoxes(name, rows) {
  const recording = recordings.get(name);
  if (recording === undefined) return;
  forget(recording);
  changed.add(recording);
  const [events, others] = [rows.filter((row) => row.onset != null), rows.filter((row) => row.onset == null)];
  const spans = new Set(others.filter(spanOf));
  let spansBySubject;
  for (const row of events) {
    const box = { onset: row.onset, offset: row.offset, label: row.event_label, low: row.low_hz, high: row.high_hz };
    const origin = row.reviewed_label == null ? box : spanOf(row);
    const isCorrection = ["onset", "offset", "label"].some((key) => origin[key] !== box[key]);
    if (isCorrection) spansBySubject ??= Map.groupBy(spans, subjectOf);
    const second = isCorrection ? spansBySubject.get(subjectOf(spanRow(name, box)))?.pop() : undefined;
    spans.delete(second);
    Object.assign(box, { status: row.unsure ? STATUS.unsure : STATUS.accepted, rows: second ? [row, second] : [row] });
    if (!decide(recording, origin, box)) draw(recording, { ...box, proposal: isCorrection ? origin : null });
  }
  for (const row of spans) {
    const span = spanOf(row);
    if (!decide(recording, span, { status: STATUS.rejected, rows: [row] })) stretches[recording].push({ ...span, row });
  }
  for (const span of rows.map(spanOf)) if (span) overrule(recording, span);
}

function forget(recording) {
  for (let id = data.bounds[recording]; id < data.bounds[recording + 1]; id++) {
    if (statuses[id] !== STATUS.open) decisions.delete(id);
    [statuses[id], labels[id]] = [STATUS.open, proposals.label[id]];
  }
  for (const id of drawnIn[recording]) drawn.delete(id);
  [drawnIn[recording], stretches[recording]] = [[], []];
}

/** Gives the decision to the undecided proposal that has this span, and tells whether there is one. */
function decide(recording, { onset, offset, label }, decision) {
  const end = data.bounds[recording + 1];
  for (
    let id = firstFrom(recording, onset - SAME_SECONDS);
    id < end && proposals.onset[id] < onset + SAME_SECONDS;
    id++
  ) {
    const isSame =
      Math.abs(proposals.offset[id] - offset) < SAME_SECONDS && data.classes[proposals.label[id]] === label;
    if (!isSame || statuses[id] !== STATUS.open || proposals.kind[id] === KIND.truth) continue;
    decisions.set(id, decision);
    [statuses[id], labels[id]] = [decision.status, labelFor(decision.label ?? label)];
    const moved = Math.max(onset - (decision.onset ?? onset), (decision.offset ?? offset) - onset);
    reach[recording] = Math.max(reach[recording], moved);
    return true;
  }
  return false;
}

/** The id stays the same for as long as the box does. */
function draw(recording, box) {
  let key = `${recording} ${box.onset} ${box.offset} ${box.label}`;
  while (drawn.has(drawnIds.get(key))) key += "\n";
  if (!drawnIds.has(key)) drawnIds.set(key, PROPOSALS + drawnIds.size);
  const id = drawnIds.get(key);
  labelFor(box.label);
  drawn.set(id, { ...box, id, recording, confidence: null, kind: KIND.box });
  drawnIn[recording].push(id);
}

/** `earmark summary` has the same rule, in corrections.py. */
function overrule(recording, span) {
  for (const id of idsAround(recording, span.onset, span.offset)) {
    if (statuses[id] !== STATUS.open || proposals.kind[id] === KIND.truth) continue;
    const isOfClass = span.label === null || span.label === data.classes[proposals.label[id]];
    const middle = middleOf({ onset: proposals.onset[id], offset: proposals.offset[id] });
    if (isOfClass && holds(span, middle)) statuses[id] = STATUS.overruled;
  }
}
