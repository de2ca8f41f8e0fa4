// A random sample of the proposals, and what the decisions on it say of each class's precision.
//
// A stratum is one class's proposals in one tenth of the range of confidence. It is sampled at even steps through its
// recordings, whose names sort by site and day, so those are spread too. The same boxes always give the same sample.

import { boxesIn, boxOf, STATUS, statuses } from "./boxes.js";
import { KIND, PROPOSALS, proposals } from "./data.js";
import { holds, middleOf } from "./numbers.js";

const BANDS = 10;
const PER_STRATUM = 30;
const GOLDEN = (Math.sqrt(5) - 1) / 2; // its multiples fill the largest gap first, so any first few are spread evenly
const Z = 1.96;

const confidences = proposals.confidence.filter((_, id) => proposals.kind[id] !== KIND.truth);
/** 0 to 1, unless the confidences are logits. */
export const RANGE = {
  min: Math.floor(confidences.reduce((a, b) => Math.min(a, b), 0)),
  max: Math.ceil(confidences.reduce((a, b) => Math.max(a, b), 1)),
};
const edgeOf = (band) => RANGE.min + (band * (RANGE.max - RANGE.min)) / BANDS;
const bandOf = (confidence) =>
  Math.min(Math.floor(((confidence - RANGE.min) / (RANGE.max - RANGE.min)) * BANDS + 1e-9), BANDS - 1);

let strata;

/** `{label, ids, sample}` for each. */
function allStrata() {
  if (strata) return strata;
  const ids = Int32Array.from({ length: PROPOSALS }, (_, id) => id).filter((id) => proposals.kind[id] !== KIND.truth);
  const groups = Map.groupBy(ids, (id) => proposals.label[id] * BANDS + bandOf(proposals.confidence[id]));
  strata = [...groups].map(([key, members]) => {
    const sample = new Set();
    for (let place = (Math.abs(Math.sin(key + members.length)) * 1e4) % 1; ; place = (place + GOLDEN) % 1) {
      sample.add(members[Math.floor(place * members.length)]);
      if (sample.size >= Math.min(PER_STRATUM, members.length)) break;
    }
    return { label: Math.floor(key / BANDS), ids: members, sample: [...sample] };
  });
  return strata;
}

/** The strata take turns, so that stopping anywhere leaves a sample of all. */
export function sampleInTurns() {
  const turns = Array.from({ length: PER_STRATUM }, (_, turn) => allStrata().map(({ sample }) => sample[turn]));
  return turns.flat().filter((id) => id !== undefined);
}

/** Whether the review has an event of the proposed class there, with whatever edges. */
function isRight(id) {
  const { recording, proposal } = boxOf(id);
  return boxesIn({ recording, start: proposal.onset, stop: proposal.offset + 1e-9 }).some(
    (box) =>
      box.status === STATUS.accepted &&
      box.label === proposal.label &&
      (box.id === id || holds(box, middleOf(proposal)) || holds(proposal, middleOf(box))),
  );
}

/** Decisions past the first undecided box were made in some other order, such as best first, and would bias it. */
function judgedIn({ sample }) {
  const end = sample.findIndex((id) => statuses[id] === STATUS.open);
  return sample.slice(0, end < 0 ? sample.length : end).filter((id) => statuses[id] !== STATUS.unsure);
}

/**
 * The precision among a class's proposals that `passes`, with its 95% interval: Wilson's, at Kish's effective sample
 * size. `value` is absent until every stratum that has such proposals has a decision.
 */
export function precisionOf(label, passes) {
  let [judged, total, right, squares, isComplete] = [0, 0, 0, 0, true];
  for (const stratum of allStrata().filter((each) => each.label === label && each.ids.some(passes))) {
    const ids = judgedIn(stratum);
    const weight = stratum.ids.length / ids.length;
    isComplete &&= ids.length > 0;
    for (const id of ids.filter(passes)) {
      [judged, total, right, squares] = [
        judged + 1,
        total + weight,
        right + weight * isRight(id),
        squares + weight ** 2,
      ];
    }
  }
  if (!isComplete || !judged) return { judged };
  const [value, size] = [right / total, total ** 2 / squares];
  const centre = value + Z ** 2 / (2 * size);
  const spread = Z * Math.sqrt((value * (1 - value)) / size + Z ** 2 / (4 * size ** 2));
  const [low, high] = [centre - spread, centre + spread].map((bound) => Math.abs(bound) / (1 + Z ** 2 / size));
  return { judged, value, low, high };
}

/** The lowest edge of a band from which the precision is `wanted` or more, with that precision; or undefined. */
export function thresholdFor(label, wanted) {
  for (let band = 0; band < BANDS; band++) {
    const precision = precisionOf(label, (id) => bandOf(proposals.confidence[id]) >= band);
    if (precision.value >= wanted - 1e-9) return { threshold: edgeOf(band), ...precision };
  }
}
