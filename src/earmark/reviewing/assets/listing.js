// Which boxes are shown, which of them are listed, and in what order.

import { boxOf, changed, drawn, labels, STATUS, statuses } from "./boxes.js";
import { data, KIND, labelFor, PROPOSALS, places, proposals } from "./data.js";
import { firstWhere } from "./numbers.js";
import { sampleInTurns } from "./sample.js";
import { state } from "./state.js";

const { confidence, detected, kind } = proposals;
const ALL = new Int32Array(PROPOSALS).map((_, id) => id);
const CERTAIN = 100; // the confidence of a drawn box, above any proposal's
const statusOf = (id) => (id < PROPOSALS ? statuses[id] : drawn.get(id).status);
const confidenceOf = (id) => (id < PROPOSALS ? confidence[id] : CERTAIN);
const isDecided = (id) => statusOf(id) !== STATUS.open && statusOf(id) !== STATUS.overruled;

/** Each class's own threshold, as far as its boxes tell. */
const ownThresholds = data.classes.map(() => (data.areCandidates ? 1 : 0.5));
for (const id of data.areCandidates ? ALL : []) {
  if (detected[id] && kind[id] !== KIND.truth)
    ownThresholds[labels[id]] = Math.min(ownThresholds[labels[id]], confidence[id]);
}

/** Whether a proposal is above the threshold, or a true event is found at it. */
export const passes = (id) => (state.threshold === null ? detected[id] === 1 : confidence[id] >= state.threshold);

/** The one set that is drawn and counted: the proposals that pass, and every box with a decision. */
export const isShown = (id) =>
  id >= PROPOSALS ||
  (statuses[id] === STATUS.open ? kind[id] !== KIND.truth && passes(id) : statuses[id] !== STATUS.overruled);

/** These orders are about the threshold, so they list boxes on both sides of it. */
const isOffered = (id) =>
  isShown(id) ||
  (["doubtful", "sample"].includes(state.order) && statusOf(id) === STATUS.open && kind[id] !== KIND.truth);

const FILTERS = {
  all: isOffered,
  open: (id) => statusOf(id) === STATUS.open && isOffered(id),
  reviewed: isDecided,
  unsure: (id) => statusOf(id) === STATUS.unsure,
  overruled: (id) => statusOf(id) === STATUS.overruled && passes(id),
  false: (id) => kind[id] === KIND.falseAlarm && passes(id),
  missed: (id) => kind[id] === KIND.truth && !passes(id),
};

let turns;
const steps = (value) => Math.round(value * 1e5); // a confidence has five decimals
/** What each order sorts by: but for time, a whole number from 0. A box without a key is not in that order. */
const KEYS = {
  best: (id) => steps(CERTAIN - confidenceOf(id)),
  worst: (id) => steps(CERTAIN + confidenceOf(id)),
  time: (id) =>
    id < PROPOSALS
      ? places[proposals.recording[id]] + proposals.onset[id]
      : places[drawn.get(id).recording] + drawn.get(id).onset,
  doubtful: (id) =>
    id < PROPOSALS
      ? steps(Math.abs(confidence[id] - (state.threshold ?? ownThresholds[proposals.label[id]])))
      : undefined,
  sample(id) {
    turns ??= new Map(sampleInTurns().map((sampled, turn) => [sampled, turn]));
    return turns.get(id);
  },
};
const compare = (a, b) => KEYS[state.order](a) - KEYS[state.order](b) || a - b;

let sorted = { name: null, ids: ALL };

function sortedProposals() {
  if (state.order === "time") return ALL;
  const name = state.order === "doubtful" ? `doubtful ${state.threshold}` : state.order;
  if (sorted.name !== name) {
    // Key and id in one number sort several times as fast as a function can compare them.
    const packed = new Float64Array(PROPOSALS).map((_, id) => KEYS[state.order](id) * PROPOSALS + id).sort();
    const count = firstWhere(0, PROPOSALS, (place) => Number.isNaN(packed[place]));
    sorted = { name, ids: new Int32Array(count).map((_, place) => packed[place] % PROPOSALS) };
  }
  return sorted.ids;
}

/** The ids in the list. */
export let listed = ALL.subarray(0, 0);
/** Each proposal's class if it is shown, and otherwise -1. */
export const shownLabels = new Int32Array(PROPOSALS);
const wanted = new Uint8Array(PROPOSALS);
let judgedBy = null;

/** After a decision, only its own recording is gone through again. */
function judgeProposals(filter) {
  const settings = JSON.stringify([state.threshold, state.className, state.show, state.order]);
  const label = state.className === null ? null : labelFor(state.className);
  for (const recording of settings === judgedBy ? changed : data.names.keys()) {
    for (let id = data.bounds[recording]; id < data.bounds[recording + 1]; id++) {
      shownLabels[id] = isShown(id) ? labels[id] : -1;
      wanted[id] = (label === null || labels[id] === label) && filter(id) ? 1 : 0;
    }
  }
  judgedBy = settings;
  changed.clear();
}

export function relist() {
  const filter = FILTERS[state.show];
  judgeProposals(filter);
  const added = [...drawn.keys()].filter(
    (id) => isOfClass(drawn.get(id)) && filter(id) && KEYS[state.order](id) !== undefined,
  );
  const [order, ids] = [sortedProposals(), new Int32Array(PROPOSALS + added.length)];
  let [count, at] = [0, 0];
  for (const id of [...added.sort(compare), null]) {
    const end = id === null ? order.length : firstWhere(at, order.length, (place) => compare(order[place], id) > 0);
    for (; at < end; at++) if (wanted[order[at]]) ids[count++] = order[at];
    if (id !== null) ids[count++] = id;
  }
  listed = ids.subarray(0, count);
}

export const isOfClass = (box) => state.className === null || box.label === state.className;
const hasPlace = (id) => boxOf(id) !== undefined && KEYS[state.order](id) !== undefined;
const placeOf = (id) => firstWhere(0, listed.length, (place) => compare(listed[place], id) >= 0);

/** A box's position in the list, or -1. */
export const positionOf = (id) => (hasPlace(id) && listed[placeOf(id)] === id ? placeOf(id) : -1);

export const firstToDecide = () => listed.find((id) => statusOf(id) === STATUS.open) ?? listed[0];

/** The listed box after (1) or before (-1) this one, which itself may have left the list. Undefined past the ends. */
export function neighbourOf(id, direction) {
  if (!hasPlace(id)) return firstToDecide();
  const place = placeOf(id);
  return listed[direction < 0 ? place - 1 : place + (listed[place] === id)];
}
